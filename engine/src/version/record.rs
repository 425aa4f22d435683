//! A tree, to and from the manifest.

use super::{Content, Layer, Slice, Version, Vnode};
use crate::{
    base::{KeyRange, Result},
    format::{
        Damage, Locate,
        manifest::{LayerRecord, VersionRecord, VnodeRecord},
        names::MANIFEST,
    },
    io::Lane,
    run::{BlobFile, Run, Store},
};
use std::{collections::BTreeMap, sync::Arc};

impl Version {
    pub fn to_record(&self) -> VersionRecord {
        let runs: BTreeMap<u64, &Run> =
            self.slices().map(|slice| (slice.run.record.id, &*slice.run)).collect();
        let blob_files =
            runs.values().flat_map(|run| &run.blobs).map(|(file, _)| (file.record.id, file.record));
        let layer = |&Layer { age, ref content }: &Layer| match content {
            Content::Rows(Slice { run, part }) => {
                LayerRecord::Rows { age, run: run.record.id, part: part.clone() }
            }
            Content::RangeTombstones(deleted) => {
                LayerRecord::RangeTombstones { age, ranges: deleted.ranges().into() }
            }
        };
        let vnode = |vnode: &Vnode| VnodeRecord {
            start: vnode.range.start.clone(),
            stale: vnode.stale,
            written: vnode.written,
            layers: vnode.layers.iter().map(layer).collect(),
        };
        VersionRecord {
            flushed: self.flushed,
            blob_files: blob_files.collect::<BTreeMap<_, _>>().into_values().collect(),
            runs: runs.values().map(|run| run.record).collect(),
            vnodes: self.vnodes.iter().map(vnode).collect(),
        }
    }

    /// Reads the tail of every run.
    pub async fn load(
        record: &VersionRecord,
        store: &Arc<Store>,
        lane: &Lane,
        shards: usize,
    ) -> Result<Self> {
        let blob_files =
            record.blob_files.iter().map(|&file| (file.id, Arc::new(BlobFile::open(store, file))));
        let blob_files: BTreeMap<_, _> = blob_files.collect();
        let mut runs = BTreeMap::new();
        for &run in &record.runs {
            runs.insert(
                run.id,
                Arc::new(Run::open(store, lane, run, |id| blob_files.get(&id).cloned()).await?),
            );
        }
        let vnodes = vnodes(record, &runs).ok_or(Damage::MALFORMED).at(store.dir.join(MANIFEST).path(), 0)?;
        Ok(Self::new(record.flushed, vnodes, shards))
    }
}

fn vnodes(version: &VersionRecord, runs: &BTreeMap<u64, Arc<Run>>) -> Option<Vec<Vnode>> {
    let Some(first) = version.vnodes.first() else { return Some(vec![Vnode::new(KeyRange::all(), vec![])]) };
    let layer = |record: &LayerRecord| {
        Some(match record {
            LayerRecord::Rows { age, run, part } => {
                let run = runs.get(run)?;
                part.fits(run.logical_bytes, &run.samples).then_some(())?;
                Layer { age: *age, content: Content::Rows(Slice { run: run.clone(), part: part.clone() }) }
            }
            LayerRecord::RangeTombstones { age, ranges } => {
                Layer { age: *age, content: Content::RangeTombstones(ranges.iter().cloned().collect()) }
            }
        })
    };
    let vnode = |(range, record): (KeyRange, &VnodeRecord)| {
        let range = Some(range).filter(|range| !range.is_empty())?;
        let layers = record.layers.iter().map(layer).collect::<Option<_>>()?;
        let mut vnode = Vnode { stale: record.stale, written: record.written, ..Vnode::new(range, layers) };
        // The layers must stay as the manifest has them, or files that it names would go in the trash.
        let mut applied = vnode.clone();
        applied.apply_range_tombstones();
        vnode.range_deleted_bytes = applied
            .range_deleted_bytes
            .map(|covered| covered + vnode.logical_bytes() - applied.logical_bytes());
        Some(vnode)
    };
    version.ranges().map(vnode).collect::<Option<_>>().filter(|_| first.start.is_empty())
}
