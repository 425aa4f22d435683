//! The one file that says what the database consists of. It is replaced whole, by a rename.
//!
//! Each half of the file is a copy of the document. Opening reads the first. The second is for salvage,
//! because nothing else says which rows of which runs are current.

use super::{
    Damage, DatabaseId, Origin,
    clock::{ClockRecord, EarlyExpiry},
    document::{DataHeader, Document, wrap},
    log_record::LogRecord,
    names::{LOG_DIR, Numbered},
    parse,
    progress::Progress,
    tail::SampledKey,
    version_1::ManifestV1,
};
use crate::{
    base::{Key, KeyRange, Seq, Timestamp},
    memory::BLOCK,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// It was read in that form, and is written in it.
    #[serde(skip)]
    pub is_version_1: bool,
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
    pub version: VersionRecord,
}

impl Document for Manifest {
    const MAGIC: &[u8; 8] = b"RINGWMAN";
    const VERSION: u32 = 2;

    fn parse(version: u32, body: &[u8]) -> Result<Self, Damage> {
        if version == 1 { parse::<ManifestV1>(body).map(Into::into) } else { parse(body) }
    }

    fn encode(&self) -> Vec<u8> {
        let mut copy = if self.is_version_1 {
            wrap(Self::MAGIC, 1, &ManifestV1::from(self.clone()))
        } else {
            wrap(Self::MAGIC, Self::VERSION, self)
        };
        copy.resize(copy.len().next_multiple_of(BLOCK / 2), 0);
        copy.repeat(2)
    }
}

impl Manifest {
    /// That of a new database.
    pub fn empty(database: DatabaseId) -> Self {
        Self {
            is_version_1: false,
            database,
            log_dir: None,
            log: LogRecord::default(),
            next_file: 1,
            expired_through: Timestamp::default(),
            clock: ClockRecord::default(),
            early_expiry: None,
            checkpoint_of: None,
            last_writer: Vec::new(),
            version: VersionRecord::default(),
        }
    }

    /// Where the copies begin in a file of `len` bytes.
    pub fn copies(len: u64) -> [u64; 2] {
        [0, len / 2]
    }

    /// Where the log of the database in `dir` was last.
    pub fn log_path(&self, dir: &Path) -> PathBuf {
        dir.join(self.log_dir.as_ref().map_or(OsStr::new(LOG_DIR), |path| OsStr::from_bytes(path)))
    }

    /// Its record of the clock, or that of the database's progress if that is later.
    pub fn later_clock<'a>(&'a self, progress: Option<&'a Progress>) -> &'a ClockRecord {
        progress
            .map(|progress| &progress.clock)
            .filter(|clock| clock.time > self.clock.time)
            .unwrap_or(&self.clock)
    }

    /// Whether the parts agree with each other.
    pub fn is_sound(&self) -> bool {
        let VersionRecord { runs, blob_files, vnodes, .. } = &self.version;
        let run_ids: BTreeSet<u64> = runs.iter().map(|run| run.id).collect();
        let ids: BTreeSet<u64> = blob_files.iter().map(|file| file.id).chain(run_ids.clone()).collect();
        let fits = |bounds: &KeyRange, layer: &LayerRecord| {
            let is_inside = |range: &KeyRange| !range.is_empty() && bounds.covers(range);
            match layer {
                LayerRecord::Rows { run, part, .. } => run_ids.contains(run) && is_inside(&part.range),
                LayerRecord::RangeTombstones { ranges, .. } => ranges.iter().all(is_inside),
            }
        };
        ids.len() == runs.len() + blob_files.len()
            && ids.last().is_none_or(|&id| id < self.next_file)
            && runs.iter().all(|run| run.tail_offset < run.size)
            && blob_files.iter().all(|file| file.blob_bytes < file.size)
            && vnodes.first().is_none_or(|first| first.start.is_empty())
            && self.version.ranges().all(|(bounds, vnode)| {
                !bounds.is_empty() && vnode.layers.iter().all(|layer| fits(&bounds, layer))
            })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct VersionRecord {
    /// Every commit up to this one is in the runs, and no later one is.
    pub flushed: Seq,
    pub runs: Vec<RunRecord>,
    pub blob_files: Vec<BlobFileRecord>,
    pub vnodes: Vec<VnodeRecord>,
}

impl VersionRecord {
    /// Its runs and blob files, by number and kind.
    pub fn files(&self) -> BTreeMap<(u64, Numbered), NamedFile> {
        let runs = self.runs.iter().map(RunRecord::file);
        let files = runs.chain(self.blob_files.iter().map(BlobFileRecord::file));
        files.map(|file| ((file.header.file, file.kind), file)).collect()
    }

    /// Each vnode with its keys.
    pub fn ranges(&self) -> impl Iterator<Item = (KeyRange, &VnodeRecord)> {
        let ends = self.vnodes.iter().skip(1).map(|next| &*next.start).chain([KeyRange::END]);
        self.vnodes.iter().zip(ends).map(|(vnode, end)| (KeyRange::new(&vnode.start, end), vnode))
    }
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

/// What a manifest says of a run or a blob file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NamedFile {
    pub kind: Numbered,
    pub header: DataHeader,
    /// Where its envelopes end.
    pub end: u64,
    pub size: u64,
}

impl RunRecord {
    pub fn file(&self) -> NamedFile {
        let header = DataHeader { origin: self.origin, file: self.id };
        NamedFile { kind: Numbered::Run, header, end: self.tail_offset, size: self.size }
    }
}

impl BlobFileRecord {
    pub fn file(&self) -> NamedFile {
        let header = DataHeader { origin: self.origin, file: self.id };
        let end = header.end().saturating_add(self.blob_bytes);
        NamedFile { kind: Numbered::Blobs, header, end, size: self.size }
    }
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
    RangeTombstones { age: Seq, ranges: Vec<KeyRange> },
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
    pub dead_samples: Vec<u32>,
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
    /// Whether it can be part of a run of this weight, with these marks.
    pub fn fits(&self, logical_bytes: u64, samples: &[SampledKey]) -> bool {
        [self.span.start, self.span.end, logical_bytes].is_sorted()
            && self.dead_samples.iter().all(|&sample| (sample as usize) < samples.len())
    }

    pub fn add_expiry(&mut self, more: Expiry) {
        let Expiry { rows, first, last } = self.expiry.unwrap_or(Expiry { rows: 0, ..more });
        self.expiry =
            Some(Expiry { rows: rows + more.rows, first: first.min(more.first), last: last.max(more.last) });
    }
}
