//! One open database: finding its files, recovering it, starting its tasks, and taking checkpoints.

mod checkpoint;
mod directory;
mod handle;
mod opening;
mod recovery;
mod tasks;

pub use directory::Access;
pub(crate) use directory::Paths;
#[cfg(feature = "examine")]
pub(crate) use directory::{DirLock, has_remains, lock_copy, manifest_of_copy, permissions_of, unfinished};
pub(crate) use handle::{Engine, Via};
pub(crate) use opening::{Config, open};
