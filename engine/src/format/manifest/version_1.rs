//! The manifest of format version 1. A database keeps it until its first write, so that 0.1.0 can still open it.

use super::{
    state::{Manifest, ManifestHead},
    version_record::VersionRecord,
};
use crate::{
    base::{Seq, Timestamp},
    format::{
        DatabaseId,
        clock::{ClockRecord, EarlyExpiry},
        log_record::{FeedRecord, LogRange, LogRecord, Numbering},
    },
};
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
        let head = ManifestHead {
            database: old.database,
            log_dir: old.log_dir,
            log: LogRecord {
                ranges: old.ranges,
                next_segment: old.next_segment,
                feed: old.feed,
                numbering,
                feed_files: Vec::new(),
            },
            next_file: old.next_file,
            expired_through: old.expired_through,
            clock: ClockRecord::of_wall_clock(),
            early_expiry: Some(EarlyExpiry { through: old.expired_through, last: Seq::MAX }),
            checkpoint_of: old.checkpoint_of,
            last_writer: old.last_writer,
        };
        Self { format_version: 1, head, version: old.version }
    }
}

/// For an opening that must record where the log has moved to, and has written nothing else.
impl From<Manifest> for ManifestV1 {
    fn from(Manifest { head, version, .. }: Manifest) -> Self {
        Self {
            database: head.database,
            log_dir: head.log_dir,
            ranges: head.log.ranges,
            next_segment: head.log.next_segment,
            feed: head.log.feed,
            next_file: head.next_file,
            expired_through: head.expired_through,
            checkpoint_of: head.checkpoint_of,
            last_writer: head.last_writer,
            version,
        }
    }
}
