use super::{Entry, Memtable, MemtableCursor, RangeTombstone, RangeTombstones, SpareArena};
use crate::{
    base::{Direction, KeyRange, Result, Seq},
    ring::{Ring, ShardId},
};
use arc_swap::{ArcSwapOption, Guard};
use std::sync::{Arc, atomic::AtomicU64};

/// A run of consecutive commits, held in one memtable for each shard.
///
/// All shards begin and flush a generation together. So one sequence number says what is flushed,
/// whoever owned it, and a quiet table cannot pin the log.
pub(crate) struct Generation {
    pub ring: Arc<Ring>,
    /// Dead rows that scans have had to step over.
    pub skipped: AtomicU64,
    memtables: Box<[Arc<Memtable>]>,
    range_tombstones: ArcSwapOption<RangeTombstones>,
}

impl Generation {
    /// Each memtable has address space for all of `capacity`, because one shard may get every row.
    pub fn new(ring: Arc<Ring>, capacity: usize, spares: &[Arc<SpareArena>]) -> Result<Self> {
        let memtables =
            spares.iter().map(|spare| Memtable::new(capacity, spare).map(Arc::new)).collect::<Result<_>>()?;
        Ok(Self { ring, skipped: AtomicU64::new(0), memtables, range_tombstones: ArcSwapOption::empty() })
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
    pub fn range_tombstones(&self) -> Guard<Option<Arc<RangeTombstones>>> {
        self.range_tombstones.load()
    }

    /// Groups are applied one after another, so updates cannot race.
    pub fn delete_range(&self, more: Vec<RangeTombstone>) {
        let mut range_tombstones = self.range_tombstones().as_deref().cloned().unwrap_or_default();
        more.into_iter().for_each(|tombstone| range_tombstones.push(tombstone));
        self.range_tombstones.store(Some(Arc::new(range_tombstones)));
    }

    /// Whether any commit in it puts or deletes `key`.
    pub fn holds(&self, key: &[u8]) -> bool {
        self.memtables[self.owner(key)].get(key).is_some()
    }

    /// Whether a commit after `seq` writes or erases `key`.
    pub fn changes_key(&self, key: &[u8], seq: Seq) -> bool {
        let written = self.memtables[self.owner(key)].get(key).map(|entry| entry.order);
        let erased = self
            .range_tombstones()
            .as_ref()
            .and_then(|range_tombstones| range_tombstones.covering(key, Seq::MAX));
        written.max(erased).is_some_and(|order| order.seq > seq)
    }

    /// Whether a commit after `seq` writes or erases anything in `range`.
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
        let is_deleted = |range_tombstones: &Arc<RangeTombstones>| {
            range_tombstones.after(seq).iter().any(|tombstone| tombstone.range.overlaps(range))
        };
        self.range_tombstones().as_ref().is_some_and(is_deleted)
            || self.ring.overlapping(range).any(is_written)
    }

    /// What this generation says of `key` at `seq`: nothing, that a range delete removed it, or an entry.
    #[inline]
    pub fn get(&self, key: &[u8], seq: Seq) -> Option<Option<Entry<'_>>> {
        let entry = self.memtables[self.owner(key)].get(key).and_then(|entry| entry.as_of(seq));
        match self
            .range_tombstones()
            .as_ref()
            .and_then(|range_tombstones| range_tombstones.covering(key, seq))
        {
            Some(erased) => Some(entry.filter(|entry| entry.order > erased)),
            None => entry.map(Some),
        }
    }
}
