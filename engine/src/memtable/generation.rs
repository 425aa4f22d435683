use super::{Memtable, MemtableCursor, RangeTombstone, RangeTombstones, SpareArena};
use crate::{
    base::{Direction, KeyRange, Result, Seq},
    format::row::{Kind, Row},
    ring::{Ring, ShardId},
};
use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::AtomicU64},
};

/// Some consecutive commits, held in one memtable for each shard.
///
/// All shards begin and flush a generation together. So one sequence number says what is flushed,
/// whoever owned it, and a quiet table cannot pin the log.
pub(crate) struct Generation {
    pub ring: Arc<Ring>,
    /// Dead rows and range tombstones that scans have had to step over.
    pub skipped: AtomicU64,
    memtables: Box<[Arc<Memtable>]>,
    range_tombstones: Arc<RangeTombstones>,
}

impl Generation {
    /// Each memtable has address space for all of `capacity`, because one shard may get every row.
    pub fn new(ring: Arc<Ring>, capacity: usize, spares: &[Arc<SpareArena>]) -> Result<Self> {
        let memtables =
            spares.iter().map(|spare| Memtable::new(capacity, spare).map(Arc::new)).collect::<Result<_>>()?;
        Ok(Self { ring, skipped: AtomicU64::new(0), memtables, range_tombstones: Arc::default() })
    }

    pub fn shards(&self) -> usize {
        self.memtables.len()
    }

    pub fn memtable(&self, shard: ShardId) -> &Arc<Memtable> {
        &self.memtables[shard]
    }

    #[inline]
    pub fn owner(&self, key: &[u8]) -> ShardId {
        self.ring.owner(self.ring.locate(key, Direction::Forward))
    }

    #[inline]
    pub fn range_tombstones(&self) -> &Arc<RangeTombstones> {
        &self.range_tombstones
    }

    /// Groups are applied one after another, so calls cannot race.
    pub fn delete_range(&self, more: Vec<RangeTombstone>) {
        for tombstone in more {
            self.range_tombstones.push(tombstone);
        }
    }

    /// The vnodes of `ring` in which it puts or deletes any key, ascending. The others take no time.
    pub fn vnodes_written(&self, ring: &Ring) -> BTreeSet<usize> {
        let mut vnodes = BTreeSet::new();
        for memtable in &self.memtables {
            let mut cursor = MemtableCursor::new(memtable.clone(), KeyRange::all(), Direction::Forward);
            while let Some(entry) = cursor.entry() {
                let vnode = ring.locate(entry.row.key, Direction::Forward);
                vnodes.insert(vnode);
                cursor.skip_to(&ring.range(vnode).end);
            }
        }
        vnodes
    }

    /// Whether any commit in it puts or deletes `key`.
    pub fn holds(&self, key: &[u8]) -> bool {
        self.memtables[self.owner(key)].get(key).is_some()
    }

    /// Whether a commit after `seq` puts or deletes `key`.
    pub fn changes_key(&self, key: &[u8], seq: Seq) -> bool {
        let written = self.memtables[self.owner(key)].get(key).map(|entry| entry.order);
        let deleted = self.range_tombstones.covering(key, Seq::MAX);
        written.max(deleted).is_some_and(|order| order.seq > seq)
    }

    /// Whether a commit after `seq` puts or deletes anything in `range`.
    pub fn changes_range(&self, range: &KeyRange, seq: Seq) -> bool {
        let is_written = |vnode: usize| {
            let Some(part) = self.ring.range(vnode).intersection(range) else { return false };
            let mut cursor =
                MemtableCursor::new(self.memtables[self.ring.owner(vnode)].clone(), part, Direction::Forward);
            while cursor.entry().is_some_and(|entry| entry.order.seq <= seq) {
                cursor.advance();
            }
            cursor.entry().is_some()
        };
        self.range_tombstones.any_after(range, seq) || self.ring.overlapping(range).any(is_written)
    }

    /// What this generation says of `key` at `seq`, if anything. A range tombstone reads as a delete, with no key.
    #[inline]
    pub fn get(&self, key: &[u8], seq: Seq) -> Option<Row<'_>> {
        let entry = self.memtables[self.owner(key)].get(key).and_then(|entry| entry.as_of(seq));
        let deleted = self.range_tombstones.covering(key, seq);
        if deleted > entry.map(|entry| entry.order) {
            return Some(Row { kind: Kind::Delete, key: &[], value: &[] });
        }
        entry.map(|entry| entry.row)
    }
}
