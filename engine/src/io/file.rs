use std::{
    any::Any,
    path::{Path, PathBuf},
    sync::Arc,
};

/// An open file, closed when the last clone is dropped.
pub(crate) type File = Arc<OpenFile>;

pub(crate) struct OpenFile {
    pub path: PathBuf,
    /// The length when it was opened.
    pub len: u64,
    /// Tells it from a file that has since taken its name.
    pub inode: u64,
    /// Whether it bypasses the page cache, so that transfers must be aligned to whole blocks.
    pub is_direct: bool,
    /// Belongs to the platform that opened the file.
    pub handle: Box<dyn Any + Send + Sync>,
}

impl OpenFile {
    pub fn directory(path: &Path, handle: impl Any + Send + Sync) -> File {
        Arc::new(Self { path: path.into(), len: 0, inode: 0, is_direct: false, handle: Box::new(handle) })
    }
}
