//! From a batch's number to its acknowledgement.
//!
//! Under one short lock, a batch takes its number and a place in the newest group. Its writer then copies and routes
//! its own rows. Whoever holds the log's writer takes the oldest group and starts its write, and the shards apply their
//! rows while that is in flight. When the write and all the rows are done, the group is published and its writers are
//! released together.
//!
//! A deferred write or a transaction cannot wait for that. It *catches up*: it puts the admitted rows in the
//! memtables itself, ahead of the log. A deferred write first copies them to a file that outlives the process.

mod appliers;
mod backlog;
mod barging_mutex;
mod chunk;
mod counts;
mod driver;
mod group;
mod intake;
mod log_room;
mod log_state;
mod overlap;
mod queue;
mod slab;
mod values;
mod window;

pub(super) use backlog::Backlog;
pub(crate) use driver::{CommitPipeline, PipelineConfig, outcome_unknown};
pub(crate) use intake::{Admitted, WriteMode};
pub(super) use intake::{Intake, Place, Work};
pub(crate) use log_room::LogUsage;
pub(crate) use values::ValueWriters;
