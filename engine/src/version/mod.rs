//! The flushed data, as a stack of layers for each vnode; and reading it together with the memtables.

mod expiry;
mod garbage;
mod horizon;
mod layer;
mod policy;
mod range_set;
mod read_state;
mod read_states;
mod record;
mod reshape;
mod scan;
mod source;
mod usage;
mod vnode;

pub(crate) use garbage::Tolerance;
pub(crate) use horizon::{HistoryLength, Horizon};
pub(crate) use layer::{Content, Layer, Slice};
pub(crate) use policy::{CompactionPlan, Eagerness, MOST_LAYERS, Obstacles, Unreadable};
pub(crate) use range_set::RangeSet;
pub(crate) use read_state::{ReadState, SKIPS_WORTH_A_FLUSH};
pub(crate) use read_states::{ReadPoint, ReadStateRef, ReadStates};
pub(crate) use scan::{Purpose, Scan};
pub(crate) use vnode::Vnode;

use crate::{
    base::{Direction, KeyRange, Seq},
    ring::{Load, Ring, balance},
};
use std::sync::Arc;
use usage::Usage;

/// All flushed commits. A tree never changes: a flush or a merge makes another.
pub(crate) struct Version {
    /// The last commit in it.
    pub flushed: Seq,
    pub ring: Arc<Ring>,
    /// In the ring's order.
    pub vnodes: Vec<Vnode>,
}

/// A slice that a flush wrote, with the weight in it that only snapshots need.
pub(crate) struct Flushed {
    pub slice: Slice,
    pub stale: u64,
}

impl Version {
    pub fn new(flushed: Seq, vnodes: Vec<Vnode>, shards: usize) -> Self {
        let loads: Vec<_> = vnodes
            .iter()
            .map(|vnode| Load { stored: vnode.logical_bytes(), written: vnode.written })
            .collect();
        let starts = vnodes.iter().map(|vnode| vnode.range.start.clone()).collect();
        Self { flushed, ring: Arc::new(Ring::new(starts, balance(&loads, shards))), vnodes }
    }

    /// A tree of only these layers.
    pub fn of_layers(layers: Vec<Layer>) -> Self {
        Self::new(Seq::default(), vec![Vnode::new(KeyRange::all(), layers)], 1)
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
        self.to_record().files().values().map(|file| file.size).sum()
    }

    /// The most layers in any vnode.
    pub fn depth(&self) -> usize {
        self.vnodes.iter().map(|vnode| vnode.layers.len()).max().unwrap_or(0)
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.vnodes.iter().flat_map(Vnode::slices)
    }

    /// Puts range deletes on top of `vnodes`, which are this tree's.
    pub fn add_range_tombstones(&self, vnodes: &mut [Vnode], age: Seq, deleted: &RangeSet) {
        for vnode in vnodes {
            if let Some(deleted) = deleted.within(&vnode.range) {
                vnode.layers.push(Layer { age, content: Content::RangeTombstones(deleted) });
                vnode.range_deleted_bytes = None;
            }
        }
    }

    /// Puts the generation that ends at `age` on top of `vnodes`, which are this tree's.
    pub fn add_generation(
        &self,
        mut vnodes: Vec<Vnode>,
        age: Seq,
        deleted: &RangeSet,
        flushed: &[Flushed],
    ) -> Vec<Vnode> {
        vnodes.iter_mut().for_each(|vnode| vnode.written /= 2);
        self.add_range_tombstones(&mut vnodes, age, deleted);
        for Flushed { slice: whole, stale } in flushed {
            for vnode in &mut vnodes[self.ring.overlapping(&whole.part.range)] {
                if let Some(slice) = whole.within(&vnode.range) {
                    vnode.written += slice.logical_bytes();
                    vnode.stale += (*stale as f64 * slice.logical_bytes().max(1) as f64
                        / whole.logical_bytes() as f64)
                        .ceil() as u64;
                    vnode.layers.push(Layer { age, content: Content::Rows(slice) });
                }
            }
        }
        vnodes
    }
}
