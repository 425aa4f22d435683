//! The commit path.
//!
//! ```text
//! transaction ─► Validator ─┐
//!                           ▼
//! batch ─────────► WriteController ─► CommitPipeline ─► log, memtables
//!                  who may write      number, log, apply, publish
//! ```
//!
//! | owner | its state |
//! |---|---|
//! | [`Validator`] | none: it checks a transaction's reads up to a point from which the controller takes over |
//! | [`WriteController`] | the writers that wait for room |
//! | [`AdmissionGate`] | what a batch is judged by: the write buffers, the pace, the tables, and recent writes |
//! | [`Contenders`](conflicts::Contenders) | the leases of transactions that keep losing, and who waits for each |
//! | [`CommitPipeline`] | the groups, the log's writer, and the rows on their way to the shards |

mod allowance;
mod conflicts;
mod controller;
mod encoded;
mod pipeline;
mod validator;
mod write_buffer;

pub(crate) use conflicts::{Conflict, Contender, ReadSet};
pub(crate) use controller::{
    AdmissionGate, Attempt, GenerationStatus, Ingested, MemoryLimit, Tenancy, Verdict, WriteController,
};
pub(crate) use encoded::EncodedBatch;
pub(crate) use pipeline::{
    Admitted, CommitPipeline, LogUsage, PipelineConfig, ValueWriters, WriteMode, outcome_unknown,
};
pub(crate) use validator::Validator;
