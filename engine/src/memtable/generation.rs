use super::{Memtable, MemtableCursor, RangeTombstones, SpareArena};
use crate::{
    base::{Direction, KeyRange, Result, Seq},
    format::row::{Kind, Row},
    memory::{Charge, MemoryAccount, MemoryUse},
    ring::{Ring, ShardId},
};
use parking_lot::Mutex;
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
    /// A shard that owns no vnode has none, so a small database has one however many shards there are.
    memtables: Box<[Option<Arc<Memtable>>]>,
    range_tombstones: Arc<RangeTombstones>,
    /// Its memory, which counts for as long as anything holds it.
    pub charge: Mutex<Charge>,
}

impl Generation {
    /// Each memtable has address space for all of `capacity`, because one shard may get every row.
    pub fn new(
        ring: Arc<Ring>,
        capacity: usize,
        spares: &[Arc<SpareArena>],
        memory: &Arc<MemoryAccount>,
    ) -> Result<Self> {
        let mut memtables = vec![None; spares.len()];
        for owner in (0..ring.len()).map(|vnode| ring.owner(vnode)) {
            if memtables[owner].is_none() {
                memtables[owner] = Some(Arc::new(Memtable::new(capacity, &spares[owner])?));
            }
        }
        Ok(Self {
            ring,
            skipped: AtomicU64::new(0),
            memtables: memtables.into(),
            range_tombstones: Arc::default(),
            charge: Mutex::new(memory.charge(MemoryUse::WriteBuffers, 0)),
        })
    }

    pub fn shards(&self) -> usize {
        self.memtables.len()
    }

    /// The shard must own a vnode.
    #[inline]
    pub fn memtable(&self, shard: ShardId) -> &Arc<Memtable> {
        self.memtables[shard].as_ref().expect("each owner has a memtable")
    }

    pub fn memtables(&self) -> impl Iterator<Item = (ShardId, &Arc<Memtable>)> {
        self.memtables.iter().enumerate().filter_map(|(shard, memtable)| Some((shard, memtable.as_ref()?)))
    }

    /// The memory that its memtables use.
    pub fn size(&self) -> usize {
        self.memtables().map(|(_, memtable)| memtable.size()).sum()
    }

    #[inline]
    pub fn owner(&self, key: &[u8]) -> ShardId {
        self.ring.owner(self.ring.locate(key, Direction::Forward))
    }

    #[inline]
    pub fn range_tombstones(&self) -> &Arc<RangeTombstones> {
        &self.range_tombstones
    }

    /// The vnodes of `ring` in which it puts or deletes any key, ascending. The others take no time.
    pub fn vnodes_written(&self, ring: &Ring) -> BTreeSet<usize> {
        let mut vnodes = BTreeSet::new();
        for (_, memtable) in self.memtables() {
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
        self.memtable(self.owner(key)).get(key).is_some()
    }

    /// Whether a commit after `seq` puts or deletes `key`.
    pub fn changes_key(&self, key: &[u8], seq: Seq) -> bool {
        let written = self.memtable(self.owner(key)).get(key).map(|entry| entry.order);
        let deleted = self.range_tombstones.covering(key, Seq::MAX);
        written.max(deleted).is_some_and(|order| order.seq > seq)
    }

    /// Whether a commit after `seq` puts or deletes anything in `range`.
    pub fn changes_range(&self, range: &KeyRange, seq: Seq) -> bool {
        let is_written = |vnode: usize| {
            let Some(part) = self.ring.range(vnode).intersection(range) else { return false };
            let mut cursor =
                MemtableCursor::new(self.memtable(self.ring.owner(vnode)).clone(), part, Direction::Forward);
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
        let entry = self.memtable(self.owner(key)).get(key).and_then(|entry| entry.as_of(seq));
        let deleted = self.range_tombstones.covering(key, seq);
        if deleted > entry.map(|entry| entry.order) {
            return Some(Row { kind: Kind::Delete, key: &[], value: &[] });
        }
        entry.map(|entry| entry.row)
    }
}
