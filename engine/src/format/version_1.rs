//! The manifest of format version 1. A database keeps it until its first write, so that 0.1.0 can still open it.

use super::{
    DatabaseId,
    clock::{ClockRecord, EarlyExpiry},
    log_record::{FeedRecord, LogRange, LogRecord, Numbering},
    manifest::{Manifest, VersionRecord},
};
use crate::base::{Seq, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct ManifestV1 {
    database: DatabaseId,
    log_dir: Option<Vec<u8>>,
    ranges: Vec<LogRange>,
    next_segment: u64,
    feed: Option<FeedRecord>,
    next_file: u64,
    expired_through: Timestamp,
    checkpoint_of: Option<DatabaseId>,
    last_writer: Vec<u8>,
    version: VersionRecord,
}

impl From<ManifestV1> for Manifest {
    fn from(old: ManifestV1) -> Self {
        // Only a checkpoint or a salvaged copy has commits but has never had a log.
        let is_copy = old.next_segment == 0 && old.version.flushed > Seq::default();
        let numbering = if is_copy { Numbering::Inherited } else { Numbering::Own };
        Self {
            is_version_1: true,
            database: old.database,
            log_dir: old.log_dir,
            log: LogRecord { ranges: old.ranges, next_segment: old.next_segment, feed: old.feed, numbering },
            next_file: old.next_file,
            expired_through: old.expired_through,
            clock: ClockRecord::of_wall_clock(),
            early_expiry: Some(EarlyExpiry { through: old.expired_through, last: Seq::MAX }),
            checkpoint_of: old.checkpoint_of,
            last_writer: old.last_writer,
            version: old.version,
        }
    }
}

impl From<Manifest> for ManifestV1 {
    fn from(new: Manifest) -> Self {
        Self {
            database: new.database,
            log_dir: new.log_dir,
            ranges: new.log.ranges,
            next_segment: new.log.next_segment,
            feed: new.log.feed,
            next_file: new.next_file,
            expired_through: new.expired_through,
            checkpoint_of: new.checkpoint_of,
            last_writer: new.last_writer,
            version: new.version,
        }
    }
}
