//! Runs, which are immutable sorted files, and the blob files that hold their large values.

mod appender;
mod blobs;
mod cursor;
#[cfg(test)]
mod fake;
mod file;
mod logged_files;
mod reader;
mod store;
mod value_file;
mod writer;

pub(crate) use blobs::BlobFile;
pub(crate) use cursor::RunCursor;
pub(crate) use reader::{Found, Lent, Run};
pub(crate) use store::{OpeningId, Store, StoreConfig};
pub(crate) use value_file::{StoredValues, ValueFile};
pub(crate) use writer::RunWriter;

pub use store::PageCache;
