use crate::base::{Direction, Fences, Key, KeyRange};
use std::ops::Range;

pub(crate) type ShardId = usize;

/// Enough for the shards' loads to be evened out by dealing whole vnodes.
pub(crate) const VNODES_PER_SHARD: u64 = 8;

/// The key space cut into vnodes, each with the shard that takes its writes.
///
/// A ring never changes. Each generation of memtables keeps the ring it began with, so a vnode moves
/// by having another owner in the next generation, and no data moves with it.
#[derive(Debug)]
pub(crate) struct Ring {
    starts: Fences,
    owners: Box<[ShardId]>,
}

impl Ring {
    /// `starts` ascend from the empty key.
    pub fn new(starts: Vec<Key>, owners: Vec<ShardId>) -> Self {
        assert!(starts[0].is_empty() && starts.len() == owners.len());
        Self { starts: Fences::new(starts), owners: owners.into() }
    }

    pub fn len(&self) -> usize {
        self.owners.len()
    }

    /// The vnode in which a scan from `key` begins. Going forward, that is the key's own.
    #[inline]
    pub fn locate(&self, key: &[u8], direction: Direction) -> usize {
        self.starts.find(key, direction).unwrap_or(0)
    }

    /// The vnodes that overlap a range that is not empty.
    pub fn overlapping(&self, range: &KeyRange) -> Range<usize> {
        self.locate(&range.start, Direction::Forward)..self.locate(&range.end, Direction::Backward) + 1
    }

    pub fn owner(&self, vnode: usize) -> ShardId {
        self.owners[vnode]
    }

    pub fn range(&self, vnode: usize) -> KeyRange {
        let starts = self.starts.keys();
        KeyRange::new(&starts[vnode], starts.get(vnode + 1).map_or(KeyRange::END, |next| next))
    }

    /// Cuts `span` back to the vnode in which its scan begins, and returns that vnode.
    pub fn narrow(&self, span: &mut KeyRange, direction: Direction) -> usize {
        let vnode = self.locate(span.edge(direction), direction);
        if let Some(cut) = self.starts.keys().get(vnode + usize::from(direction == Direction::Forward)) {
            span.stop_at(cut, direction);
        }
        vnode
    }
}
