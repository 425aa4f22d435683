use super::{Entry, Erasure, Erasures, Memtable, MemtableCursor, SpareArena};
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
    erasures: ArcSwapOption<Erasures>,
}

impl Generation {
    /// Each memtable has address space for all of `capacity`, because one shard may get every row.
    pub fn new(ring: Arc<Ring>, capacity: usize, spares: &[Arc<SpareArena>]) -> Result<Self> {
        let memtables =
            spares.iter().map(|spare| Memtable::new(capacity, spare).map(Arc::new)).collect::<Result<_>>()?;
        Ok(Self { ring, skipped: AtomicU64::new(0), memtables, erasures: ArcSwapOption::empty() })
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
    pub fn erasures(&self) -> Guard<Option<Arc<Erasures>>> {
        self.erasures.load()
    }

    /// Groups are applied one after another, so updates cannot race.
    pub fn erase(&self, more: Vec<Erasure>) {
        let mut erasures = self.erasures().as_deref().cloned().unwrap_or_default();
        more.into_iter().for_each(|erasure| erasures.push(erasure));
        self.erasures.store(Some(Arc::new(erasures)));
    }

    /// Whether any commit in it puts or deletes `key`.
    pub fn holds(&self, key: &[u8]) -> bool {
        self.memtables[self.owner(key)].get(key).is_some()
    }

    /// Whether a commit after `seq` writes or erases `key`.
    pub fn changes_key(&self, key: &[u8], seq: Seq) -> bool {
        let written = self.memtables[self.owner(key)].get(key).map(|entry| entry.stamp);
        let erased = self.erasures().as_ref().and_then(|erasures| erasures.covering(key, Seq::MAX));
        written.max(erased).is_some_and(|stamp| stamp.seq > seq)
    }

    /// Whether a commit after `seq` writes or erases anything in `range`.
    pub fn changes_range(&self, range: &KeyRange, seq: Seq) -> bool {
        let is_written = |vnode: usize| {
            let Some(part) = self.ring.range(vnode).intersection(range) else { return false };
            let mut cursor =
                MemtableCursor::new(self.memtables[self.ring.owner(vnode)].clone(), part, Direction::Forward);
            while cursor.entry().is_some_and(|entry| entry.stamp.seq <= seq) {
                cursor.advance();
            }
            cursor.entry().is_some()
        };
        let is_erased = |erasures: &Arc<Erasures>| {
            erasures.after(seq).iter().any(|erasure| erasure.range.overlaps(range))
        };
        self.erasures().as_ref().is_some_and(is_erased) || self.ring.overlapping(range).any(is_written)
    }

    /// What this generation says of `key` at `seq`: nothing, that a range delete removed it, or an entry.
    #[inline]
    pub fn get(&self, key: &[u8], seq: Seq) -> Option<Option<Entry<'_>>> {
        let entry = self.memtables[self.owner(key)].get(key).and_then(|entry| entry.as_of(seq));
        match self.erasures().as_ref().and_then(|erasures| erasures.covering(key, seq)) {
            Some(erased) => Some(entry.filter(|entry| entry.stamp > erased)),
            None => entry.map(Some),
        }
    }
}
