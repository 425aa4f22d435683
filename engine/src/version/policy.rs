//! Which layers to merge, and when.

use super::{CompactionPlan, Horizon, LEAST_WASTE, Layer, Slice, Tolerance, Version, Vnode, usage::Usage};
use crate::{
    base::{KeyRange, Seq},
    io::Time,
};
use std::sync::atomic::Ordering::Relaxed;

/// A layer is merged once the layers above it hold this many times its rows. So each merge multiplies
/// a row's company by about seven, and rewrites grow with the logarithm of the data.
const GROWTH: u64 = 6;
const FEWEST_LAYERS: usize = 6;
/// Beyond each multiple of this many layers, less growth will do.
const DEEP: usize = 8;
/// A vnode with more layers than this always has a merge due, whatever their sizes. Closing and the pace of
/// writers wait for that.
pub(crate) const MOST_LAYERS: usize = 16;
/// A merge opens this many layers at most, which bounds its memory.
const MOST_INPUTS: usize = 32;
/// The stranded bytes allowed for each byte in use.
const STRANDING: f64 = 1.0 / 3.0;
/// Compaction leaves no dead value in any file. This is less than one byte's worth, and more than rounding makes.
const STRANDING_WHEN_COMPACT: f64 = 1e-12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Eagerness {
    /// Writers want the disk and the CPU.
    Busy,
    /// Nothing is being written.
    Idle,
    /// The merges that free the most come first, and few files are emptied at a time.
    ShortOfSpace,
    /// Drop all dead data from vnodes that have a run with an id below this.
    Compact(u64),
}

/// What a plan must keep clear of.
#[derive(Default)]
pub(crate) struct Obstacles {
    /// Vnodes that are being merged.
    pub merging: Vec<KeyRange>,
    pub unreadable: Vec<Unreadable>,
}

/// Layers that could not be read: those in a range, up to an age. Merges go on above them.
pub(crate) struct Unreadable {
    pub range: KeyRange,
    pub age: Seq,
    /// When to try them again, unless they are damaged.
    pub retry_at: Option<Time>,
}

impl Version {
    /// The most urgent merge.
    pub fn plan_compaction(
        &self,
        obstacles: &Obstacles,
        eagerness: Eagerness,
        horizon: Horizon,
    ) -> Option<CompactionPlan> {
        let usage = match eagerness {
            Eagerness::Compact(_) => Usage::of(self, STRANDING_WHEN_COMPACT, usize::MAX),
            Eagerness::ShortOfSpace => Usage::of(self, STRANDING, 1),
            _ => Usage::of(self, STRANDING, usize::MAX),
        };
        let tolerance = if eagerness == Eagerness::Busy { Tolerance::UnderLoad } else { Tolerance::AtRest };
        let free = self
            .vnodes
            .iter()
            .filter(|vnode| !vnode.layers.is_empty() && !obstacles.merging.contains(&vnode.range));
        let due = free.filter_map(|vnode| {
            let unreadable = obstacles.unreadable.iter().filter(|layers| layers.range.overlaps(&vnode.range));
            let age = unreadable.map(|layers| layers.age).max();
            let floor = vnode.layers.partition_point(|layer| Some(layer.age) <= age);
            let reasons = match eagerness {
                Eagerness::Compact(before) => [vnode.first_to_compact(&usage, before, &horizon), None, None],
                _ => [
                    vnode.has_too_much_garbage(tolerance, vnode.expired_bytes(&horizon)).then_some(0),
                    vnode.first_stranding(&usage),
                    vnode.first_in_readers_way(eagerness),
                ],
            };
            let expand = vnode.first_to_expand().filter(|_| floor == 0);
            let firsts = reasons
                .into_iter()
                .chain([vnode.first_outgrown(floor), vnode.first_too_deep(), expand])
                .flatten();
            Some((vnode, firsts.filter(|&first| first >= floor).min()?, expand.is_some()))
        });
        let (vnode, first, expands_range_tombstones) = due.max_by_key(|(vnode, ..)| {
            let (stored, stranded) = usage.of_vnode(vnode);
            let depth = if eagerness == Eagerness::ShortOfSpace { 0 } else { vnode.layers.len() };
            (
                depth,
                vnode.garbage() * 100 / vnode.logical_bytes().max(1)
                    + (100.0 * stranded / stored.max(1.0)) as u64,
            )
        })?;
        let inputs = first..vnode.layers.len().min(first + MOST_INPUTS);
        Some(CompactionPlan {
            vnode: vnode.clone(),
            inputs,
            expands_range_tombstones,
            sparse_blob_files: usage.sparse_blob_files,
            horizon,
        })
    }

    /// Whether [`Eagerness::Compact`] has done its work.
    pub fn is_compact(&self, before: u64, horizon: &Horizon) -> bool {
        let usage = Usage::of(self, STRANDING_WHEN_COMPACT, usize::MAX);
        self.vnodes.iter().all(|vnode| vnode.first_to_compact(&usage, before, horizon).is_none())
    }

    /// The disk space that the largest merge could need.
    pub fn largest_compaction(&self) -> u64 {
        let usage = Usage::of(self, STRANDING, usize::MAX);
        self.vnodes.iter().map(|vnode| usage.of_vnode(vnode).0 as u64).max().unwrap_or(0)
    }
}

impl Vnode {
    fn is_clean(&self) -> bool {
        self.layers.len() == 1 && self.garbage() == 0
    }

    fn first_to_compact(&self, usage: &Usage, before: u64, horizon: &Horizon) -> Option<usize> {
        let may_keep_dead_bytes = |slice: &Slice| {
            !slice.is_whole_run() || slice.may_have_expired(horizon) || usage.keeps_dead_values(slice)
        };
        let is_dirty = !self.is_clean() || self.slices().any(may_keep_dead_bytes);
        (is_dirty && self.slices().any(|slice| slice.run.record.id < before)).then_some(0)
    }

    /// The oldest layer to merge for the sake of reads, once they have wasted what the merge costs.
    fn first_in_readers_way(&self, eagerness: Eagerness) -> Option<usize> {
        let wasted = self.wasted.load(Relaxed).checked_sub(LEAST_WASTE).filter(|_| !self.is_clean())?;
        let (all, upper) = (self.rows(), self.rows() - self.slices().next()?.part.rows);
        // Rewriting a vnode for a few new rows would soon have to be done again, so it is put off.
        // With many new rows it is lasting, and idle time is cheap.
        let cost_of_all = match eagerness {
            _ if upper.max(self.tombstones()) < all / 8 => 8 * all,
            Eagerness::Busy => all,
            _ => all / 32,
        };
        if wasted >= cost_of_all {
            Some(0)
        } else {
            (self.slices().count() > 2 && upper < all / 8 && wasted >= upper).then_some(1)
        }
    }

    /// The oldest layer that strands too much, if the vnode as a whole does.
    fn first_stranding(&self, usage: &Usage) -> Option<usize> {
        let excess = |layer: &Layer| {
            let (stored, stranded) = layer.slice().map(|slice| usage.of_slice(slice)).unwrap_or_default();
            stranded - stored * STRANDING
        };
        let total: f64 = self.layers.iter().map(excess).sum();
        self.layers.iter().position(|layer| total > 0.0 && excess(layer) > 0.0)
    }

    /// Layers that shrink steadily never outgrow one another, so the top ones are merged, which costs least.
    fn first_too_deep(&self) -> Option<usize> {
        (self.layers.len() > MOST_LAYERS).then(|| self.layers.len() - FEWEST_LAYERS)
    }

    /// The oldest layer from `floor` up that those above it have outgrown.
    /// A layer of range deletes goes with the slice above it.
    fn first_outgrown(&self, floor: usize) -> Option<usize> {
        let growth = GROWTH.checked_shr((self.layers.len() / DEEP).saturating_sub(1) as u32).unwrap_or(0);
        (floor..(self.layers.len() + 1).saturating_sub(FEWEST_LAYERS)).find(|&at| {
            let mut rows = self.layers[at..].iter().filter_map(Layer::slice).map(|slice| slice.part.rows);
            let own = rows.next().unwrap_or(0);
            // A tenth off, so that chance does not decide between equal flushes.
            10 * rows.sum::<u64>() >= 9 * growth * own
        })
    }
}
