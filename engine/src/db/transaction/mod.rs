//! Serializable transactions. They are optimistic: they read a snapshot, gather their writes in a batch,
//! and commit only if all that they read is still so.

mod atomic;
mod audited;
mod handle;
mod retry_loop;
mod retrying;
mod scanning;
mod shared;
mod stopwatch;
mod work;

pub use handle::Transaction;
