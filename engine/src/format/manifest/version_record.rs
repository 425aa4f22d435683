//! What the manifest says of a version: its files, and its vnodes with their layers.

use crate::{
    base::{Key, KeyRange, Seq, Timestamp},
    format::{Origin, document::DataHeader, names::Numbered, tail::SampledKey},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct VersionRecord {
    /// Every commit up to this one is in the runs, and no later one is.
    pub flushed: Seq,
    /// By ascending number, as the blob files are.
    pub runs: Vec<RunRecord>,
    pub blob_files: Vec<BlobFileRecord>,
    /// In key order. A new database has none, which stands for one with no layers.
    pub vnodes: Vec<VnodeRecord>,
}

impl VersionRecord {
    /// Its runs and blob files, by number and kind.
    pub fn files(&self) -> BTreeMap<(u64, Numbered), NamedFile> {
        let runs = self.runs.iter().map(RunRecord::file);
        let files = runs.chain(self.blob_files.iter().map(BlobFileRecord::file));
        files.map(|file| ((file.header.file, file.kind), file)).collect()
    }

    /// The size of its runs and blob files.
    pub fn file_bytes(&self) -> u64 {
        let sizes = self.runs.iter().map(|run| run.size).chain(self.blob_files.iter().map(|file| file.size));
        sizes.fold(0, u64::saturating_add)
    }

    /// Each vnode with its keys.
    pub fn ranges(&self) -> impl Iterator<Item = (KeyRange, &VnodeRecord)> {
        let ends = self.vnodes.iter().skip(1).map(|next| &*next.start).chain([KeyRange::END]);
        self.vnodes.iter().zip(ends).map(|(vnode, end)| (KeyRange::new(&vnode.start, end), vnode))
    }

    /// Whether the parts agree with each other, and every file's number is below `next_file`.
    pub fn is_sound(&self, next_file: u64) -> bool {
        let run_ids: BTreeSet<u64> = self.runs.iter().map(|run| run.id).collect();
        let ids: BTreeSet<u64> = self.blob_files.iter().map(|file| file.id).chain(run_ids.clone()).collect();
        let fits = |bounds: &KeyRange, layer: &LayerRecord| {
            let is_inside = |range: &KeyRange| !range.is_empty() && bounds.covers(range);
            match layer {
                LayerRecord::Rows { run, part, .. } => run_ids.contains(run) && is_inside(&part.range),
                LayerRecord::RangeTombstones { ranges, .. } => ranges.iter().all(is_inside),
            }
        };
        ids.len() == self.runs.len() + self.blob_files.len()
            && ids.last().is_none_or(|&id| id < next_file)
            && self.runs.iter().all(|run| run.tail_offset < run.size)
            && self.blob_files.iter().all(|file| file.blob_bytes < file.size)
            && self.vnodes.first().is_none_or(|first| first.start.is_empty())
            && self.ranges().all(|(bounds, vnode)| {
                !bounds.is_empty() && vnode.layers.iter().all(|layer| fits(&bounds, layer))
            })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub id: u64,
    pub origin: Origin,
    pub tail_offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    envelopes: Envelopes,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Envelopes {
    EndAt(u64),
    TakeBytes(u64),
}

impl NamedFile {
    /// Where its envelopes are, given the bytes that it begins with.
    pub fn envelopes(&self, start_of_file: &[u8]) -> Range<u64> {
        let start = self.header.end_in(start_of_file);
        match self.envelopes {
            Envelopes::EndAt(end) => start..end.max(start),
            Envelopes::TakeBytes(bytes) => start..start.saturating_add(bytes),
        }
    }
}

impl RunRecord {
    pub fn file(&self) -> NamedFile {
        let header = DataHeader { origin: self.origin, file: self.id };
        NamedFile {
            kind: Numbered::Run,
            header,
            envelopes: Envelopes::EndAt(self.tail_offset),
            size: self.size,
        }
    }
}

impl BlobFileRecord {
    pub fn file(&self) -> NamedFile {
        let header = DataHeader { origin: self.origin, file: self.id };
        NamedFile {
            kind: Numbered::Blobs,
            header,
            envelopes: Envelopes::TakeBytes(self.blob_bytes),
            size: self.size,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct VnodeRecord {
    pub start: Key,
    pub stale: u64,
    pub written: u64,
    /// Oldest first.
    pub layers: Vec<LayerRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LayerRecord {
    Rows { last_commit: Seq, run: u64, part: Part },
    RangeTombstones { last_commit: Seq, ranges: Vec<KeyRange> },
}

/// Some consecutive rows of a run. The range is exact; the figures are estimates once a part is cut.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub range: KeyRange,
    /// The run's logical bytes before the first row, and up to the last.
    pub span: Range<u64>,
    pub rows: u64,
    pub tombstones: u64,
    /// The run's sampled keys in the range whose rows newer layers hide, by position.
    pub dead_samples: Vec<u32>,
    pub expiry: Option<Expiry>,
}

/// How many rows expire, and between which times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Expiry {
    pub rows: u64,
    pub first: Timestamp,
    pub last: Timestamp,
}

impl Part {
    /// Whether it can be part of a run with so many logical bytes, and these sampled keys.
    pub fn fits(&self, logical_bytes: u64, samples: &[SampledKey]) -> bool {
        [self.span.start, self.span.end, logical_bytes].is_sorted()
            && self.dead_samples.iter().all(|&sample| (sample as usize) < samples.len())
    }

    pub fn add_expiry(&mut self, more: Expiry) {
        let expiry = self.expiry.get_or_insert(Expiry { rows: 0, ..more });
        expiry.rows += more.rows;
        expiry.first = expiry.first.min(more.first);
        expiry.last = expiry.last.max(more.last);
    }
}
