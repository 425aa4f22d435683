//! What an examination tells its caller.

use crate::{
    base::{Result, Seq},
    db::Table,
};
use std::{fmt, path::PathBuf};

/// One damaged place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Finding {
    /// The file, or the database's directory if files that are each intact disagree.
    pub file: PathBuf,
    /// Where the damaged structure begins, unless the problem is with the file as a whole.
    pub offset: Option<u64>,
    /// What is wrong, for people.
    pub problem: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.offset.iter().try_for_each(|offset| write!(f, " at offset {offset}"))?;
        write!(f, ": {}", self.problem)
    }
}

/// What [`verify`](super::verify) checked and found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// By file and offset. The database is sound if there are none.
    pub findings: Vec<Finding>,
    /// The tables that the catalog lists.
    pub tables: u64,
    /// The ordered indexes that were compared with their tables.
    pub indexes: u64,
    /// Run files.
    pub runs: u64,
    /// The intact rows in runs, dead ones included.
    pub rows: u64,
    /// Blob files.
    pub blob_files: u64,
    /// The intact values in blob files, dead ones included.
    pub blobs: u64,
    /// The intact commits in the log, with those kept for the change feed.
    pub commits: u64,
    /// The bytes read from the disk.
    pub bytes_read: u64,
}

/// What [`salvage`](super::salvage) recovered and lost.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Salvage {
    /// The tables of the new database, by name.
    pub tables: Vec<SalvagedTable>,
    /// Ranges of table names whose entries in the catalog were not readable.
    pub lost_names: Vec<LostRange>,
    /// Commits that were only in the log. Nothing says which keys they changed, so if there are any, every
    /// table is doubtful. The commits after them have been applied.
    pub lost_commits: Vec<LostCommits>,
    /// Without a manifest, the order of the runs is a guess and range deletes are forgotten, so every
    /// table is doubtful.
    pub lost_manifest: bool,
    /// The damage that was met. Not all damage loses rows.
    pub findings: Vec<Finding>,
}

impl Salvage {
    /// Whether the new database is known to hold exactly what the old one did.
    pub fn is_complete(&self) -> bool {
        !self.lost_manifest
            && self.lost_names.is_empty()
            && self.lost_commits.is_empty()
            && self
                .tables
                .iter()
                .all(|table| table.lost.is_empty() && !table.is_stray && !table.has_doubtful_history)
    }
}

/// A table of the new database.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SalvagedTable {
    /// Its name.
    pub name: String,
    /// Its entry in the catalog was lost, so its name is made up and it is byte-ordered. If it was hashed,
    /// each key now begins with its token.
    pub is_stray: bool,
    /// The rows copied.
    pub rows: u64,
    /// Where it may differ from the original, in order of start.
    pub lost: Vec<LostRange>,
    /// It keeps a history, whose revisions and past states may now be incomplete or wrong.
    pub has_doubtful_history: bool,
}

/// How a range of the new database may differ from the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Loss {
    /// Rows may be absent. Those that are there are current.
    Missing,
    /// Rows may be absent, have older values, or be back after being deleted.
    Doubtful,
}

/// Some consecutive rows. In a byte-ordered table a bound is a key, and in a hashed one a token's bytes
/// and then a key. Either may be cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LostRange {
    /// Included.
    pub start: Vec<u8>,
    /// Excluded, or `None` for the end of the table.
    pub end: Option<Vec<u8>>,
    /// What may have happened there.
    pub loss: Loss,
}

impl LostRange {
    /// Whether a key of `table` falls in the range.
    pub fn contains(&self, table: &Table, key: impl AsRef<[u8]>) -> Result<bool> {
        let place = [&table.token(&key)?.prefix(), key.as_ref()].concat();
        Ok(self.start <= place && self.end.as_ref().is_none_or(|end| place < *end))
    }
}

/// Consecutive commits that could not be read from the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LostCommits {
    /// The first of them.
    pub first: Seq,
    /// The last of them. `None` if the end of the log is lost, which may have held any number, or none.
    pub last: Option<Seq>,
}
