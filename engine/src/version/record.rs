//! A version, to and from the manifest.

use super::{Content, Layer, Slice, Version, Vnode};
use crate::{
    base::{KeyRange, Result},
    format::{
        Damage, Locate,
        manifest::{
            BlobFileRecord, FileChanges, LayerChange, LayerRecord, Part, RunRecord, VersionChange,
            VersionRecord, VnodeChange, VnodeRecord,
        },
        names::MANIFEST,
    },
    io::Lane,
    run::{BlobFile, Run, Store},
};
use std::{collections::BTreeMap, sync::Arc};

impl Version {
    pub fn to_record(&self) -> VersionRecord {
        let files = Files::of(self.slices());
        VersionRecord {
            flushed: self.flushed,
            runs: files.runs.into_values().collect(),
            blob_files: files.blob_files.into_values().collect(),
            vnodes: self.vnodes.iter().map(vnode_record).collect(),
        }
    }

    /// What takes the record of `before` to this version's. It allocates only for what differs.
    pub fn changes_since(&self, before: &Version) -> VersionChange {
        let halvings = halvings(before, self);
        let mut change = VersionChange { flushed: self.flushed, halvings, ..VersionChange::default() };
        let mut slices = ChangedSlices::default();
        let mut earlier = before.vnodes.iter().enumerate().peekable();
        for vnode in &self.vnodes {
            while let Some((position, joined)) =
                earlier.next_if(|(_, old)| old.range.start < vnode.range.start)
            {
                change.removed_vnodes.push(position);
                slices.removed.extend(joined.slices());
            }
            let Some((position, old)) = earlier.next_if(|(_, old)| old.range.start == vnode.range.start)
            else {
                change.added_vnodes.push(vnode_record(vnode));
                slices.added.extend(vnode.slices());
                continue;
            };
            let layers = if old.layers.is_same(&vnode.layers) {
                Vec::new()
            } else {
                layer_changes(&old.layers, &vnode.layers, &mut slices)
            };
            let (stale, written) = (vnode.stale, vnode.written);
            if !layers.is_empty() || (stale, written) != (old.stale, old.written.unbounded_shr(halvings)) {
                change.changed_vnodes.push(VnodeChange { position, stale, written, layers });
            }
        }
        for (position, joined) in earlier {
            change.removed_vnodes.push(position);
            slices.removed.extend(joined.slices());
        }

        // Slices share files, and a file goes only with its last. An edit may add a file that is there already,
        // so one that removes none need not look at the other vnodes.
        let added = Files::of(slices.added.iter().copied()).unused_by(slices.removed.iter().copied());
        let removed = Files::of(slices.removed).unused_by(slices.added).unused_by(self.slices());
        change.runs = file_changes(added.runs, removed.runs);
        change.blob_files = file_changes(added.blob_files, removed.blob_files);
        change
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
            LayerRecord::Rows { last_commit, run, part } => {
                let run = runs.get(run)?;
                part.fits(run.logical_bytes, &run.samples).then_some(())?;
                Layer {
                    last_commit: *last_commit,
                    content: Content::Rows(Slice { run: run.clone(), part: part.clone() }),
                }
            }
            LayerRecord::RangeTombstones { last_commit, ranges } => Layer {
                last_commit: *last_commit,
                content: Content::RangeTombstones(ranges.iter().cloned().collect()),
            },
        })
    };
    let vnode = |(range, record): (KeyRange, &VnodeRecord)| {
        let range = Some(range).filter(|range| !range.is_empty())?;
        let layers = record.layers.iter().map(layer).collect::<Option<_>>()?;
        let mut vnode = Vnode { stale: record.stale, written: record.written, ..Vnode::new(range, layers) };
        // The layers must stay as the manifest has them, or files that it names would be released.
        let mut applied = vnode.clone();
        applied.apply_range_tombstones();
        vnode.range_deleted_bytes = applied
            .range_deleted_bytes
            .map(|covered| covered + vnode.logical_bytes() - applied.logical_bytes());
        Some(vnode)
    };
    version.ranges().map(vnode).collect::<Option<_>>().filter(|_| first.start.is_empty())
}

/// How many flushes lie between two versions, going by the vnodes that they missed. A wrong guess only
/// makes the change longer.
fn halvings(before: &Version, after: &Version) -> u32 {
    let mut most = 0;
    for (old, new) in after.vnodes.iter().map(|new| (&before.vnodes[before.vnode_of(&new.range.start)], new))
    {
        if old.range == new.range && old.layers.len() == new.layers.len() {
            most = most.max(new.written.leading_zeros().saturating_sub(old.written.leading_zeros()));
        }
    }
    most
}

fn vnode_record(vnode: &Vnode) -> VnodeRecord {
    VnodeRecord {
        start: vnode.range.start.clone(),
        stale: vnode.stale,
        written: vnode.written,
        layers: vnode.layers.iter().map(layer_record).collect(),
    }
}

fn layer_record(layer: &Layer) -> LayerRecord {
    let last_commit = layer.last_commit;
    match &layer.content {
        Content::Rows(Slice { run, part }) => {
            LayerRecord::Rows { last_commit, run: run.record.id, part: part.clone() }
        }
        Content::RangeTombstones(deleted) => {
            LayerRecord::RangeTombstones { last_commit, ranges: deleted.ranges().into() }
        }
    }
}

/// The files that some slices use, by number.
#[derive(Default)]
struct Files {
    runs: BTreeMap<u64, RunRecord>,
    blob_files: BTreeMap<u64, BlobFileRecord>,
}

impl Files {
    fn of<'a>(slices: impl IntoIterator<Item = &'a Slice>) -> Self {
        let mut files = Self::default();
        for Slice { run, .. } in slices {
            if files.runs.insert(run.record.id, run.record).is_none() {
                files.blob_files.extend(run.blobs.iter().map(|(file, _)| (file.record.id, file.record)));
            }
        }
        files
    }

    fn unused_by<'a>(mut self, slices: impl IntoIterator<Item = &'a Slice>) -> Self {
        for Slice { run, .. } in slices {
            if self.runs.is_empty() && self.blob_files.is_empty() {
                break;
            }
            self.runs.remove(&run.record.id);
            for (file, _) in &run.blobs {
                self.blob_files.remove(&file.record.id);
            }
        }
        self
    }
}

fn file_changes<R>(added: BTreeMap<u64, R>, removed: BTreeMap<u64, R>) -> FileChanges<R> {
    FileChanges { added: added.into_values().collect(), removed: removed.into_keys().collect() }
}

/// The slices that are in only one of two versions.
#[derive(Default)]
struct ChangedSlices<'a> {
    added: Vec<&'a Slice>,
    removed: Vec<&'a Slice>,
}

/// The steps from one stack of layers to another. There are none if the two are the same.
fn layer_changes<'a>(
    mut old: &'a [Layer],
    new: &'a [Layer],
    slices: &mut ChangedSlices<'a>,
) -> Vec<LayerChange> {
    let mut steps = Steps::default();
    for layer in new {
        let found = old.iter().enumerate().find_map(|(at, old)| Some((at, newly_dead_samples(old, layer)?)));
        let Some((skipped, newly_dead)) = found else {
            steps.push(LayerChange::Add(layer_record(layer)));
            slices.added.extend(layer.slice());
            continue;
        };
        steps.remove(&old[..skipped], slices);
        old = &old[skipped + 1..];
        if newly_dead.is_empty() {
            steps.kept += 1;
        } else {
            steps.push(LayerChange::AddDeadSamples(newly_dead.into()));
        }
    }
    steps.remove(old, slices);
    steps.changes
}

#[derive(Default)]
struct Steps {
    changes: Vec<LayerChange>,
    /// How many layers have been kept since the last change. Those at the end need no step.
    kept: usize,
}

impl Steps {
    fn push(&mut self, change: LayerChange) {
        if self.kept > 0 {
            self.changes.push(LayerChange::Keep(std::mem::take(&mut self.kept)));
        }
        self.changes.push(change);
    }

    fn remove<'a>(&mut self, layers: &'a [Layer], slices: &mut ChangedSlices<'a>) {
        if !layers.is_empty() {
            self.push(LayerChange::Remove(layers.len()));
            slices.removed.extend(layers.iter().filter_map(Layer::slice));
        }
    }
}

/// The dead samples that `new` has after those of `old`, if the layers differ in nothing else.
fn newly_dead_samples<'a>(old: &Layer, new: &'a Layer) -> Option<&'a [u32]> {
    if old.last_commit != new.last_commit {
        return None;
    }
    match (&old.content, &new.content) {
        (Content::Rows(old), Content::Rows(new)) if old.run.record.id == new.run.record.id => {
            let Part { range, span, rows, tombstones, dead_samples, expiry } = &old.part;
            let new = &new.part;
            let is_same = (range, span, rows, tombstones, expiry)
                == (&new.range, &new.span, &new.rows, &new.tombstones, &new.expiry);
            new.dead_samples.strip_prefix(&dead_samples[..]).filter(|_| is_same)
        }
        (Content::RangeTombstones(old), Content::RangeTombstones(new)) => {
            // Versions share long lists, which need not be compared.
            let is_same = std::ptr::eq(old.ranges(), new.ranges()) || old.ranges() == new.ranges();
            is_same.then_some(&[])
        }
        _ => None,
    }
}

#[cfg(all(test, feature = "sim"))]
mod tests;
