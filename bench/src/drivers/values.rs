//! Passes over one set of rows, each of which gives them new values that do not compress.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Limit, Plan};
use crate::dataset::{self, KEY_LEN, Rows};
use crate::engines::Engine;
use crate::system::threads::race;

/// About how many rows are read back after a pass.
const VERIFIED_ROWS: u64 = 500;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Passes {
    pub rows: u64,
    pub value_len: usize,
    pub threads: usize,
    /// The rows in each commit.
    pub batch: u64,
}

impl Passes {
    /// The keys and values of one pass.
    pub fn bytes(self) -> u64 {
        self.rows.saturating_mul((KEY_LEN + self.value_len) as u64)
    }

    pub fn write(self, engine: &dyn Engine, version: u64) -> Result<()> {
        let plan = Plan { first_row: 0, limit: Limit::Rows(self.rows), value_len: self.value_len };
        race(self.threads, |thread, start| {
            let mut lane = plan.lane(thread, self.threads, self.batch, start);
            let mut rows = Rows::new(self.value_len);
            while let Some(numbers) = lane.next_batch(start) {
                engine.write(rows.fill_incompressible(numbers, version))?;
            }
            Ok(())
        })
        .map(drop)
    }

    /// Fails unless rows from all over the pass, including its last, have this version.
    pub fn verify(self, engine: &dyn Engine, version: u64) -> Result<()> {
        let (mut reader, mut rows) = (engine.reader()?, Rows::new(self.value_len));
        (0..self.rows).rev().step_by(self.rows.div_ceil(VERIFIED_ROWS) as usize).try_for_each(|row| {
            let expected = rows.fill_incompressible([row], version).single().map(|(_, value)| value);
            reader.get(&dataset::key(row), &mut |key, value| {
                ensure!(value == expected, "key {key:02x?} lacks version {version} of its value");
                Ok(())
            })
        })
    }
}
