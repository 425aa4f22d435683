//! The change feed. It reads the log, of which flushed parts are kept for it.

mod change;
mod reader;

pub use change::{Change, CommittedBatch, Operation};
pub use reader::ChangeFeed;
