use super::{Content, Flushed, Horizon, Layer, RangeSet, Slice, Vnode, reshape};
use crate::{
    base::{Direction, KeyRange, Seq, Timestamp},
    format::tail::SampledKey,
    io::Lane,
    memory::{Charge, MemoryAccount},
    memtable::{Generation, RangeTombstones},
    ring::{Ring, VnodeLoad, balance},
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// All flushed commits. A version never changes: a flush or a compaction makes another, which shares the
/// layers of every vnode that it leaves alone.
pub(crate) struct Version {
    /// The last commit in it.
    pub flushed: Seq,
    pub ring: Arc<Ring>,
    /// In the ring's order.
    pub vnodes: Vec<Vnode>,
    /// Only in a version [for snapshots](Self::for_snapshots): the range tombstones of its last generation
    /// that they may see.
    snapshot_tombstones: Option<(Arc<RangeTombstones>, Charge)>,
}

impl Version {
    pub fn new(flushed: Seq, vnodes: Vec<Vnode>, shards: usize) -> Self {
        debug_assert!(vnodes.windows(2).all(|pair| pair[0].range.end == pair[1].range.start));
        let load = |vnode: &Vnode| VnodeLoad { stored: vnode.logical_bytes(), written: vnode.written };
        let loads: Vec<VnodeLoad> = vnodes.iter().map(load).collect();
        let starts = vnodes.iter().map(|vnode| vnode.range.start.clone()).collect();
        let ring = Arc::new(Ring::new(starts, balance(&loads, shards)));
        Self { flushed, ring, vnodes, snapshot_tombstones: None }
    }

    /// A version of only these layers.
    pub fn of_layers(layers: Vec<Layer>) -> Self {
        Self::new(Seq::default(), vec![Vnode::new(KeyRange::all(), layers)], 1)
    }

    /// What the snapshots inside `generation`, up to commit `newest`, read once it is flushed on top of this version.
    /// Each sees other range tombstones, so these stay in an index, and all the snapshots share one version.
    /// It must never go in the manifest.
    pub fn for_snapshots(
        &self,
        generation: &Generation,
        last: Seq,
        flushed: &[Flushed],
        newest: Seq,
        memory: &Arc<MemoryAccount>,
    ) -> Self {
        debug_assert!(self.flushed < last);
        let vnodes = self.add_generation(self.vnodes.clone(), last, &RangeSet::default(), flushed);
        let tombstones = generation.range_tombstones().for_readers_up_to(newest);
        let snapshot_tombstones =
            tombstones.map(|tombstones| (tombstones.clone(), tombstones.charge(memory)));
        Self { flushed: last, ring: self.ring.clone(), vnodes, snapshot_tombstones }
    }

    /// The range tombstones that lie under the layers whose last commit is `flushed`, and over all the others.
    #[inline]
    pub(super) fn snapshot_tombstones(&self) -> Option<&RangeTombstones> {
        self.snapshot_tombstones.as_ref().map(|(tombstones, _)| &**tombstones)
    }

    #[inline]
    pub fn vnode_of(&self, key: &[u8]) -> usize {
        self.ring.locate(key, Direction::Forward)
    }

    pub fn logical_bytes(&self) -> u64 {
        self.vnodes.iter().map(Vnode::logical_bytes).sum()
    }

    /// The size of the files that it uses.
    pub fn file_bytes(&self) -> u64 {
        // Runs and blob files are numbered from one series.
        let mut sizes = BTreeMap::new();
        for Slice { run, .. } in self.slices() {
            if sizes.insert(run.record.id, run.record.size).is_none() {
                sizes.extend(run.blobs.iter().map(|(file, _)| (file.record.id, file.record.size)));
            }
        }
        sizes.values().sum()
    }

    /// The most layers in any vnode.
    pub fn depth(&self) -> usize {
        self.vnodes.iter().map(|vnode| vnode.layers.len()).max().unwrap_or(0)
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.vnodes.iter().flat_map(Vnode::slices)
    }

    /// The sampled keys in `range` that are not yet dead, ascending.
    pub fn live_samples(&self, range: &KeyRange) -> Vec<&SampledKey> {
        let mut samples = Vec::new();
        for slice in self.vnodes[self.ring.overlapping(range)].iter().flat_map(Vnode::slices) {
            if let Some(range) = slice.part.range.intersection(range) {
                samples.extend(slice.live_samples(&range).map(|position| slice.sample(position)));
            }
        }
        samples.sort_by_key(|sample| &sample.key);
        samples
    }

    /// How long it is until more will be found to have expired.
    pub fn next_expiry(&self, horizon: &Horizon) -> Option<Duration> {
        self.slices().filter_map(|slice| slice.next_expiry(horizon)).min()
    }

    /// Whether any row's deadline may be after `since` and no later than `now`.
    pub fn has_deadline_between(&self, since: Timestamp, now: Timestamp) -> bool {
        self.slices()
            .filter_map(|slice| slice.part.expiry)
            .any(|expiry| since < expiry.last && expiry.first <= now)
    }

    /// The vnodes, with the sampled keys that `generation` puts or deletes noted as dead.
    pub async fn shadowed_by(&self, generation: &Generation, lane: &Lane) -> Vec<Vnode> {
        let mut vnodes = self.vnodes.clone();
        for position in generation.vnodes_written(&self.ring) {
            let vnode = &mut vnodes[position];
            vnode.layers.note_dead_samples(vnode.layers.len(), |key| generation.holds(key));
            lane.yield_now().await;
        }
        vnodes
    }

    /// Estimates, without I/O, the logical bytes here that the writes in `generation` make dead.
    pub async fn bytes_freed_by(&self, generation: &Generation, lane: &Lane) -> u64 {
        let mut vnodes = self.shadowed_by(generation, lane).await;
        let deleted = generation.range_tombstones().deleted(Seq::MAX).collect();
        self.add_range_tombstones(&mut vnodes, self.flushed, &deleted);
        let live_bytes = |mut vnode: Vnode| {
            vnode.apply_range_tombstones();
            vnode.logical_bytes().saturating_sub(vnode.garbage())
        };
        let changed = self.vnodes.iter().zip(vnodes).filter(|(old, new)| !old.layers.is_same(&new.layers));
        changed.map(|(old, new)| live_bytes(old.clone()).saturating_sub(live_bytes(new))).sum()
    }

    /// Puts range tombstones on top of `vnodes`, which are this version's.
    pub fn add_range_tombstones(&self, vnodes: &mut [Vnode], last_commit: Seq, deleted: &RangeSet) {
        let Some(bounds) = deleted.bounds() else { return };
        for vnode in &mut vnodes[self.ring.overlapping(&bounds)] {
            if let Some(deleted) = deleted.within(&vnode.range) {
                vnode.layers.push(Layer { last_commit, content: Content::RangeTombstones(deleted) });
                vnode.range_deleted_bytes = None;
            }
        }
    }

    /// Puts the generation that ends at `last_commit` on top of `vnodes`, which are this version's.
    pub fn add_generation(
        &self,
        mut vnodes: Vec<Vnode>,
        last_commit: Seq,
        deleted: &RangeSet,
        flushed: &[Flushed],
    ) -> Vec<Vnode> {
        for vnode in &mut vnodes {
            vnode.written /= 2;
        }
        // Its range tombstones go under its rows, since the flush has left out the rows that they cover.
        self.add_range_tombstones(&mut vnodes, last_commit, deleted);
        for Flushed { slice: whole, stale } in flushed {
            for vnode in &mut vnodes[self.ring.overlapping(&whole.part.range)] {
                let Some(slice) = whole.within(&vnode.range) else { continue };
                let share = slice.logical_bytes().max(1) as f64 / whole.logical_bytes() as f64;
                vnode.stale += (*stale as f64 * share).ceil() as u64;
                vnode.written += slice.logical_bytes();
                vnode.layers.push(Layer { last_commit, content: Content::Rows(slice) });
            }
        }
        vnodes
    }

    /// How far apart a new run's sampled keys must be for its slices to be split well.
    pub fn sample_spacing(&self, incoming: u64, shards: usize, smallest: usize) -> u64 {
        reshape::sample_spacing(self.logical_bytes() + incoming, shards, smallest)
    }

    /// Applies range tombstones, and splits and joins vnodes, but leaves those that are being compacted.
    pub fn reshape(
        vnodes: Vec<Vnode>,
        compacting: &[KeyRange],
        shards: usize,
        smallest: usize,
    ) -> Vec<Vnode> {
        reshape::reshape(vnodes, compacting, shards, smallest)
    }
}
