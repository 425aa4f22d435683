//! Changing what the database consists of. Nothing counts until the manifest says so.

mod claims;
mod edit;
mod set;
mod writer;

pub(crate) use claims::VnodeClaim;
pub(crate) use edit::{FlushedGeneration, VersionEdit};
pub(crate) use set::{Adoption, VersionSet};
pub(crate) use writer::{ClosingRecord, ManifestWriter};
