//! What one child process does for the survey.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engines::{EngineKind, RingwoodFlags};
use crate::report::Unit;

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub(super) task: Task,
    pub(super) engine: EngineKind,
    pub(super) dir: PathBuf,
    pub(super) time: Duration,
    pub(super) huge_rows: u64,
    pub(super) shrink: NonZeroU64,
    pub(super) memory: usize,
    pub(super) command: Option<PathBuf>,
    pub(super) ringwood: RingwoodFlags,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Task {
    /// Runs the part of this name.
    Measure(String),
    /// Writes rows to the database of this name, and exits without closing it.
    Abandon { database: String, rows: u64 },
}

/// One engine's cell in a line of the table.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub(super) title: String,
    pub(super) unit: Unit,
    pub(super) value: f64,
}
