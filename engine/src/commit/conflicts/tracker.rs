//! What admission remembers of writes, so that it can check a transaction's reads under its lock.

use super::{range_index::RangeIndex, recent::RecentWrites};
use crate::{
    base::{Key, KeyRange, Seq},
    commit::encoded::EncodedBatch,
    version::{RangeSet, ReadState},
};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// Why a transaction was not admitted.
#[derive(Clone)]
pub(crate) enum Conflict {
    /// Another commit has written to this key or range of its reads.
    Changed(KeyRange),
    /// A row that it read has expired.
    Expired,
}

/// Key ranges that a transaction has read, and has found unchanged so far. A write to one aborts it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::commit) struct WatchId(u64);

/// What must be so at a batch's place in the commit order.
#[derive(Clone)]
pub(in crate::commit) enum Check {
    /// No commit after `since` has changed these keys.
    Unchanged { keys: SmallVec<[Key; 2]>, since: Seq },
    /// No commit has touched the watch.
    Untouched(WatchId),
}

pub(in crate::commit) enum Finding {
    Holds,
    Fails(Conflict),
    /// The place where it was looked for cannot tell.
    InDoubt,
}

#[derive(Default)]
pub(in crate::commit) struct ConflictTracker {
    recent: RecentWrites,
    untouched: RangeIndex<WatchId>,
    /// For each other watch, the range that was written to.
    touched: BTreeMap<WatchId, KeyRange>,
    watches_begun: u64,
}

impl ConflictTracker {
    /// Frees the table of recent writes, which the next transaction makes again.
    pub fn release_recent_writes(&mut self) {
        self.recent = RecentWrites::default();
    }

    pub fn watch(&mut self, ranges: RangeSet) -> WatchId {
        self.watches_begun += 1;
        let watch = WatchId(self.watches_begun);
        self.untouched.insert(watch, ranges);
        watch
    }

    pub fn unwatch(&mut self, watch: WatchId) {
        self.untouched.remove(watch);
        self.touched.remove(&watch);
    }

    /// Whether [`record_batch`](Self::record_batch) has anything to do.
    pub fn is_recording(&self) -> bool {
        self.recent.is_recording() || !self.untouched.is_empty()
    }

    #[inline]
    pub fn record_batch(&mut self, batch: &EncodedBatch, seq: Seq) {
        self.recent.add(batch, seq);
        if !self.untouched.is_empty() {
            batch.written_ranges().for_each(|written| self.touch(&written));
        }
    }

    pub fn record_ingestion(&mut self, written: &RangeSet) {
        self.recent.forget();
        written.ranges().iter().for_each(|range| self.touch(range));
    }

    /// In doubt if it takes a look at memtables that have caught up. The last commit is `last`, and such a look
    /// has cleared those up to `cleared`.
    pub fn check_quickly(&mut self, check: &Check, cleared: Seq, last: Seq) -> Finding {
        match check {
            Check::Unchanged { keys, since } => {
                let since = cleared.max(*since);
                let is_unchanged = since == last || self.recent.rule_out(keys, since, last);
                if is_unchanged { Finding::Holds } else { Finding::InDoubt }
            }
            Check::Untouched(watch) if self.untouched.contains(*watch) => Finding::Holds,
            // One that has ended, because its future was dropped, vouches for nothing.
            Check::Untouched(watch) => Finding::Fails(Conflict::Changed(
                self.touched.get(watch).cloned().unwrap_or_else(KeyRange::all),
            )),
        }
    }

    /// Still in doubt if commits after the read point have been flushed.
    pub fn check_in_memtables(check: &Check, read_state: &ReadState) -> Finding {
        let Check::Unchanged { keys, since } = check else { unreachable!("a watch is never in doubt") };
        if read_state.version.flushed > *since {
            return Finding::InDoubt;
        }
        let is_changed = |key: &&Key| read_state.generations.iter().any(|each| each.changes_key(key, *since));
        match keys.iter().find(is_changed) {
            Some(key) => Finding::Fails(Conflict::Changed(KeyRange::of_key(key))),
            None => Finding::Holds,
        }
    }

    /// A watch leaves the index when it is first touched, so later writes do not pay for it.
    fn touch(&mut self, written: &KeyRange) {
        for watch in self.untouched.overlapping(written) {
            let read = self.untouched.remove(watch).expect("it has just been found");
            self.touched.insert(watch, read.overlapping(written)[0].clone());
        }
    }
}
