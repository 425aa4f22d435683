use super::{LEAST_WASTE, Version, Vnode};
use crate::{
    base::{AsOf, Result, Seq, Timestamp, Value, key_hash},
    cache::Priority,
    format::{block::PAGE, row::BlobRef},
    io::{Event, Lane},
    memory::prefetch,
    memtable::Generation,
    run::{Found, Lent, Run},
};
use std::sync::{Arc, atomic::Ordering::Relaxed};

/// Scans may step over this many dead rows in a generation before they ask for it to be flushed.
pub(crate) const SKIPS_WORTH_A_FLUSH: u64 = 1 << 15;

/// One get in this many reports wasted work for all, which keeps readers off each other's cache lines.
const GETS_PER_REPORT: u64 = 64;

/// Everything that a read consults, as it was at one moment.
#[derive(Clone)]
pub(crate) struct ReadState {
    /// Newest first.
    pub generations: Vec<Arc<Generation>>,
    pub version: Arc<Version>,
    /// Notified when reads have wasted enough work for a flush or a compaction to be worth considering.
    pub hints: Arc<Event>,
}

pub(crate) enum Located<'a> {
    InMemtable(&'a [u8]),
    InBlock(Lent),
    Blob(BlobRef, &'a Run),
}

impl Located<'_> {
    /// The bytes that [`fetch`](Self::fetch) has yet to copy or read, unless they fit in a block.
    pub fn unfetched_len(&self) -> usize {
        match self {
            Self::InMemtable(value) => value.len(),
            Self::InBlock(_) => 0,
            Self::Blob(blob, _) => blob.plain_len as usize,
        }
    }

    #[inline]
    pub async fn fetch(self, lane: &Lane) -> Result<Value> {
        match self {
            Self::Blob(blob, run) => run.read_blob(lane, blob, Priority::Normal).await,
            in_place => in_place.lend(lane, |value| value.into()).await,
        }
    }

    #[inline]
    pub async fn lend<T>(self, lane: &Lane, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        Ok(match self {
            Self::InMemtable(value) => read(value),
            Self::InBlock(value) => read(&value),
            Self::Blob(blob, run) => read(&run.read_blob(lane, blob, Priority::Normal).await?),
        })
    }
}

impl ReadState {
    /// That of a version alone, whose reads ask nobody for help.
    pub fn of(version: impl Into<Arc<Version>>) -> Arc<Self> {
        Arc::new(Self { generations: vec![], version: version.into(), hints: Arc::default() })
    }

    #[inline]
    pub async fn get(&self, lane: &Lane, key: &[u8], at: AsOf) -> Result<Option<Value>> {
        let Some((located, _)) = self.locate(lane, key, at).await? else { return Ok(None) };
        located.fetch(lane).await.map(Some)
    }

    /// Finds a key's value and deadline, without fetching the value if it could be large.
    #[inline]
    pub async fn locate(
        &self,
        lane: &Lane,
        key: &[u8],
        at: AsOf,
    ) -> Result<Option<(Located<'_>, Option<Timestamp>)>> {
        if let Some(row) = self.generations.iter().find_map(|generation| generation.get(key, at.seq)) {
            if row.is_dead(|| lane.time_of(at)) {
                return Ok(None);
            }
            prefetch(row.value.as_ptr(), row.value.len().min(PAGE));
            return Ok(Some((Located::InMemtable(row.plain().value), row.deadline())));
        }
        let oldest_age = match self.version.snapshot_tombstones() {
            Some(tombstones) if tombstones.covering(key, at.seq).is_some() => self.version.flushed,
            _ => Seq::default(),
        };
        let (vnode, hash) = (&self.version.vnodes[self.version.vnode_of(key)], key_hash(key));
        let lookup = vnode.find(lane, key, hash, at, oldest_age).await?;
        if lookup.runs_asked > 1 && hash.is_multiple_of(GETS_PER_REPORT) {
            self.note_waste(vnode, GETS_PER_REPORT * (lookup.runs_asked - 1));
        }
        Ok(match lookup.found {
            Some((Found::Value(value, deadline), _)) => Some((Located::InBlock(value), deadline)),
            Some((Found::Blob(blob, deadline), run)) => Some((Located::Blob(blob, run), deadline)),
            Some((Found::Dead, _)) | None => None,
        })
    }

    pub(super) fn note_waste(&self, vnode: &Vnode, rows: u64) {
        let before = vnode.wasted.fetch_add(rows, Relaxed);
        let has_doubled = before.leading_zeros() != (before + rows).leading_zeros();
        if has_doubled && before + rows > LEAST_WASTE {
            self.hints.notify();
        }
    }

    pub(super) fn note_skipped(&self, generation: &Generation, rows: u64) {
        let before = generation.skipped.fetch_add(rows, Relaxed);
        if before / SKIPS_WORTH_A_FLUSH != (before + rows) / SKIPS_WORTH_A_FLUSH {
            self.hints.notify();
        }
    }
}
