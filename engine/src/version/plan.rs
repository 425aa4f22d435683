use super::{
    Content, Horizon, Layer, RangeSet, Slice, Vnode,
    layers::{is_small, slices},
};
use crate::base::Timestamp;
use std::{
    collections::BTreeSet,
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// A compaction, which rewrites some consecutive layers of one vnode as one run.
pub(crate) struct CompactionPlan {
    /// As it was when the plan was made.
    pub vnode: Vnode,
    pub inputs: Range<usize>,
    /// Whether the inputs' small range tombstones become point tombstones. That reads the layers below.
    pub expands_range_tombstones: bool,
    /// The blob files that values are moved out of.
    pub sparse_blob_files: BTreeSet<u64>,
    pub horizon: Horizon,
}

/// What becomes of the range tombstones among a compaction's inputs.
#[derive(Default)]
pub(crate) struct InputTombstones {
    /// They stay, as a layer under the output.
    kept: RangeSet,
    /// The output has a point tombstone for each row that they hide below the inputs.
    pub expanded: RangeSet,
}

impl CompactionPlan {
    pub fn input_layers(&self) -> &[Layer] {
        &self.vnode.layers[self.inputs.clone()]
    }

    pub fn layers_below(&self) -> &[Layer] {
        &self.vnode.layers[..self.inputs.start]
    }

    /// With no layer below the inputs, tombstones have nothing to hide.
    pub fn drops_tombstones(&self) -> bool {
        self.inputs.start == 0
    }

    pub fn range_tombstones(&self) -> InputTombstones {
        if self.drops_tombstones() {
            return InputTombstones::default();
        }
        let sets = self.input_layers().iter().filter_map(Layer::deleted);
        let all: RangeSet = sets.flat_map(RangeSet::ranges).cloned().collect();
        let is_expanded = |range: &_| self.expands_range_tombstones && is_small(range, self.layers_below());
        InputTombstones { kept: all.filter(|range| !is_expanded(range)), expanded: all.filter(is_expanded) }
    }

    /// No row that it drops for expiring has a later deadline, but for a history's.
    pub fn expires_through(&self) -> Option<Timestamp> {
        let now = self.horizon.now();
        let expiries = slices(self.input_layers()).filter_map(|slice| slice.part.expiry);
        expiries.filter(|expiry| expiry.first <= now).map(|expiry| expiry.last.min(now)).max()
    }

    /// Puts the compaction's output in the place of its inputs. Since the plan was made, `vnode` has only
    /// had layers put on top and sampled keys noted as dead.
    pub fn apply(&self, vnode: &mut Vnode, output: Option<Slice>) {
        debug_assert_eq!(vnode.range, self.vnode.range);
        debug_assert!(
            self.vnode
                .layers
                .iter()
                .zip(vnode.layers.iter())
                .all(|(then, now)| then.last_commit == now.last_commit)
        );
        debug_assert!(output.as_ref().is_none_or(|output| vnode.range.covers(&output.part.range)));

        vnode.stale = self.stale_after(vnode, output.as_ref());
        let rows_compacted = total(self.input_layers(), |slice| slice.part.rows);
        let wasted = if self.drops_tombstones() {
            0
        } else {
            vnode.wasted.load(Relaxed).saturating_sub(rows_compacted)
        };
        vnode.wasted = Arc::new(wasted.into());

        let InputTombstones { kept, expanded } = self.range_tombstones();
        vnode.layers.note_dead_samples(self.inputs.start, |key| expanded.contains(key));
        let last_commit = vnode.layers[self.inputs.end - 1].last_commit;
        let mut layers = vnode.layers[..self.inputs.start].to_vec();
        if !kept.ranges().is_empty() {
            layers.push(Layer { last_commit, content: Content::RangeTombstones(kept) });
        }
        if let Some(output) = output {
            layers.push(Layer { last_commit, content: Content::Rows(output) });
        }
        layers.extend_from_slice(&vnode.layers[self.inputs.end..]);
        vnode.layers = layers.into();
        vnode.range_deleted_bytes = None;
        debug_assert!(vnode.is_sound());
    }

    fn stale_after(&self, vnode: &Vnode, output: Option<&Slice>) -> u64 {
        let dead_when_planned = total(self.input_layers(), Slice::dead_bytes);
        let cleared = if self.inputs.len() == self.vnode.layers.len() {
            self.vnode.stale
        } else {
            let output_bytes = output.map_or(0, Slice::logical_bytes);
            let dropped = total(self.input_layers(), Slice::logical_bytes).saturating_sub(output_bytes);
            dropped.saturating_sub(dead_when_planned)
        };
        // Rows that a flush has replaced since then are in the output, whose sampled keys are all alive.
        let replaced_since = total(&vnode.layers[self.inputs.clone()], Slice::dead_bytes) - dead_when_planned;
        vnode.stale.saturating_sub(cleared) + replaced_since
    }
}

fn total(layers: &[Layer], figure: fn(&Slice) -> u64) -> u64 {
    slices(layers).map(figure).sum()
}
