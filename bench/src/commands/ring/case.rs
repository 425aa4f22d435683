//! What one child process measures on one new database.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::keys::KeyShape;
use crate::commands::effort::Effort;
use crate::engines::Settings;
use crate::report::Sample;
use crate::system::worker::Job;

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub(super) dir: PathBuf,
    pub(super) settings: Settings,
    pub(super) rows: u64,
    pub(super) effort: Effort,
    pub(super) step: Step,
}

/// Partitioners go by their names, which also label their samples.
#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    Balance(KeyShape),
    Order { is_sequential: bool },
    Load { partitioner: String, then_get: bool },
    Pipelined { partitioner: String },
}

impl Job for Case {
    const WORKER: &'static str = "ring";
    type Output = Vec<Sample>;

    fn perform(self) -> Result<Vec<Sample>> {
        match self.step {
            Step::Balance(shape) => self.balance(shape),
            Step::Order { is_sequential } => self.order(is_sequential),
            Step::Load { ref partitioner, then_get } => self.load_and_get(partitioner, then_get),
            Step::Pipelined { ref partitioner } => self.pipelined(partitioner),
        }
    }
}
