//! What the databases of a runtime share, apart from its shards.

mod disk_claims;
mod ingestions;
mod shared;
mod throttle;
mod write_memory;

pub(crate) use disk_claims::DiskClaim;
pub(crate) use ingestions::IngestionShare;
pub(crate) use shared::{JobKind, Resources};
pub(crate) use throttle::Throttled;
pub(crate) use write_memory::{Crowding, WriteShare, Writer};
