//! Which layers to compact, and why.

use crate::{
    base::{KeyRange, Seq},
    version::{
        CompactionPlan, Horizon, LEAST_WASTE, Layer, Slice, Stranding, Tolerance, Usage, Version, Vnode,
    },
};
use std::sync::atomic::Ordering::Relaxed;

/// A layer is compacted once the layers above it hold this many times its rows. So each compaction multiplies
/// the rows around a row by about seven, and rewrites grow with the logarithm of the data.
const GROWTH: u64 = 6;
/// A tenth less will do, so that chance does not decide between equal flushes.
const GROWTH_LEEWAY: f64 = 0.9;
const FEWEST_LAYERS: usize = 6;
/// Beyond each multiple of this many layers, half the growth will do.
const DEEP: usize = 8;
/// A vnode with more layers than this always has a compaction due, whatever their sizes.
pub(super) const MOST_LAYERS: usize = 16;
/// A compaction opens this many layers at most, which bounds its memory.
const MOST_INPUTS: usize = 32;
/// Rows above the bottom layer are few if they are less than this fraction of all. Rewriting a vnode for them would
/// soon have to be done again, so readers must first waste as many times its cost.
const FEW_NEW_ROWS_DIVISOR: u64 = 8;
/// With time to spare, readers need waste only this fraction of a compaction's cost.
const AT_REST_DIVISOR: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    /// Writers want the disk and the CPU.
    UnderLoad,
    AtRest,
    /// The compactions that free the most come first, and few files are emptied at a time.
    ShortOfSpace,
    /// Drop all dead data from the vnodes that have a run with an id below `before`.
    Everything {
        before: u64,
    },
}

/// Why a vnode may be due for a compaction. A new reason is a variant, a place in [`ALL`](Self::ALL), and an arm
/// of [`Picker::first_input`]. One that time alone brings about needs a timer in `background::scheduling` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// `compact` was called.
    Requested,
    /// Too much of it is replaced, deleted or expired.
    Garbage,
    /// It keeps files alive that are largely unused.
    Stranding,
    /// Reads have spent as much on extra layers and tombstones as the compaction would cost.
    ReadCost,
    /// It has many small range tombstones, which are cheaper as point tombstones.
    SmallRangeTombstones,
    /// The layers above one have outgrown it.
    Growth,
    Depth,
}

impl Reason {
    const ALL: [Self; 7] = [
        Self::Requested,
        Self::Garbage,
        Self::Stranding,
        Self::ReadCost,
        Self::SmallRangeTombstones,
        Self::Growth,
        Self::Depth,
    ];
}

/// Layers that could not be read: those in a range, up to a last commit. Compactions go on above them.
pub(super) struct Unreadable {
    pub range: KeyRange,
    pub last_commit: Seq,
}

pub(super) struct Picker<'a> {
    version: &'a Version,
    horizon: &'a Horizon,
    policy: Policy,
    usage: Usage,
}

/// A vnode's due compaction, which takes its layers from `first` up.
pub(super) struct Due {
    pub reason: Reason,
    pub first: usize,
    expands_range_tombstones: bool,
}

impl<'a> Picker<'a> {
    pub fn new(version: &'a Version, horizon: &'a Horizon, policy: Policy) -> Self {
        let stranding = match policy {
            Policy::UnderLoad | Policy::AtRest => Stranding::USUAL,
            Policy::ShortOfSpace => Stranding::ONE_FILE_AT_A_TIME,
            Policy::Everything { .. } => Stranding::NONE,
        };
        Self { version, horizon, policy, usage: Usage::of(version, stranding) }
    }

    /// The most urgent compaction among the vnodes that are not `is_taken`.
    pub fn pick(
        self,
        is_taken: impl Fn(&KeyRange) -> bool,
        unreadable: &[&Unreadable],
    ) -> Option<(CompactionPlan, Reason)> {
        let free = self.version.vnodes.iter().filter(|vnode| !is_taken(&vnode.range));
        let due = free.filter_map(|vnode| Some((vnode, self.due(vnode, unreadable)?)));
        let (vnode, due) = due.max_by_key(|(vnode, _)| self.urgency(vnode))?;
        let plan = CompactionPlan {
            vnode: vnode.clone(),
            inputs: due.first..vnode.layers.len().min(due.first + MOST_INPUTS),
            expands_range_tombstones: due.expands_range_tombstones,
            sparse_blob_files: self.usage.into_sparse_blob_files(),
            horizon: self.horizon.clone(),
        };
        assert!(!plan.inputs.is_empty(), "a compaction has an input");
        Some((plan, due.reason))
    }

    /// Whether [`Policy::Everything`] has more to do.
    pub fn has_requested_work(&self) -> bool {
        self.version.vnodes.iter().any(|vnode| self.first_input(Reason::Requested, vnode, 0).is_some())
    }

    /// The reason that takes the most layers, since that satisfies the others too.
    pub fn due(&self, vnode: &Vnode, unreadable: &[&Unreadable]) -> Option<Due> {
        if vnode.layers.is_empty() {
            return None;
        }
        let unreadable_through = unreadable
            .iter()
            .filter(|layers| layers.range.overlaps(&vnode.range))
            .map(|layers| layers.last_commit)
            .max();
        let first_readable =
            vnode.layers.partition_point(|layer| Some(layer.last_commit) <= unreadable_through);
        let first_input =
            |reason| self.first_input(reason, vnode, first_readable).filter(|&first| first >= first_readable);
        let candidates = Reason::ALL.into_iter().filter_map(|reason| Some((reason, first_input(reason)?)));
        let (reason, first) = candidates.min_by_key(|&(_, first)| first)?;
        Some(Due {
            reason,
            first,
            expands_range_tombstones: first_input(Reason::SmallRangeTombstones).is_some(),
        })
    }

    /// The oldest layer that `reason` would have compacted.
    fn first_input(&self, reason: Reason, vnode: &Vnode, first_readable: usize) -> Option<usize> {
        const ALL_LAYERS: usize = 0;
        match (reason, self.policy) {
            (Reason::Requested, Policy::Everything { before }) => {
                let has_old_run = vnode.slices().any(|slice| slice.run.record.id < before);
                (has_old_run && self.may_keep_dead_bytes(vnode)).then_some(ALL_LAYERS)
            }
            // Those of new runs could keep a request from ever ending.
            (Reason::Garbage | Reason::Stranding | Reason::ReadCost, Policy::Everything { .. })
            | (Reason::Requested, _) => None,
            (Reason::Garbage, policy) => {
                let tolerance =
                    if policy == Policy::UnderLoad { Tolerance::UnderLoad } else { Tolerance::AtRest };
                vnode.has_too_much_garbage(tolerance, vnode.expired_bytes(self.horizon)).then_some(ALL_LAYERS)
            }
            (Reason::Stranding, _) => self.first_stranding(vnode),
            (Reason::ReadCost, policy) => first_in_readers_way(vnode, policy),
            // Expanding them reads the layers below.
            (Reason::SmallRangeTombstones, _) => vnode.first_to_expand().filter(|_| first_readable == 0),
            (Reason::Growth, _) => first_outgrown(vnode, first_readable),
            // Layers that shrink steadily never outgrow one another, so the top ones are taken, which costs least.
            (Reason::Depth, _) => {
                (vnode.layers.len() > MOST_LAYERS).then(|| vnode.layers.len() - FEWEST_LAYERS)
            }
        }
    }

    /// The deepest vnode comes first, and of equally deep ones the one that wastes the most space.
    fn urgency(&self, vnode: &Vnode) -> (usize, u64) {
        let depth = if self.policy == Policy::ShortOfSpace { 0 } else { vnode.layers.len() };
        let footprint = self.usage.of_vnode(vnode);
        let percent_garbage = vnode.garbage() * 100 / vnode.logical_bytes().max(1);
        let percent_stranded = (100.0 * footprint.stranded / footprint.stored.max(1.0)) as u64;
        (depth, percent_garbage + percent_stranded)
    }

    fn may_keep_dead_bytes(&self, vnode: &Vnode) -> bool {
        let slice_may = |slice: &Slice| {
            !slice.is_whole_run()
                || slice.may_have_expired(self.horizon)
                || self.usage.keeps_dead_values(slice)
        };
        !is_clean(vnode) || vnode.slices().any(slice_may)
    }

    /// The oldest layer that strands too much, if the vnode as a whole does.
    fn first_stranding(&self, vnode: &Vnode) -> Option<usize> {
        let excess = |layer: &Layer| {
            let footprint = layer.slice().map(|slice| self.usage.of_slice(slice)).unwrap_or_default();
            footprint.stranded - footprint.stored * Stranding::USUAL.dead_per_live
        };
        let total: f64 = vnode.layers.iter().map(excess).sum();
        if total > 0.0 { vnode.layers.iter().position(|layer| excess(layer) > 0.0) } else { None }
    }
}

fn is_clean(vnode: &Vnode) -> bool {
    vnode.layers.len() <= 1 && vnode.garbage() == 0
}

/// The oldest layer to compact for the sake of reads, once they have wasted what that costs.
fn first_in_readers_way(vnode: &Vnode, policy: Policy) -> Option<usize> {
    let wasted = vnode.wasted.load(Relaxed).checked_sub(LEAST_WASTE).filter(|_| !is_clean(vnode))?;
    let all_rows = vnode.rows();
    let upper_rows = all_rows - vnode.slices().next()?.part.rows;
    let few = all_rows / FEW_NEW_ROWS_DIVISOR;
    let cost_of_all = if upper_rows.max(vnode.tombstones()) < few {
        all_rows * FEW_NEW_ROWS_DIVISOR
    } else if policy == Policy::UnderLoad {
        all_rows
    } else {
        all_rows / AT_REST_DIVISOR
    };
    if wasted >= cost_of_all {
        return Some(0);
    }
    let has_several_upper_layers = vnode.slices().count() > 2;
    (has_several_upper_layers && upper_rows < few && wasted >= upper_rows).then_some(1)
}

/// The oldest readable layer that those above it have outgrown. Range tombstones go with the slice above them.
fn first_outgrown(vnode: &Vnode, first_readable: usize) -> Option<usize> {
    let halvings = (vnode.layers.len() / DEEP).saturating_sub(1);
    let growth = GROWTH.checked_shr(halvings as u32).unwrap_or(0);
    let last_candidate = vnode.layers.len().checked_sub(FEWEST_LAYERS)?;
    (first_readable..=last_candidate).find(|&height| {
        let mut rows = vnode.layers[height..].iter().filter_map(Layer::slice).map(|slice| slice.part.rows);
        let own_rows = rows.next().unwrap_or(0);
        rows.sum::<u64>() as f64 >= GROWTH_LEEWAY * (growth * own_rows) as f64
    })
}
