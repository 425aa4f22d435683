//! A running engine: opening it, and the shards that run its tasks.

mod checkpoint;
mod directory;
mod engine;
mod executor;
mod opening;
mod recovery;
mod tasks;
mod thread_pool;

pub use directory::Access;
pub(crate) use directory::Paths;
#[cfg(feature = "examine")]
pub(crate) use directory::{DirLock, has_remains, lock_copy, manifest_of_copy, permissions_of, unfinished};
pub(crate) use engine::{Engine, Via};
pub(crate) use executor::Executor;
pub(crate) use opening::{Config, open};
pub(crate) use thread_pool::ThreadPool;
