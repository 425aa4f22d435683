//! The tasks and procedures that keep a database in shape. They hold no state of the database's: each calls the
//! [`Owners`] in order.
//!
//! | file | what it does |
//! |---|---|
//! | `scheduling` | runs the jobs that the scheduler chooses: `flush` and `compaction` |
//! | `load` | measures the writers' load, and ends generations that are worth flushing early |
//! | `log_supplier` | answers calls for room in the log with segments, or with a refusal |
//! | `progress` | records the durable position and the clock outside the log |
//! | `maintenance`, `ingestion`, `closing` | the procedures behind `flush`, `compact`, `ingest` and `close` |

pub(crate) mod closing;
mod compaction;
mod counters;
pub(crate) mod deferring;
mod flush;
mod goals;
mod idle;
pub(crate) mod ingestion;
pub(crate) mod load;
pub(crate) mod log_supplier;
pub(crate) mod maintenance;
mod owners;
pub(crate) mod progress;
mod progress_file;
pub(crate) mod scheduling;

pub use counters::{Counters, Percentiles};
pub(crate) use goals::{Goals, Requests};
pub(crate) use owners::{Owners, ShardQueues};
pub(crate) use progress_file::ProgressFile;
