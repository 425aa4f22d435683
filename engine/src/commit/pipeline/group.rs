//! Batches that share one write to the log.

use crate::{
    base::Seq,
    commit::{encoded::EncodedBatch, write_buffer::WriteBuffer},
    io::{Latch, Time},
};
use parking_lot::Once;
use std::sync::{
    Arc,
    atomic::{
        AtomicUsize,
        Ordering::{AcqRel, Acquire},
    },
};

/// What a writer does once its batch is admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteMode {
    /// It blocks until the commit is done. So if the log is idle it writes the group itself: two hand-offs
    /// between threads cost a third of a sync.
    Blocking,
    /// It waits later, or without blocking.
    NonBlocking,
    /// It does not wait, and wants its rows visible at once.
    Deferred,
}

/// A commit that has its place in the order.
pub(crate) struct Admitted {
    pub seq: Seq,
    /// Set when it is durable and visible.
    pub latch: Arc<Latch>,
}

pub(super) struct Group {
    pub rows: Vec<u8>,
    /// The last commit before the group.
    pub after: Seq,
    pub commits: u64,
    pub operations: usize,
    /// How many callers wait for it to be durable.
    pub waiters: u64,
    /// While nobody does, it is not written before this time.
    pub deferred_until: Option<Time>,
    /// What has been put in the memtables ahead of the log.
    pub applied: Prefix,
    pub buffer: Arc<WriteBuffer>,
    pub latch: Arc<Latch>,
}

/// The first batches of a group.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix {
    pub bytes: usize,
    pub commits: u32,
}

impl Group {
    /// Takes the rows out of `first`.
    pub fn new(first: &mut EncodedBatch, after: Seq, buffer: &Arc<WriteBuffer>, latch: Arc<Latch>) -> Self {
        Self {
            operations: first.operations(),
            commits: first.commits(),
            rows: first.take_rows(),
            after,
            waiters: 0,
            deferred_until: None,
            applied: Prefix::default(),
            buffer: buffer.clone(),
            latch,
        }
    }

    #[inline]
    pub fn append(&mut self, batch: &EncodedBatch) {
        self.rows.extend_from_slice(batch.rows());
        self.commits += batch.commits();
        self.operations += batch.operations();
    }

    pub fn last(&self) -> Seq {
        self.after.plus(self.commits)
    }

    pub fn add_waiter(&mut self) {
        self.waiters += 1;
        self.deferred_until = None;
    }
}

/// A group that takes no more batches, and has not been published.
pub(super) struct GroupInFlight {
    pub group: Group,
    /// Its write, and each shard's share of its rows that has not been applied.
    unfinished: AtomicUsize,
    /// Its routing, and each share that has not been applied.
    unapplied: AtomicUsize,
    routing: Once,
}

impl GroupInFlight {
    pub fn new(group: Group) -> Arc<Self> {
        Arc::new(Self { group, unfinished: 1.into(), unapplied: 1.into(), routing: Once::new() })
    }

    /// Runs `route` unless it has been run, and waits for it if another thread is running it.
    pub fn route_once(&self, route: impl FnOnce()) {
        self.routing.call_once(|| {
            route();
            self.unapplied.fetch_sub(1, AcqRel);
        });
    }

    pub fn add_share(&self) {
        self.unfinished.fetch_add(1, AcqRel);
        self.unapplied.fetch_add(1, AcqRel);
    }

    pub fn note_share_applied(&self) {
        self.unapplied.fetch_sub(1, AcqRel);
    }

    pub fn is_applied(&self) -> bool {
        self.unapplied.load(Acquire) == 0
    }

    /// Counts its write or an applied share as done, and says whether that was the last.
    pub fn finish_part(&self) -> bool {
        self.unfinished.fetch_sub(1, AcqRel) == 1
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }
}
