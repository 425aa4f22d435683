//! Getting a group's rows into the memtables, and releasing its writers.

use super::{Commits, Group, State};
use crate::{
    base::KeyRange,
    format::row::{Kind, Row},
    io::{Bell, Lane},
    memtable::{RangeTombstone, WriteOrder},
    ring::ShardId,
};
use crossbeam_channel::{Receiver, Sender};
use parking_lot::{Mutex, MutexGuard, Once};
use smallvec::SmallVec;
use std::sync::{
    Arc,
    atomic::{
        AtomicU64, AtomicUsize,
        Ordering::{AcqRel, Acquire, Relaxed},
    },
};

/// Whoever writes a group applies it too if it has no more operations than this. A shard does that
/// while its write is in flight, but a caller's write blocks, and waits for whatever it does first.
const KEPT_BY_A_SHARD: usize = 192;
const KEPT_BY_A_CALLER: usize = 8;

/// A group that has left the queue and is not yet visible.
pub(super) struct Flight {
    pub group: Group,
    /// Its write, and each share that has not been applied.
    unfinished: AtomicUsize,
    /// Its dealing, and each share that has not been applied.
    unapplied: AtomicUsize,
    dealt: Once,
}

/// Rows of a group: the offset of each, and its commit's place in the group.
type Places = SmallVec<[(u32, u32); 2]>;

/// The rows of a flight that one shard owns.
struct Share {
    flight: Arc<Flight>,
    rows: Places,
}

/// The shares waiting for one shard, in commit order. `Budget::queue` bounds them.
pub(super) struct Inbox {
    sender: Sender<Share>,
    /// Holding this is the right to write the shard's memtables. It can be borrowed from an idle shard.
    receiver: Mutex<Receiver<Share>>,
    bell: Bell,
    pub rows_applied: AtomicU64,
}

impl Default for Inbox {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self { sender, receiver: Mutex::new(receiver), bell: Bell::default(), rows_applied: 0.into() }
    }
}

impl State {
    pub(super) fn launch(&mut self, group: Group) -> Arc<Flight> {
        let flight =
            Arc::new(Flight { group, unfinished: 1.into(), unapplied: 1.into(), dealt: Once::new() });
        self.flights.push_back(flight.clone());
        flight
    }
}

impl Commits {
    /// Gets each row on its way to the memtable of the shard that owns its vnode.
    pub(super) fn deal(&self, flight: &Arc<Flight>, lane: &Lane) {
        let kept = if lane.is_caller() { KEPT_BY_A_CALLER } else { KEPT_BY_A_SHARD };
        self.send_shares(flight);
        for (shard, inbox) in self.inboxes.iter().enumerate().filter(|(_, inbox)| !inbox.sender.is_empty()) {
            if flight.group.operations > kept || !self.try_apply(shard) {
                inbox.bell.ring();
            }
        }
    }

    /// The log's holder does this before it lets go, so shares are sent in commit order.
    fn send_shares(&self, flight: &Arc<Flight>) {
        flight.dealt.call_once(|| {
            for (shard, rows) in flight.group.sort_rest() {
                flight.unfinished.fetch_add(1, AcqRel);
                flight.unapplied.fetch_add(1, AcqRel);
                let _ = self.inboxes[shard].sender.send(Share { flight: flight.clone(), rows });
            }
            flight.unapplied.fetch_sub(1, AcqRel);
        });
    }

    /// Shows the state with every admitted row in its memtable. A long queue is left to the shards.
    pub(super) async fn caught_up<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        loop {
            let changed = self.progress.listen();
            {
                let state = self.state.lock();
                if state.queued < self.budget.queue || state.failure.is_some() {
                    return look(&mut self.catch_up(state));
                }
            }
            changed.await;
        }
    }

    /// Puts every admitted row in its memtable. This may let go of the lock for a while.
    pub(super) fn catch_up<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        loop {
            let Some(flight) =
                state.flights.iter().find(|flight| flight.unapplied.load(Acquire) > 0).cloned()
            else {
                state.groups.iter_mut().for_each(|group| self.apply_rest(group));
                return state;
            };
            drop(state);
            self.send_shares(&flight);
            for (shard, inbox) in self.inboxes.iter().enumerate() {
                if flight.unapplied.load(Acquire) > 0 {
                    self.apply(shard, inbox.receiver.lock());
                }
            }
            state = self.state.lock();
        }
    }

    /// Applies the shares that their owners have not got to, since only they now hold up the flight.
    pub(super) fn help_apply(&self, flight: &Flight) {
        for shard in 0..self.inboxes.len() {
            if flight.unfinished.load(Acquire) > 1 {
                self.try_apply(shard);
            }
        }
    }

    /// A shard's task: applies the shares that are handed to it.
    pub async fn run_applier(&self, shard: ShardId) {
        loop {
            self.inboxes[shard].bell.rung().await;
            self.apply(shard, self.inboxes[shard].receiver.lock());
            self.lanes[shard].yield_now().await;
        }
    }

    fn try_apply(&self, shard: ShardId) -> bool {
        self.inboxes[shard].receiver.try_lock().map(|receiver| self.apply(shard, receiver)).is_some()
    }

    fn apply(&self, shard: ShardId, receiver: MutexGuard<'_, Receiver<Share>>) {
        let mut applied = SmallVec::<[Arc<Flight>; 2]>::new();
        for Share { flight, rows } in receiver.try_iter().take(receiver.len()) {
            self.insert(&flight.group, shard, &rows);
            flight.unapplied.fetch_sub(1, AcqRel);
            applied.push(flight);
        }
        // Waking writers runs their code and may lose us the CPU, so the memtables are let go first.
        drop(receiver);
        applied.iter().for_each(|flight| self.land(flight));
    }

    /// Needs every earlier group to have been applied.
    pub(super) fn apply_rest(&self, group: &mut Group) {
        if group.applied.0 < group.rows.len() {
            group.sort_rest().for_each(|(shard, rows)| self.insert(group, shard, &rows));
            group.applied = (group.rows.len(), group.commits as u32);
        }
    }

    fn insert(&self, group: &Group, shard: ShardId, rows: &Places) {
        let row = |&(offset, commit): &(u32, u32)| {
            (Row::at(&group.rows, offset as usize), group.order(offset, commit))
        };
        group.generation.memtable(shard).insert(rows.iter().map(row));
        self.inboxes[shard].rows_applied.fetch_add(rows.len() as u64, Relaxed);
    }

    /// Counts one piece of a flight as done, and publishes every flight that now has no gap before it.
    pub(super) fn land(&self, flight: &Flight) {
        if flight.unfinished.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        let landed = self.announce(|state| {
            let mut landed = SmallVec::<[Arc<Flight>; 2]>::new();
            while let Some(flight) = state.flights.pop_front_if(|flight| flight.unfinished.load(Acquire) == 0)
            {
                self.read_states.publish(flight.group.last());
                state.queued -= flight.group.rows.len();
                landed.push(flight);
            }
            landed
        });
        landed.iter().for_each(|flight| flight.group.latch.set(Ok(())));
    }
}

impl Group {
    /// Applies the range deletes that have not been, and sorts the other such rows by owner.
    fn sort_rest(&self) -> impl Iterator<Item = (ShardId, Places)> + use<> {
        let mut shares = SmallVec::<[Places; 4]>::from_elem(Places::new(), self.generation.shards());
        let (mut range_tombstones, mut rest, mut commit) =
            (Vec::new(), &self.rows[self.applied.0..], self.applied.1 + 1);
        while !rest.is_empty() {
            let offset = (self.rows.len() - rest.len()) as u32;
            let row = Row::take(&mut rest).expect("rows are checked when they are read from disk");
            match row.kind {
                Kind::Commit => commit += 1,
                Kind::RangeDelete => range_tombstones.push(RangeTombstone {
                    range: KeyRange::new(row.key, row.value),
                    order: self.order(offset, commit),
                }),
                _ => shares[self.generation.owner(row.key)].push((offset, commit)),
            }
        }
        if !range_tombstones.is_empty() {
            self.generation.delete_range(range_tombstones);
        }
        shares.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty())
    }

    fn order(&self, offset: u32, commit: u32) -> WriteOrder {
        WriteOrder { seq: self.after.plus(commit.into()), step: offset }
    }
}
