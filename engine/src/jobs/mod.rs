//! The work of flushing, compacting and ingesting. Each job pauses after every block, so that commits come first.

mod compaction;
mod expansion;
mod flush;
mod ingest;
mod pause;

pub(crate) use compaction::{CompactionFailure, compact};
pub(crate) use flush::FlushJob;
pub(crate) use ingest::{SortedRows, write_sorted};
