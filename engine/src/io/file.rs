use std::{
    any::Any,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

/// An open file, closed when the last clone is dropped.
pub(crate) type File = Arc<OpenFile>;

/// Belongs to the platform that opened the file. Dropping it closes the file.
pub(crate) type FileHandle = Box<dyn Any + Send + Sync>;

type Close = Box<dyn FnOnce(FileHandle) + Send + Sync>;

pub(crate) struct OpenFile {
    pub path: PathBuf,
    /// The length when it was opened.
    pub len: u64,
    pub identity: Identity,
    /// Whether it bypasses the page cache, so that transfers must be aligned to whole blocks.
    pub is_direct: bool,
    /// Whether any call on it, even closing, can wait for a server.
    pub is_remote: bool,
    pub handle: FileHandle,
    close: OnceLock<Close>,
}

/// Tells a file from one that has since taken its name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    pub device: u64,
    pub inode: u64,
    /// Once a deleted file has been closed, a new one may get its inode. Without this time, the identity holds only
    /// while the file is open.
    pub created: Option<SystemTime>,
}

impl Identity {
    pub fn is_same_as(self, other: Self) -> bool {
        self.inode == other.inode && self.created.zip(other.created).is_none_or(|(one, other)| one == other)
    }
}

impl OpenFile {
    /// A local file of which nothing is known.
    pub fn new(path: &Path, handle: impl Any + Send + Sync) -> Self {
        Self {
            path: path.into(),
            len: 0,
            identity: Identity::default(),
            is_direct: false,
            is_remote: false,
            handle: Box::new(handle),
            close: OnceLock::new(),
        }
    }

    pub fn directory(path: &Path, handle: impl Any + Send + Sync) -> File {
        Arc::new(Self::new(path, handle))
    }

    /// Has `close` take the handle when the file is dropped.
    pub(super) fn close_with(&self, close: impl FnOnce(FileHandle) + Send + Sync + 'static) {
        let _ = self.close.set(Box::new(close));
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if let Some(close) = self.close.take() {
            close(std::mem::replace(&mut self.handle, Box::new(())));
        }
    }
}
