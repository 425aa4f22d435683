//! Whether deferred puts that have returned survive SIGKILL.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::commands::crash;
use crate::dataset::{self, Rows};
use crate::engines::{Engine, EngineKind, Settings};
use crate::system::worker::Job;

/// Puts single rows into a new database until it is killed.
#[derive(Serialize, Deserialize)]
pub struct Victim {
    pub(super) engine: EngineKind,
    pub(super) dir: PathBuf,
    pub(super) settings: Settings,
}

#[derive(Default)]
pub(super) struct Toll {
    pub acknowledged: u64,
    pub lost: u64,
}

impl Job for Victim {
    const WORKER: &'static str = "victim";
    type Output = ();

    fn perform(self) -> Result<()> {
        let (engine, mut rows) = (self.open()?, Rows::new(self.settings.value_len));
        crash::write_until_killed(0, 1, |numbers| engine.write(rows.fill(numbers)))
    }
}

impl Victim {
    fn open(&self) -> Result<Box<dyn Engine>> {
        self.engine.open(&self.dir, &self.settings)
    }

    /// Kills it this many times, after lives that grow evenly to the `longest`.
    pub(super) fn kill(&self, kills: u32, longest: Duration) -> Result<Toll> {
        let mut toll = Toll::default();
        for life in 1..=kills {
            fs::create_dir(&self.dir)?;
            let acknowledged = crash::kill_writer(self, longest * life / kills)?;
            toll.acknowledged += acknowledged;
            toll.lost += self.open()?.close_after(|engine| self.count_missing(engine, acknowledged))?;
            fs::remove_dir_all(&self.dir)?;
        }
        Ok(toll)
    }

    fn count_missing(&self, engine: &dyn Engine, rows: u64) -> Result<u64> {
        let (mut reader, mut missing) = (engine.reader()?, 0);
        for row in 0..rows {
            reader.get(&dataset::key(row), &mut |key, value| {
                missing += u64::from(value.is_none());
                value.map_or(Ok(()), |value| dataset::check(key, value, self.settings.value_len))
            })?;
        }
        Ok(missing)
    }
}
