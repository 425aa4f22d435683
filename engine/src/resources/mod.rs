//! What the databases of a runtime share, apart from its shards.

mod shared;
mod throttle;
mod write_memory;

pub(crate) use shared::{JobKind, Resources};
pub(crate) use write_memory::{Crowding, WriteShare};
