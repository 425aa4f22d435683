//! Estimating how much of a vnode is dead, without reading it.
//!
//! A run's marks are keys sampled by weight. When a generation is flushed, each mark whose key it holds
//! is noted as dead, and stands for the rows around it. So a few huge values count as surely as many
//! small ones.

use super::{Content, Slice, Tree, Vnode};
use crate::{base::KeyRange, format::tail::Mark, io::Lane, memtable::Generation};

/// A slice with fewer tombstones than this is not worth a merge of its own.
const MANY_TOMBSTONES: u64 = 64;

impl Slice {
    pub fn dead_weight(&self) -> u64 {
        self.part.dead_marks.iter().map(|&mark| self.run.marks[mark as usize].stands_for).sum()
    }

    /// The positions of the marks in `range` that are not yet dead.
    pub(super) fn live_marks(&self, range: &KeyRange) -> impl Iterator<Item = u32> + use<'_> {
        self.run.marks_in(range).map(|mark| mark as u32).filter(|mark| !self.part.dead_marks.contains(mark))
    }

    fn marks_replaced_by(&self, generation: &Generation) -> Vec<u32> {
        let is_replaced = |mark: &u32| generation.holds(&self.run.marks[*mark as usize].key);
        self.live_marks(&self.part.range).filter(is_replaced).collect()
    }
}

impl Tree {
    /// The marks in `range` that are not yet dead, ascending.
    pub fn live_marks(&self, range: &KeyRange) -> Vec<&Mark> {
        let mut marks = Vec::new();
        for slice in self.vnodes[self.ring.overlapping(range)].iter().flat_map(Vnode::slices) {
            if let Some(range) = slice.part.range.intersection(range) {
                marks.extend(slice.live_marks(&range).map(|mark| &slice.run.marks[mark as usize]));
            }
        }
        marks.sort_by_key(|mark| &mark.key);
        marks
    }

    /// The vnodes, with the marks that `generation` replaces noted as dead.
    pub async fn shadowed_by(&self, generation: &Generation, lane: &Lane) -> Vec<Vnode> {
        let mut vnodes = self.vnodes.clone();
        for vnode in &mut vnodes {
            for layer in &mut vnode.layers {
                if let Content::Rows(slice) = &mut layer.content {
                    let replaced = slice.marks_replaced_by(generation);
                    slice.part.dead_marks.extend(replaced);
                }
            }
            lane.pause().await;
        }
        vnodes
    }
}

impl Vnode {
    /// An estimate of the weight that a full merge would drop.
    pub fn garbage(&self) -> u64 {
        let sampled = self.slices().map(Slice::dead_weight).sum::<u64>() + self.erased_weight.unwrap_or(0);
        // A small vnode has few marks. Half a row for each tombstone is the backstop.
        self.stale + sampled.max(self.tombstones() * self.row_weight().div_ceil(2))
    }

    fn row_weight(&self) -> u64 {
        (self.weight() / self.rows().max(1)).max(1)
    }

    /// A small part of the vnode in which most rows have been deleted, as at the head of a queue.
    /// Cut off and merged alone, it costs next to nothing. `slack` is the error in estimates of weight.
    pub(super) fn graveyard(&self, slack: u64) -> Option<KeyRange> {
        let dense =
            self.slices().filter(|slice| slice.part.tombstones >= MANY_TOMBSTONES.max(slice.part.rows / 2));
        let (range, tombstones) = dense
            .map(|slice| (slice.part.range.clone(), slice.part.tombstones))
            .reduce(|(a, in_a), (b, in_b)| {
                (KeyRange { start: a.start.min(b.start), end: a.end.max(b.end) }, in_a + in_b)
            })?;
        let weight: u64 =
            self.slices().filter_map(|slice| slice.within(&range)).map(|slice| slice.weight()).sum();
        (weight <= 4 * tombstones * self.row_weight() + slack && weight < self.weight() / 3).then_some(range)
    }
}
