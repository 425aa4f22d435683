//! Who may write, and when.
//!
//! The [`AdmissionGate`] decides on one batch at one moment. The [`WriteController`] sees a batch through it,
//! however long that takes.

mod attempt;
mod buffers;
mod clock_requests;
mod decision;
mod gate;
mod pacer;
mod submission;
mod tables;
mod waiters;

pub(crate) use attempt::{Attempt, Verdict};
pub(super) use attempt::{Condition, Outcome};
pub(crate) use buffers::{GenerationStatus, MemoryLimit, Tenancy};
pub(crate) use gate::{AdmissionGate, Ingested};
pub(super) use submission::Watched;
pub(crate) use submission::WriteController;
