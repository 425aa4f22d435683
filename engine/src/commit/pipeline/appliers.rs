//! Getting rows into the memtables of the shards that own them.
//!
//! Each shard's rows go in in commit order, under that shard's own lock. Anyone may put them there.

use super::{backlog::Backlog, barging_mutex::BargingMutex, chunk::Part, group::GroupInFlight, slab::Target};
use crate::{
    base::{KeyRange, Seq, Serial},
    io::{Bell, Latch},
    memtable::RangeTombstone,
    ring::ShardId,
};
use crossbeam_channel::{Receiver, Sender};
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;
use std::sync::{
    Arc,
    atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// One more shard helps to wake a group's tasks for each so many.
const TASKS_PER_SHARD: usize = 256;

/// A group for each share that has been applied. The caller must count each as a finished part, which may wake
/// writers: that runs their code, and so comes after the memtables have been let go.
pub(super) type AppliedShares = SmallVec<[Arc<GroupInFlight>; 2]>;

struct Applier {
    /// The last commit whose rows it has. Holding this is the right to write its memtables.
    applied: BargingMutex<Seq>,
    rows_applied: AtomicU64,
    /// The groups in flight that it has a share of, in commit order. `Budget::queue` bounds them.
    sender: Sender<Arc<GroupInFlight>>,
    shares: Receiver<Arc<GroupInFlight>>,
    has_work: Bell,
}

pub(super) struct Appliers {
    /// One for each shard, and then one for range deletes.
    appliers: Vec<CachePadded<Applier>>,
    /// The last commit that a transaction has caught up with.
    caught_up: CachePadded<AtomicU64>,
    /// A latch for each shard that has been asked to help wake its tasks.
    to_wake: (Sender<Arc<Latch>>, Receiver<Arc<Latch>>),
}

impl Appliers {
    pub fn new(shards: usize) -> Self {
        let applier = |_| {
            let (sender, shares) = crossbeam_channel::unbounded();
            let applied = BargingMutex::new(Seq::default());
            Applier { applied, rows_applied: 0.into(), sender, shares, has_work: Bell::default() }.into()
        };
        let appliers = (0..=shards).map(applier).collect();
        Self { appliers, caught_up: CachePadded::default(), to_wake: crossbeam_channel::bounded(shards) }
    }

    fn of_shards(&self) -> &[CachePadded<Applier>] {
        &self.appliers[..self.appliers.len() - 1]
    }

    /// Gives a share to each shard that owns any of the group's rows after commit `applied_through`. Those of a group of up
    /// to `most_kept` rows are applied here. Groups must come in commit order.
    pub fn hand_out(
        &self,
        in_flight: &Arc<GroupInFlight>,
        applied_through: Seq,
        most_kept: usize,
    ) -> AppliedShares {
        let (is_kept, mut applied) = (in_flight.group.rows() <= most_kept, AppliedShares::new());
        for shard in self.apply_range_deletes(in_flight, applied_through) {
            let applier = &self.appliers[shard];
            in_flight.add_share();
            applier.sender.send(in_flight.clone()).expect("an applier has both ends");
            match is_kept.then(|| applier.applied.try_lock()).flatten() {
                Some(mut last) => self.apply_shares(shard, &mut last, &mut applied),
                None => applier.has_work.ring(),
            }
        }
        applied
    }

    /// Those of the group after commit `applied`. Returns the shards that may own its other rows.
    fn apply_range_deletes(&self, in_flight: &GroupInFlight, applied: Seq) -> SmallVec<[ShardId; 8]> {
        let _timed = Serial::Log.time(());
        let mut owners = SmallVec::new();
        for part in in_flight.group.chunks().map(|chunk| Part::of_chunk(chunk, applied)) {
            for target in part.filled.targets(self.appliers.len()) {
                if target == self.of_shards().len() {
                    self.insert(&part, target, &mut self.appliers[target].applied.lock());
                } else if let Err(at) = owners.binary_search(&target) {
                    owners.insert(at, target);
                }
            }
        }
        owners
    }

    /// Applies the shares that their owners have not got to, and leaves those that they are at.
    pub fn help(&self, in_flight: &GroupInFlight) -> AppliedShares {
        let mut applied = AppliedShares::new();
        for (shard, applier) in self.of_shards().iter().enumerate() {
            if in_flight.has_unapplied_shares()
                && let Some(mut last) = applier.applied.try_lock()
            {
                self.apply_shares(shard, &mut last, &mut applied);
            }
        }
        applied
    }

    /// Waits for shares to be given to a shard, and applies them.
    pub async fn serve(&self, shard: ShardId) -> AppliedShares {
        self.appliers[shard].has_work.rung().await;
        let mut applied = AppliedShares::new();
        self.apply_shares(shard, &mut self.appliers[shard].applied.lock(), &mut applied);
        applied
    }

    /// Returns once all of these rows are in the memtables. Every earlier one must be.
    #[inline]
    pub fn apply_ahead(&self, part: &Part<'_>) {
        // A shard that is busy may be busy with these very rows, so the others come first.
        let mut busy = SmallVec::<[Target; 4]>::new();
        for target in part.filled.targets(self.appliers.len()) {
            match self.appliers[target].applied.try_lock() {
                Some(mut last) => self.insert(part, target, &mut last),
                None => busy.push(target),
            }
        }
        for target in busy {
            self.insert(part, target, &mut self.appliers[target].applied.lock());
        }
    }

    pub fn catch_up(&self, backlog: &Backlog) {
        if backlog.after < backlog.last {
            backlog.parts().for_each(|part| self.apply_ahead(&part));
            self.caught_up.fetch_max(backlog.last.into(), Release);
        }
    }

    #[inline]
    pub fn caught_up(&self) -> Seq {
        self.caught_up.load(Acquire).into()
    }

    /// Asks shards to help wake so many tasks. The caller must still wake all that they leave.
    pub fn ask_to_wake(&self, latch: &Arc<Latch>, tasks: usize) {
        // The first shard has the log.
        for applier in self.of_shards().iter().skip(1).take(tasks / TASKS_PER_SHARD) {
            if self.to_wake.0.try_send(latch.clone()).is_ok() {
                applier.has_work.ring();
            }
        }
    }

    pub fn help_to_wake(&self) {
        if let Ok(latch) = self.to_wake.1.try_recv() {
            latch.wake_tasks();
        }
    }

    pub fn rows_applied(&self) -> Vec<u64> {
        self.of_shards().iter().map(|applier| applier.rows_applied.load(Relaxed)).collect()
    }

    fn apply_shares(&self, shard: ShardId, last: &mut Seq, applied: &mut AppliedShares) {
        let shares = &self.appliers[shard].shares;
        for in_flight in shares.try_iter().take(shares.len()) {
            for chunk in in_flight.group.chunks() {
                self.insert(&Part::of_chunk(chunk, *last), shard, last);
            }
            applied.push(in_flight);
        }
    }

    /// Adds the target's rows that come after commit `last`, and moves that on.
    #[inline]
    fn insert(&self, part: &Part<'_>, target: Target, last: &mut Seq) {
        let had = std::mem::replace(last, part.last.max(*last));
        let rows = part.filled.rows_for(target).map(|routed| (routed.row, part.context.order_of(&routed)));
        let mut rows = rows.filter(|(_, order)| order.seq > had).peekable();
        if rows.peek().is_none() {
            return;
        }
        let generation = &part.context.buffer.generation;
        if target == generation.shards() {
            let tombstones = generation.range_tombstones();
            for (row, order) in rows {
                tombstones.push(RangeTombstone { range: KeyRange::new(row.key, row.value), order });
            }
        } else {
            let rows_applied = &self.appliers[target].rows_applied;
            let mut count = rows_applied.load(Relaxed);
            generation.memtable(target).insert(rows.inspect(|_| count += 1));
            rows_applied.store(count, Relaxed);
        }
    }
}
