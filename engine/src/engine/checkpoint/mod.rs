//! Copying a live database. A checkpoint is the files of one version, and a manifest with an empty log.

mod source;
mod target;
mod unflushed;

pub(super) use source::Source;
