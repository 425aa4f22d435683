use std::{
    any::Any,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

/// An open file, closed when the last clone is dropped.
pub(crate) type File = Arc<OpenFile>;

pub(crate) struct OpenFile {
    pub path: PathBuf,
    /// The length when it was opened.
    pub len: u64,
    pub identity: Identity,
    /// Whether it bypasses the page cache, so that transfers must be aligned to whole blocks.
    pub is_direct: bool,
    /// Belongs to the platform that opened the file.
    pub handle: Box<dyn Any + Send + Sync>,
}

/// Tells a file from one that has since taken its name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    pub device: u64,
    pub inode: u64,
    /// If the filesystem says. Once a deleted file has been closed, a new one may get its inode.
    pub created: Option<SystemTime>,
}

impl Identity {
    pub fn is_same_as(self, other: Self) -> bool {
        self.inode == other.inode && self.created.zip(other.created).is_none_or(|(one, other)| one == other)
    }
}

impl OpenFile {
    pub fn directory(path: &Path, handle: impl Any + Send + Sync) -> File {
        Arc::new(Self {
            path: path.into(),
            len: 0,
            identity: Identity::default(),
            is_direct: false,
            handle: Box::new(handle),
        })
    }
}
