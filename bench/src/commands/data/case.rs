//! What one child process measures on one database.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::args::Measure;
use super::metrics;
use crate::commands::crash;
use crate::commands::effort::Effort;
use crate::dataset::KEY_LEN;
use crate::engines::{Engine, EngineKind, Settings};
use crate::report::Sample;
use crate::system::worker::Job;

/// For a writer that will be killed: enough that waiting for the end of each chunk barely lightens the load.
const CHUNK_ROWS: u64 = 100_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub(super) dir: PathBuf,
    pub(super) engine: EngineKind,
    pub(super) settings: Settings,
    /// The rows to load, or that the database already holds.
    pub(super) rows: u64,
    /// The rows in each commit of a load.
    pub(super) batch: u64,
    pub(super) effort: Effort,
    pub(super) step: Step,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    // On an empty folder.
    LoadAndRead(Vec<Measure>),
    Large,
    Budget { size: usize },
    TopRate { duration: Duration },
    Paced { duration: Duration, rows_per_second: f64 },
    DeviceReads,
    // On the table that `LoadAndRead` left.
    Defaults,
    Cold,
    WriteUntilKilled,
    Reopen,
}

impl Job for Case {
    const WORKER: &'static str = "data";
    type Output = Vec<Sample>;

    fn perform(self) -> Result<Vec<Sample>> {
        match self.step {
            Step::LoadAndRead(ref reads) => self.with_engine(|engine| self.load_and_read(engine, reads)),
            Step::Large => self.with_engine(|engine| Ok(vec![self.load(engine, metrics::WRITTEN_LARGE)?.1])),
            Step::Budget { size } => self.with_engine(|engine| self.budget(engine, size)),
            Step::TopRate { duration } => self.with_engine(|engine| self.top_rate(engine, duration)),
            Step::Paced { duration, rows_per_second } => {
                self.with_engine(|engine| self.paced(engine, duration, rows_per_second))
            }
            Step::DeviceReads => self.device_reads(),
            Step::Defaults => self.with_engine(|engine| self.read(engine, &[Measure::Defaults])),
            Step::Cold => self.cold(),
            Step::WriteUntilKilled => self.with_engine(|engine| {
                crash::write_until_killed(self.rows, CHUNK_ROWS, |rows| self.write(engine, rows).map(drop))
            }),
            Step::Reopen => self.reopen(),
        }
    }
}

impl Case {
    pub(super) fn with_engine<T>(&self, work: impl FnOnce(&dyn Engine) -> Result<T>) -> Result<T> {
        self.engine.open(&self.dir, &self.settings)?.close_after(work)
    }

    pub(super) fn sample(&self, metric: &str, value: f64) -> Sample {
        Sample::new(metric, self.engine.name(), value)
    }

    pub(super) fn user_bytes(&self) -> u64 {
        self.rows * (KEY_LEN + self.settings.value_len) as u64
    }
}
