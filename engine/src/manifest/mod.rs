//! The manifest's file: reading it, appending edits to it, and replacing it. `format::manifest` has its bytes.

mod file;
mod room;
#[cfg(all(test, feature = "sim"))]
mod tests;

pub(crate) use file::{Appended, ManifestFile, read_manifest, write_manifest};
pub(crate) use room::Room;
