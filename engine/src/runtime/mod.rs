//! The shards, and how databases attach to them.

mod attachment;
mod executor;
mod host;
mod janitor;
mod members;
mod shard;

pub(crate) use attachment::Attachment;
pub(crate) use executor::Executor;
pub(crate) use host::{Host, HostConfig, Membership};
pub(crate) use members::Sizing;
