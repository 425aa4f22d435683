//! Who may write, and when.

mod admission;
mod attempt;
mod buffers;
mod clock_gate;
mod decision;
mod pacer;
mod tables;

pub(super) use admission::Watched;
pub(crate) use admission::{Ingested, WriteController};
pub(crate) use attempt::{Attempt, Verdict};
pub(super) use attempt::{Condition, Outcome};
pub(crate) use buffers::{GenerationStatus, MemoryLimit};
