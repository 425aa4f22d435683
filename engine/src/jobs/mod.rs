//! The work of flushing, merging and ingesting. Each job pauses after every block, so that commits come first.

mod compaction;
mod flush;
mod ingest;

pub(crate) use compaction::{CompactionFailure, compact};
pub(crate) use flush::FlushJob;
pub(crate) use ingest::{SortedRows, write_sorted};

/// A job that has written no block for this many rows pauses anyway.
const ROWS_PER_YIELD: u64 = 128;
