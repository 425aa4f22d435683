//! A B+ tree node that one writer extends while readers search it.
//!
//! Slots are filled in arrival order and never move. One word lists them in key order, so an insertion
//! is published by a single store and a reader never sees a node half changed.

use crate::base::{
    Direction, head,
    sync::{AtomicU16, AtomicU32, AtomicU64},
};
use std::{
    cmp::Ordering,
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
};

/// The models have small nodes, so that a dozen keys split a branch.
pub(super) const SLOTS: usize = if cfg!(all(test, loom)) { 3 } else { 15 };

/// Zero is no entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct EntryId(pub u32);

impl EntryId {
    #[inline]
    pub fn present(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeId(pub u32);

/// Where the whole keys are, for when their heads tie.
pub(super) trait Keys {
    fn key(&self, id: EntryId) -> &[u8];
}

/// The number of slots in use in the low four bits, then each slot's number in key order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Order(u64);

impl Order {
    #[inline]
    pub fn len(self) -> usize {
        self.0 as usize & 0xf
    }

    #[inline]
    pub fn slot(self, rank: usize) -> usize {
        (self.0 >> (4 * rank + 4)) as usize & 0xf
    }

    #[inline]
    fn with_next_slot_at(self, rank: usize) -> Self {
        let below = (1 << (4 * rank + 4)) - 1;
        Self(((self.0 & !below) << 4 | (self.len() as u64) << (4 * rank + 4) | self.0 & below) + 1)
    }
}

/// Three cache lines.
#[repr(C, align(64))]
pub(super) struct Node {
    order: AtomicU64,
    height: AtomicU16,
    /// How many leading bytes all keys that belong here share. Heads begin after them.
    skip: AtomicU16,
    entries: [AtomicU32; SLOTS],
    heads: [AtomicU64; SLOTS],
}

/// Where a key is or belongs in a node.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    /// How many of the node's keys are before it.
    pub rank: usize,
    pub is_present: bool,
}

impl Node {
    pub fn initialize(&self, height: u16, skip: usize) {
        self.order.store(0, Relaxed);
        self.height.store(height, Relaxed);
        self.skip.store(u16::try_from(skip).unwrap_or(u16::MAX), Relaxed);
    }

    #[inline]
    pub fn order(&self) -> Order {
        Order(self.order.load(Acquire))
    }

    #[inline]
    pub fn height(&self) -> u16 {
        self.height.load(Relaxed)
    }

    #[inline]
    pub fn skip(&self) -> usize {
        self.skip.load(Relaxed).into()
    }

    #[inline]
    pub fn head(&self, slot: usize) -> u64 {
        self.heads[slot].load(Relaxed)
    }

    #[inline]
    pub fn entry(&self, slot: usize) -> EntryId {
        EntryId(self.entries[slot].load(Acquire))
    }

    #[inline]
    pub fn replace_entry(&self, slot: usize, entry: EntryId) {
        self.entries[slot].store(entry.0, Release);
    }

    #[inline]
    pub fn search(&self, order: Order, key: &[u8], keys: &impl Keys) -> Spot {
        let wanted = head(key, self.skip());
        let mut rank = self.count(order, |head| head < wanted);
        let is_tied = rank < order.len() && self.head(order.slot(rank)) == wanted;
        let mut end = if is_tied { self.count(order, |head| head <= wanted) } else { rank };
        // Ascending keys tie with every head and belong last, so that is tried first.
        let mut middle = end.wrapping_sub(1);
        while rank < end {
            match keys.key(self.entry(order.slot(middle))).cmp(key) {
                Ordering::Less => rank = middle + 1,
                Ordering::Equal => return Spot { rank: middle, is_present: true },
                Ordering::Greater => end = middle,
            }
            middle = rank.midpoint(end);
        }
        Spot { rank, is_present: false }
    }

    /// Counting takes no branches, which beats a binary search at this size.
    #[inline(always)]
    fn count(&self, order: Order, holds: impl Fn(u64) -> bool) -> usize {
        let mut count = 0;
        for slot in 0..SLOTS {
            count += usize::from((slot < order.len()) & holds(self.head(slot)));
        }
        count
    }

    /// Needs a free slot.
    #[inline]
    pub fn insert(&self, rank: usize, head: u64, entry: EntryId) {
        let order = self.order();
        self.heads[order.len()].store(head, Relaxed);
        self.entries[order.len()].store(entry.0, Relaxed);
        self.order.store(order.with_next_slot_at(rank).0, Release);
    }
}

/// A node above the leaves. Each slot's child holds the keys from the slot's key on.
#[repr(C)]
pub(super) struct Branch {
    pub node: Node,
    /// By slot. The last holds the keys before any slot's.
    children: [AtomicU32; SLOTS + 1],
}

/// The way down through one branch, as the branch was at one moment.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub order: Order,
    /// Which child, counting in key order.
    pub position: usize,
    pub child: NodeId,
}

impl Branch {
    #[inline]
    fn link(&self, order: Order, position: usize) -> &AtomicU32 {
        &self.children[position.checked_sub(1).map_or(SLOTS, |rank| order.slot(rank))]
    }

    #[inline]
    pub fn child(&self, order: Order, position: usize) -> NodeId {
        NodeId(self.link(order, position).load(Acquire))
    }

    pub fn set_child(&self, position: usize, child: NodeId) {
        self.link(self.node.order(), position).store(child.0, Release);
    }

    /// Adds `child` to the right of a new key. Needs a free slot.
    pub fn insert(&self, rank: usize, head: u64, entry: EntryId, child: NodeId) {
        self.children[self.node.order().len()].store(child.0, Relaxed);
        self.node.insert(rank, head, entry);
    }

    /// The child in which a scan from `key` begins.
    #[inline]
    pub fn step(&self, key: &[u8], direction: Direction, keys: &impl Keys) -> Step {
        loop {
            let order = self.node.order();
            let spot = self.node.search(order, key, keys);
            let position = spot.rank + usize::from(spot.is_present && direction == Direction::Forward);
            let child = self.child(order, position);
            // A split adds its right half before it swaps in the left. So if the order is unchanged, the
            // child is not a left half whose right half we missed.
            if self.node.order() == order {
                return Step { order, position, child };
            }
        }
    }

    /// The keys on either side of a step's child, where this branch has them.
    pub fn fences(&self, step: Step) -> [Option<EntryId>; 2] {
        let at = |rank| self.node.entry(step.order.slot(rank));
        [step.position.checked_sub(1).map(at), (step.position < step.order.len()).then(|| at(step.position))]
    }
}
