use super::{File, FileHandle, Location, Status};
use crate::{
    base::{Error, Result},
    memory::Buffer,
};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    Read,
    /// Opens a file that will never change, to read it through the kernel's page cache.
    ReadCached,
    /// Makes an empty file to write, and fails if the name is taken.
    Create,
    Overwrite,
    /// Opens a file to overwrite. Each write is durable when it completes.
    WriteThrough,
    /// Opens all of a file for [`write_mapped`](super::Platform::write_mapped).
    Map,
    /// Opens a directory to sync it. One that this process cannot have changed counts as absent.
    Directory,
    /// Opens a directory to reach its files from.
    Anchor,
}

/// Who else may hold a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    Nobody,
    /// Others who only read.
    Readers,
}

pub(crate) enum Request {
    /// Replies with the buffer, cut short only by the end of the file.
    Read {
        file: File,
        offset: u64,
        buffer: Buffer,
    },
    /// Writes all of the buffer, or fails.
    Write {
        file: File,
        offset: u64,
        buffer: Buffer,
    },
    /// Lengthens a file with blocks that read as zeros, without writing them. Replies `Absent` if its filesystem cannot.
    Allocate {
        file: File,
        len: u64,
    },
    /// Makes the contents durable. Later reads show what the device holds.
    Sync {
        file: File,
    },
    /// Replies with the file, or `Absent`.
    Open {
        path: Location,
        mode: Mode,
    },
    Close {
        handle: FileHandle,
    },
    /// Replies with a file that holds the directory's lock, or `Busy`.
    Lock {
        dir: Location,
        sharing: Sharing,
    },
    /// Locks a file against other mounts of its filesystem. Replies as `Lock` does, or `Absent`.
    LockFile {
        path: Location,
        sharing: Sharing,
        /// The file is to be made, and finding it there counts as `Busy`.
        creates: bool,
    },
    /// Replies with the status, or `Absent`.
    Inspect {
        path: Location,
    },
    /// Replies with the names in a directory, or `Absent`.
    List {
        dir: Location,
    },
    /// Makes any missing parents too, and succeeds if the directory exists already.
    CreateDir {
        dir: Location,
    },
    /// Makes a directory no more open than its location's permissions, if this process may.
    Restrict {
        dir: Location,
    },
    /// Makes everything on a directory's filesystem durable.
    SyncFilesystem {
        dir: Location,
    },
    /// Makes a directory's entries durable.
    SyncDir {
        dir: File,
    },
    Rename {
        from: Location,
        to: Location,
    },
    /// Makes a hard link, or replies `Absent` if there can be none between these places.
    Link {
        from: Location,
        to: Location,
    },
    /// Succeeds if the file is absent already.
    Remove {
        path: Location,
    },
    /// Replies with the bytes that can still be written to the directory's filesystem.
    FreeSpace {
        dir: Location,
    },
}

pub(crate) enum Reply {
    Done,
    Absent,
    /// Another holds the lock.
    Busy,
    Status(Status),
    Buffer(Buffer),
    File(File),
    Names(Vec<String>),
    Bytes(u64),
}

impl Request {
    /// Gives a read its buffer back, and says in an error what was being done.
    pub fn conclude(self, outcome: std::io::Result<Reply>) -> Result<Reply> {
        match (outcome, self) {
            (Ok(_), Self::Read { buffer, .. }) => Ok(Reply::Buffer(buffer)),
            (Ok(reply), Self::Close { handle }) => {
                drop(handle);
                Ok(reply)
            }
            (Ok(reply), _) => Ok(reply),
            (Err(cause), request) => Err(Error::io(request, &cause)),
        }
    }
}

/// Completes the words "cannot …".
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { file, offset, .. } => write!(f, "read {} at offset {offset}", file.path.display()),
            Self::Write { file, offset, .. } => write!(f, "write {} at offset {offset}", file.path.display()),
            Self::Allocate { file, len } => write!(f, "allocate {len} bytes for {}", file.path.display()),
            Self::Sync { file } => write!(f, "sync {}", file.path.display()),
            Self::Open { path, mode: Mode::Create } => write!(f, "create {}", path.display()),
            Self::Open { path, .. } => write!(f, "open {}", path.display()),
            Self::Lock { dir: path, .. } | Self::LockFile { path, .. } => {
                write!(f, "lock {}", path.display())
            }
            Self::Close { .. } => write!(f, "close a file"),
            Self::Inspect { path } => write!(f, "look up {}", path.display()),
            Self::Restrict { dir } => write!(f, "set the mode of {}", dir.display()),
            Self::SyncFilesystem { dir } => write!(f, "sync the filesystem of {}", dir.display()),
            Self::List { dir } => write!(f, "list {}", dir.display()),
            Self::CreateDir { dir } => write!(f, "create {}", dir.display()),
            Self::SyncDir { dir } => write!(f, "sync {}", dir.path.display()),
            Self::Rename { from, to } => write!(f, "rename {} to {}", from.display(), to.display()),
            Self::Link { from, to } => write!(f, "link {} as {}", from.display(), to.display()),
            Self::Remove { path } => write!(f, "remove {}", path.display()),
            Self::FreeSpace { dir } => write!(f, "measure the free space of {}", dir.display()),
        }
    }
}
