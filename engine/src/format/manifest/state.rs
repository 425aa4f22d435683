//! All that a manifest says, however it is stored.

use super::version_record::VersionRecord;
use crate::{
    base::Timestamp,
    format::{
        DatabaseId,
        clock::{ClockRecord, EarlyExpiry},
        document::FORMAT_VERSION,
        log_record::LogRecord,
        names::LOG_DIR,
        progress::Progress,
    },
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// That of the file which it was read from, and so of the database.
    #[serde(skip, default = "latest_format_version")]
    pub format_version: u32,
    pub head: ManifestHead,
    pub version: VersionRecord,
}

fn latest_format_version() -> u32 {
    FORMAT_VERSION
}

impl Manifest {
    pub fn new(head: ManifestHead, version: VersionRecord) -> Self {
        Self { format_version: FORMAT_VERSION, head, version }
    }

    /// Whether the parts agree with each other.
    pub fn is_sound(&self) -> bool {
        self.version.is_sound(self.head.next_file)
    }
}

/// All but the version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ManifestHead {
    pub database: DatabaseId,
    /// The bytes of the log directory's path, unless it is the default.
    pub log_dir: Option<Vec<u8>>,
    pub log: LogRecord,
    pub next_file: u64,
    /// No row with a later deadline has been dropped for expiring.
    pub expired_through: Timestamp,
    pub clock: ClockRecord,
    pub early_expiry: Option<EarlyExpiry>,
    /// The database that this is a checkpoint of, until it is first changed.
    pub checkpoint_of: Option<DatabaseId>,
    /// The counters of the last opening that committed and was closed, for operators.
    pub last_writer: Vec<u8>,
}

impl ManifestHead {
    /// That of a new database.
    pub fn new(database: DatabaseId) -> Self {
        Self {
            database,
            log_dir: None,
            log: LogRecord::default(),
            next_file: 1,
            expired_through: Timestamp::default(),
            clock: ClockRecord::default(),
            early_expiry: None,
            checkpoint_of: None,
            last_writer: Vec::new(),
        }
    }

    /// Where the log of the database in `dir` was last.
    pub fn log_path(&self, dir: &Path) -> PathBuf {
        dir.join(self.log_dir.as_ref().map_or(OsStr::new(LOG_DIR), |path| OsStr::from_bytes(path)))
    }

    /// Its record of the clock, or that of the database's progress if that is later.
    pub fn later_clock<'a>(&'a self, progress: Option<&'a Progress>) -> &'a ClockRecord {
        match progress {
            Some(progress) if progress.clock.time > self.clock.time => &progress.clock,
            _ => &self.clock,
        }
    }
}
