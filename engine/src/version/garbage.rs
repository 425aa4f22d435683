//! Estimating how much of a vnode is dead, without reading it.
//!
//! A run's marks are keys sampled by weight. When a generation is flushed, each mark whose key it holds
//! is noted as dead, and stands for the rows around it. So a few huge values count as surely as many
//! small ones.

use super::{Content, Layer, Slice, Version, Vnode};
use crate::{base::KeyRange, format::tail::SampledKey, io::Lane, memtable::Generation};

/// A slice with fewer tombstones than this is not worth a merge of its own.
const MANY_TOMBSTONES: u64 = 64;

/// Each range delete takes room in the manifest. A vnode keeps this many, and one more for each so much
/// weight, so that a range delete's share of the merge that clears them is the same at any size.
const FEWEST_RANGE_TOMBSTONES: u64 = 128;
const BYTES_PER_RANGE_TOMBSTONE: u64 = 64 << 10;

/// How much garbage a vnode may keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tolerance {
    /// A third of its bytes.
    UnderLoad,
    /// A sixth.
    AtRest,
}

impl Slice {
    pub fn dead_bytes(&self) -> u64 {
        self.part.dead_samples.iter().map(|&sample| self.run.samples[sample as usize].stands_for).sum()
    }

    /// The positions of the marks in `range` that are not yet dead.
    pub(super) fn live_samples(&self, range: &KeyRange) -> impl Iterator<Item = u32> + use<'_> {
        self.run
            .samples_in(range)
            .map(|sample| sample as u32)
            .filter(|sample| !self.part.dead_samples.contains(sample))
    }

    fn samples_replaced_by(&self, generation: &Generation) -> Vec<u32> {
        let is_replaced = |sample: &u32| generation.holds(&self.run.samples[*sample as usize].key);
        self.live_samples(&self.part.range).filter(is_replaced).collect()
    }
}

impl Version {
    /// The marks in `range` that are not yet dead, ascending.
    pub fn live_samples(&self, range: &KeyRange) -> Vec<&SampledKey> {
        let mut samples = Vec::new();
        for slice in self.vnodes[self.ring.overlapping(range)].iter().flat_map(Vnode::slices) {
            if let Some(range) = slice.part.range.intersection(range) {
                samples.extend(slice.live_samples(&range).map(|sample| &slice.run.samples[sample as usize]));
            }
        }
        samples.sort_by_key(|sample| &sample.key);
        samples
    }

    /// The vnodes, with the marks that `generation` replaces noted as dead.
    pub async fn shadowed_by(&self, generation: &Generation, lane: &Lane) -> Vec<Vnode> {
        let mut vnodes = self.vnodes.clone();
        for vnode in &mut vnodes {
            for layer in &mut vnode.layers {
                if let Content::Rows(slice) = &mut layer.content {
                    let replaced = slice.samples_replaced_by(generation);
                    slice.part.dead_samples.extend(replaced);
                }
            }
            lane.yield_now().await;
        }
        vnodes
    }
}

impl Vnode {
    /// An estimate of the weight that a full merge would drop.
    pub fn garbage(&self) -> u64 {
        let sampled =
            self.slices().map(Slice::dead_bytes).sum::<u64>() + self.range_deleted_bytes.unwrap_or(0);
        // A small vnode has few marks. Half a row for each tombstone is the backstop.
        self.stale + sampled.max(self.tombstones() * self.mean_row_bytes().div_ceil(2))
    }

    /// Whether a full compaction is due for the space that it would free, `expired` bytes included.
    pub fn has_too_much_garbage(&self, tolerance: Tolerance, expired: u64) -> bool {
        let range_tombstones: usize =
            self.layers.iter().filter_map(Layer::deleted).map(|deleted| deleted.ranges().len()).sum();
        let tolerated = match tolerance {
            Tolerance::UnderLoad => self.logical_bytes() / 3,
            Tolerance::AtRest => self.logical_bytes() / 6,
        };
        let most_range_tombstones =
            FEWEST_RANGE_TOMBSTONES + self.logical_bytes() / BYTES_PER_RANGE_TOMBSTONE;
        self.garbage() + expired > tolerated || range_tombstones as u64 > most_range_tombstones
    }

    fn mean_row_bytes(&self) -> u64 {
        (self.logical_bytes() / self.rows().max(1)).max(1)
    }

    /// A small part of the vnode in which most rows have been deleted, as at the head of a queue.
    /// Cut off and merged alone, it costs next to nothing. `slack` is the error in estimates of weight.
    pub(super) fn dense_tombstones(&self, slack: u64) -> Option<KeyRange> {
        let dense =
            self.slices().filter(|slice| slice.part.tombstones >= MANY_TOMBSTONES.max(slice.part.rows / 2));
        let (range, tombstones) = dense
            .map(|slice| (slice.part.range.clone(), slice.part.tombstones))
            .reduce(|(a, in_a), (b, in_b)| {
                (KeyRange { start: a.start.min(b.start), end: a.end.max(b.end) }, in_a + in_b)
            })?;
        let logical_bytes: u64 =
            self.slices().filter_map(|slice| slice.within(&range)).map(|slice| slice.logical_bytes()).sum();
        (logical_bytes <= 4 * tombstones * self.mean_row_bytes() + slack
            && logical_bytes < self.logical_bytes() / 3)
            .then_some(range)
    }
}
