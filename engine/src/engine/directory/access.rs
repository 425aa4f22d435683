use crate::io::Sharing;
use std::path::PathBuf;

/// Absolute paths.
pub(crate) struct Paths {
    pub data: PathBuf,
    pub log: Option<PathBuf>,
    pub access: Access,
}

/// What an opening may do to the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Changes no file, and so works on read-only media. Any number of readers can have the database open
    /// at once, but not beside a writer. Commits that are only in the log are held in memory, whatever the budget.
    Read,
    /// Reads and writes a database that exists.
    Write,
    /// Reads and writes, and creates the database if there is none.
    Create,
}

impl Access {
    pub(super) fn sharing(self) -> Sharing {
        if self == Self::Read { Sharing::Readers } else { Sharing::Nobody }
    }
}
