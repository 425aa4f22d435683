//! The one file that says what the database consists of.
//!
//! A [`Manifest`] is the whole state, and a [`ManifestEdit`] takes one state to the next. `layout` says how
//! both are stored, and `reading` what is kept of a file that is torn or damaged.

mod closed;
mod edit;
mod layout;
mod reading;
mod state;
#[cfg(test)]
mod tests;
mod version_1;
mod version_change;
mod version_record;

pub(crate) use edit::{ManifestEdit, StoredEdit};
pub(crate) use layout::{EditLogHeader, HEADER_BLOCKS, MANIFEST_MAGIC, Record, closed_file, closed_file_len};
pub(crate) use reading::Reading;
pub(crate) use state::{Manifest, ManifestHead};
pub(crate) use version_change::{FileChanges, LayerChange, VersionChange, VnodeChange};
pub(crate) use version_record::{
    BlobFileRecord, Expiry, LayerRecord, NamedFile, Part, RunRecord, VersionRecord, VnodeRecord,
};
