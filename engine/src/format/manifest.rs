//! The one file that says what the database consists of. It is replaced whole, by a rename.

use super::{DatabaseId, Origin, document::Document, log_record::LogRecord};
use crate::base::{Key, KeyRange, Seq, Timestamp};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub database: DatabaseId,
    /// The bytes of the log directory's path, unless it is the default.
    pub log_dir: Option<Vec<u8>>,
    pub log: LogRecord,
    pub next_file: u64,
    /// No row with a later deadline has been dropped for expiring.
    pub expired_through: Timestamp,
    /// The database that this is a checkpoint of, until it is first changed.
    pub checkpoint_of: Option<DatabaseId>,
    pub tree: TreeRecord,
}

impl Document for Manifest {
    const MAGIC: &[u8; 8] = b"RINGWMAN";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TreeRecord {
    /// Every commit up to this one is in the runs, and no later one is.
    pub flushed: Seq,
    pub runs: Vec<RunRecord>,
    pub blob_files: Vec<BlobFileRecord>,
    pub vnodes: Vec<VnodeRecord>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub id: u64,
    pub origin: Origin,
    pub tail_offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct BlobFileRecord {
    pub id: u64,
    pub origin: Origin,
    /// The bytes of its envelopes.
    pub blob_bytes: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VnodeRecord {
    pub start: Key,
    pub stale: u64,
    pub written: u64,
    /// Oldest first.
    pub layers: Vec<LayerRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum LayerRecord {
    Rows { age: Seq, run: u64, part: Part },
    Erased { age: Seq, ranges: Vec<KeyRange> },
}

/// Some consecutive rows of a run. The range is exact; the figures are estimates once a part is cut.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    pub range: KeyRange,
    /// The run's weight before the first row, and up to the last.
    pub span: Range<u64>,
    pub rows: u64,
    pub tombstones: u64,
    /// The run's marks in the range whose rows newer layers hide, by position.
    pub dead_marks: Vec<u32>,
    pub expiry: Option<Expiry>,
}

/// How many rows expire, and between which times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Expiry {
    pub rows: u64,
    pub first: Timestamp,
    pub last: Timestamp,
}

impl Part {
    pub fn add_expiry(&mut self, more: Expiry) {
        let Expiry { rows, first, last } = self.expiry.unwrap_or(Expiry { rows: 0, ..more });
        self.expiry =
            Some(Expiry { rows: rows + more.rows, first: first.min(more.first), last: last.max(more.last) });
    }
}
