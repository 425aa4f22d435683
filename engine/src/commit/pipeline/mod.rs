//! From a batch's number to its acknowledgement.
//!
//! A batch takes its number and joins a group under one short lock. Whoever holds the log's writer takes the
//! oldest group, starts its write, and routes its rows to the shards that own them while the write is in flight.
//! When the write and all the rows are done, the group is published and its writers are released together.
//!
//! A deferred write or a transaction cannot wait for that. It *catches up*: it puts every admitted row in the
//! memtables itself, ahead of the log.

mod appliers;
mod barging_mutex;
mod counts;
mod driver;
mod group;
mod log_room;
mod queue;
mod window;

pub(crate) use driver::{CommitPipeline, PipelineConfig, outcome_unknown};
pub(super) use driver::{Intake, Unlocked};
pub(crate) use group::{Admitted, WriteMode};
pub(crate) use log_room::LogUsage;
