//! The work of flushing, merging and ingesting. Each job pauses after every block, so that commits come first.

mod flush;
mod ingest;
mod merge;

pub(crate) use flush::FlushJob;
pub(crate) use ingest::{SortedRows, write_sorted};
pub(crate) use merge::{MergeFailure, merge};

/// A job that has written no block for this many rows pauses anyway.
const ROWS_PER_SLICE: u64 = 128;
