//! Watching the shards from outside.

use crate::io::QueuePosition;

/// Tells what the shards do from what their callers do.
pub trait Observer: Send + Sync {
    /// A shard is about to run.
    fn before_turn(&self);
    /// The shard has run.
    fn after_turn(&self);
    /// The writer whose future is being polled has joined the queue.
    fn writer_queued(&self, writer: WriterId);
    /// A queued writer's commit has taken its number.
    fn writer_admitted(&self, writer: WriterId);
}

/// Names a writer for as long as it is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WriterId(pub(super) QueuePosition);
