//! What the databases of a runtime share, apart from its shards.

mod claims;
mod shared;
mod throttle;
mod write_memory;

pub(crate) use claims::Claim;
pub(crate) use shared::{JobKind, Resources};
pub(crate) use throttle::Throttled;
pub(crate) use write_memory::{Crowding, WriteShare, Writer};
