//! Getting a group's rows into the memtables of the shards that own them.

use super::group::{Group, GroupInFlight, Prefix};
use crate::{
    base::KeyRange,
    format::row::{Kind, Row},
    io::Bell,
    memtable::{RangeTombstone, WriteOrder},
    ring::ShardId,
};
use crossbeam_channel::{Receiver, Sender};
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// A group for each share that has been applied. The caller must count each as a finished part, which may wake
/// writers: that runs their code, and so comes after the memtables have been let go.
pub(super) type AppliedShares = SmallVec<[Arc<GroupInFlight>; 2]>;

/// Where a row is in its group.
#[derive(Clone, Copy)]
struct RowAddress {
    offset: u32,
    /// The first commit of the group is 1.
    commit: u32,
}

type RowAddresses = SmallVec<[RowAddress; 2]>;

/// The rows of a group that one shard owns.
struct Share {
    in_flight: Arc<GroupInFlight>,
    rows: RowAddresses,
}

/// The shares that wait for one shard, in commit order. `Budget::queue` bounds them.
struct Inbox {
    sender: Sender<Share>,
    /// Holding this is the right to write the shard's memtables. It can be borrowed from an idle shard.
    receiver: Mutex<Receiver<Share>>,
    filled: Bell,
    rows_applied: AtomicU64,
}

pub(super) struct Appliers {
    inboxes: Vec<Inbox>,
}

impl Appliers {
    pub fn new(shards: usize) -> Self {
        let inbox = |_| {
            let (sender, receiver) = crossbeam_channel::unbounded();
            Inbox { sender, receiver: Mutex::new(receiver), filled: Bell::default(), rows_applied: 0.into() }
        };
        Self { inboxes: (0..shards).map(inbox).collect() }
    }

    /// Sends each shard its share. Those of a group of up to `most_kept` operations are applied here.
    pub fn route(&self, in_flight: &Arc<GroupInFlight>, most_kept: usize) -> AppliedShares {
        self.send_shares(in_flight);
        let is_kept = in_flight.group.operations <= most_kept;
        let mut applied = AppliedShares::new();
        for (shard, inbox) in self.inboxes.iter().enumerate().filter(|(_, inbox)| !inbox.sender.is_empty()) {
            match is_kept.then(|| inbox.receiver.try_lock()).flatten() {
                Some(receiver) => self.apply(shard, receiver, &mut applied),
                None => inbox.filled.ring(),
            }
        }
        applied
    }

    /// Applies the shares that their owners have not got to, and leaves those that they are at.
    pub fn help(&self, in_flight: &GroupInFlight) -> AppliedShares {
        let mut applied = AppliedShares::new();
        for (shard, inbox) in self.inboxes.iter().enumerate() {
            if !in_flight.is_applied()
                && let Some(receiver) = inbox.receiver.try_lock()
            {
                self.apply(shard, receiver, &mut applied);
            }
        }
        applied
    }

    /// Returns once all of the group's rows are in the memtables. Every earlier group's must be.
    pub fn complete(&self, in_flight: &Arc<GroupInFlight>) -> AppliedShares {
        self.send_shares(in_flight);
        let mut applied = AppliedShares::new();
        for (shard, inbox) in self.inboxes.iter().enumerate() {
            if !in_flight.is_applied() {
                self.apply(shard, inbox.receiver.lock(), &mut applied);
            }
        }
        applied
    }

    /// Waits for shares to be sent to a shard, and applies them.
    pub async fn serve(&self, shard: ShardId) -> AppliedShares {
        self.inboxes[shard].filled.rung().await;
        let mut applied = AppliedShares::new();
        self.apply(shard, self.inboxes[shard].receiver.lock(), &mut applied);
        applied
    }

    /// Applies a group that is still in the queue. Every earlier group must have been applied.
    pub fn apply_ahead(&self, group: &mut Group) {
        if group.applied.bytes < group.rows.len() {
            for (shard, rows) in shares_of(group) {
                self.insert(group, shard, &rows);
            }
            group.applied = Prefix { bytes: group.rows.len(), commits: group.commits as u32 };
        }
    }

    pub fn rows_applied(&self) -> Vec<u64> {
        self.inboxes.iter().map(|inbox| inbox.rows_applied.load(Relaxed)).collect()
    }

    /// The log's holder does this before it lets go, so shares are sent in commit order.
    fn send_shares(&self, in_flight: &Arc<GroupInFlight>) {
        in_flight.route_once(|| {
            for (shard, rows) in shares_of(&in_flight.group) {
                in_flight.add_share();
                let share = Share { in_flight: in_flight.clone(), rows };
                self.inboxes[shard].sender.send(share).expect("an inbox has both ends");
            }
        });
    }

    fn apply(&self, shard: ShardId, receiver: MutexGuard<'_, Receiver<Share>>, applied: &mut AppliedShares) {
        for Share { in_flight, rows } in receiver.try_iter().take(receiver.len()) {
            self.insert(&in_flight.group, shard, &rows);
            in_flight.note_share_applied();
            applied.push(in_flight);
        }
    }

    fn insert(&self, group: &Group, shard: ShardId, rows: &[RowAddress]) {
        let row =
            |&address: &RowAddress| (Row::at(&group.rows, address.offset as usize), order(group, address));
        group.buffer.generation.memtable(shard).insert(rows.iter().map(row));
        self.inboxes[shard].rows_applied.fetch_add(rows.len() as u64, Relaxed);
    }
}

/// Sorts the rows that have not been applied by owner. Range deletes have no one owner, and are applied here.
fn shares_of(group: &Group) -> impl Iterator<Item = (ShardId, RowAddresses)> + use<> {
    let generation = &group.buffer.generation;
    let mut shares = SmallVec::<[RowAddresses; 4]>::from_elem(RowAddresses::new(), generation.shards());
    let mut range_tombstones = Vec::new();
    let mut rest = &group.rows[group.applied.bytes..];
    let mut commit = group.applied.commits + 1;
    while !rest.is_empty() {
        let address = RowAddress { offset: (group.rows.len() - rest.len()) as u32, commit };
        let row = Row::take(&mut rest).expect("rows are checked when they are read from disk");
        match row.kind {
            Kind::Commit => commit += 1,
            Kind::RangeDelete => range_tombstones.push(RangeTombstone {
                range: KeyRange::new(row.key, row.value),
                order: order(group, address),
            }),
            _ => shares[generation.owner(row.key)].push(address),
        }
    }
    if !range_tombstones.is_empty() {
        generation.delete_range(range_tombstones);
    }
    shares.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty())
}

fn order(group: &Group, address: RowAddress) -> WriteOrder {
    WriteOrder { seq: group.after.plus(address.commit.into()), step: address.offset }
}
