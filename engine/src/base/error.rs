use std::{fmt, io, path::Path, sync::Arc};

/// The result of a Ringwood call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a program can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The disk is full. Nothing was written, and writes work again once there is room.
    NoSpace,
    /// A transaction lost a race with another write, and may be tried again.
    Conflict,
    /// Stored data is damaged or missing.
    Corrupt,
    /// A write or sync failed with this commit pending. Reopen to learn whether it is stored.
    OutcomeUnknown,
    /// A key, value or batch is past one of the [`limits`](crate::limits). Nothing was written.
    TooLarge,
    /// An argument or option cannot be used.
    InvalidInput,
    /// The directory is already open, in this process or another.
    Locked,
    /// The database has been closed.
    Closed,
    /// The table has been dropped.
    TableDropped,
    /// The database was opened read-only, or a failure has stopped writes until it is reopened.
    /// Nothing was written.
    ReadOnly,
    /// A file has a format version that this release does not know.
    UnsupportedVersion,
    /// The changes or the history asked for are older than what is kept.
    NotRetained,
    /// The operating system reported a failure.
    Io,
}

/// A failure, with a [`kind`](Error::kind) for programs and a message for people.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let users = db.table("users")?;
/// use ringwood::{ErrorKind, limits::MAX_KEY};
///
/// let error = users.put(vec![0; MAX_KEY + 1], "").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::TooLarge);
/// assert_eq!(error.to_string(), "a key of 65537 bytes is over the limit of 65536");
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    /// What the system said, if the error is its own.
    system: Option<SystemError>,
}

struct SystemError {
    kind: io::ErrorKind,
    code: Option<i32>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, message: message.into(), system: None }))
    }

    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    #[cold]
    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the database is closed")
    }

    #[cold]
    pub(crate) fn corrupt(path: &Path, offset: u64, fault: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, format!("{} is damaged at offset {offset}: {fault}", path.display()))
    }

    #[cold]
    pub(crate) fn missing(path: &Path) -> Self {
        Self::new(ErrorKind::Corrupt, format!("{} is missing", path.display()))
    }

    /// Wraps the failure of `action`, which completes the words "cannot …".
    #[cold]
    pub(crate) fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        if let Some(own) = cause.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return own.clone();
        }
        let kind = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => ErrorKind::NoSpace,
            _ => ErrorKind::Io,
        };
        let system = Some(SystemError { kind: cause.kind(), code: cause.raw_os_error() });
        let message = format!("cannot {action}: {cause}");
        Self(Arc::new(Details { kind, message, system }))
    }

    /// Whether disk space, descriptors or memory ran short, which harms nothing and may not last.
    pub(crate) fn may_pass(&self) -> bool {
        self.is_no_space() || self.is_out_of_descriptors() || self.code() == Some(libc::ENOMEM)
    }

    pub(crate) fn is_out_of_descriptors(&self) -> bool {
        matches!(self.code(), Some(libc::EMFILE | libc::ENFILE))
    }

    fn code(&self) -> Option<i32> {
        self.0.system.as_ref().and_then(|system| system.code)
    }

    pub(crate) fn is_denied(&self) -> bool {
        self.0.system.as_ref().is_some_and(|system| system.kind == io::ErrorKind::PermissionDenied)
    }

    pub(crate) fn is_no_space(&self) -> bool {
        self.kind() == ErrorKind::NoSpace
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// Keeps the error as the payload, under the nearest kind.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::NoSpace => io::ErrorKind::StorageFull,
            ErrorKind::Corrupt => io::ErrorKind::InvalidData,
            ErrorKind::InvalidInput | ErrorKind::TooLarge => io::ErrorKind::InvalidInput,
            ErrorKind::Locked => io::ErrorKind::ResourceBusy,
            ErrorKind::UnsupportedVersion => io::ErrorKind::Unsupported,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
