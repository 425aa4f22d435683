//! A batch's way into the queue: a number and a place under the lock, and all the rest outside it.

use super::{
    backlog::Backlog,
    chunk::{ChunkContext, Prefix, Reservation},
    group::GroupInFlight,
    log_state::Borrower,
    queue::{GroupQueue, LogWrite},
};
use crate::{
    base::{Result, Seq, Timed},
    commit::{allowance::Allowance, encoded::EncodedBatch, write_buffer::WriteBuffer},
    io::{Lane, Latch, Time},
};
use std::{
    sync::{Arc, MutexGuard},
    time::Duration,
};

/// How long a group of deferred writes waits for more before it is written.
const DEFERRAL: Duration = Duration::from_millis(1);
/// A blocking writer writes a group of up to this many rows itself.
const WRITTEN_BY_A_CALLER: usize = 256;

/// What a writer does once its batch is admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteMode {
    /// It blocks until the commit is done. So if the log is idle it writes the group itself: two hand-offs
    /// between threads cost a third of a sync.
    Blocking,
    /// It waits later, or without blocking.
    NonBlocking,
    /// It does not wait for the log, and publishes the commit itself.
    Deferred,
}

/// A commit that has its place in the order.
pub(crate) struct Admitted {
    pub seq: Seq,
    /// Set when it is durable and visible. `None` if the writer has nothing to wait for.
    pub latch: Option<Arc<Latch>>,
    /// For a deferred one, which is then spared a search of the queue.
    pub(super) prefix: Option<Prefix>,
}

impl Admitted {
    pub(in crate::commit) fn new(seq: Seq, latch: Option<Arc<Latch>>) -> Self {
        Self { seq, latch, prefix: None }
    }

    /// Lets go of the queue's memory, for a writer that may be parked.
    pub(in crate::commit) fn detach(&mut self) {
        self.prefix = None;
    }

    pub async fn outcome(self) -> Result<()> {
        match self.latch {
            Some(latch) => latch.outcome().await,
            None => Ok(()),
        }
    }
}

/// The queue, locked so that a batch can be given the next number.
pub(in crate::commit) struct Intake<'a> {
    queue: Timed<MutexGuard<'a, GroupQueue>>,
    caller: &'a Lane,
}

/// A batch's place in a chunk. Later commits may wait until it has been filled.
#[must_use]
pub(in crate::commit) struct Place {
    reservation: Reservation,
    seq: Seq,
    mode: WriteMode,
    /// The chunk has taken its rows as they were, so they are there already.
    pub(super) is_adopted: bool,
    /// It begins a group of deferred writes, whose time the log's task must keep.
    pub(super) sets_timer: bool,
}

/// What is left to do once the caller has let go of its own locks, since it may run other writers' code.
#[must_use]
pub(in crate::commit) struct Work(pub(super) Option<Task>);

pub(super) enum Task {
    WakeLog,
    Write(LogWrite),
    Replay(Arc<GroupInFlight>, Reservation),
    Announce,
}

impl<'a> Intake<'a> {
    #[inline]
    pub(super) fn new(queue: Timed<MutexGuard<'a, GroupQueue>>, caller: &'a Lane) -> Self {
        Self { queue, caller }
    }

    #[inline]
    pub fn last(&self) -> Seq {
        self.queue.last()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.queue.is_full()
    }

    #[inline]
    pub fn log_room(&self) -> usize {
        self.queue.log_usage().available
    }

    #[inline]
    pub fn allowance(&mut self) -> &mut Allowance {
        &mut self.queue.allowance
    }

    /// The admitted commits after `applied`. `None` if there is a huge batch, which would take a caller too long to apply.
    pub fn backlog(&self, applied: Seq) -> Option<Backlog> {
        (!self.queue.has_huge_batch()).then(|| self.queue.backlog(applied, self.last()))
    }

    /// Gives a batch the next number, if the allowance covers it and the newest chunk has a place for it.
    #[inline]
    pub fn push_allowed(&mut self, batch: &EncodedBatch, mode: WriteMode) -> Option<Place> {
        let reservation = self.queue.push_allowed(batch)?;
        Some(self.place(reservation, mode))
    }

    /// Gives a batch the next number. The log must have room for it.
    pub fn push(&mut self, batch: &mut EncodedBatch, buffer: &Arc<WriteBuffer>, mode: WriteMode) -> Place {
        let reservation = self.queue.push(batch, buffer, self.caller.platform());
        let group = self.queue.newest();
        let sets_timer = mode == WriteMode::Deferred && group.commits() == 1;
        if sets_timer {
            group.deferred_until = Some(self.caller.now() + DEFERRAL);
        }
        Place { is_adopted: reservation.is_adopted(), sets_timer, ..self.place(reservation, mode) }
    }

    #[inline]
    fn place(&mut self, reservation: Reservation, mode: WriteMode) -> Place {
        let group = self.queue.newest();
        group.waiters += u32::from(mode != WriteMode::Deferred);
        Place { reservation, seq: group.last(), mode, is_adopted: false, sets_timer: false }
    }

    /// Counts another waiter of an unpublished commit, and returns what to wait on.
    pub(super) fn add_waiter(&mut self, seq: Seq) -> Arc<Latch> {
        self.queue.add_waiter(seq)
    }

    /// Sees to it that a group which has come due is written: by the log's task, or by this caller if it will block.
    /// Such a caller gives the time at which it arrived.
    #[inline]
    pub fn dispatch(mut self, blocks_since: Option<Time>) -> Work {
        if let Some(now) = blocks_since.filter(|_| self.queue.log.is_idle()) {
            // Beside busy threads, the shard that keeps the time may be milliseconds late.
            self.queue.window.close_if_due(now);
        }
        Work(match self.queue.due_group() {
            Some(due)
                if blocks_since.is_some()
                    && due.rows() <= WRITTEN_BY_A_CALLER
                    && self.queue.may_lend_log() =>
            {
                Some(Task::Write(self.queue.borrow_log(Borrower::Caller)))
            }
            Some(_) => Some(Task::WakeLog),
            None => None,
        })
    }

    /// Adds commits that recovery has read from the log.
    pub fn replay(mut self, batches: &mut EncodedBatch, buffer: &Arc<WriteBuffer>) -> Work {
        let latch = Latch::new(self.caller.platform(), Duration::ZERO);
        let context = ChunkContext::new(self.last(), buffer.clone(), latch);
        let (in_flight, reservation) = self.queue.push_replayed(batches, context);
        Work(Some(Task::Replay(in_flight, reservation)))
    }

    /// Goes on from a commit that is in a version and not in the log. It had this many bytes, unless it is a jump.
    /// It must have been published, since whoever finds it the last commit may wait for it.
    pub fn skip_to(mut self, seq: Seq, ingested_bytes: Option<u64>) -> Work {
        self.queue.skip_to(seq, ingested_bytes);
        Work(Some(Task::Announce))
    }
}

impl Place {
    /// Copies and routes the rows of the batch that it was given to.
    #[inline]
    pub(super) fn fill(self, batch: &EncodedBatch) -> Admitted {
        let Self { reservation, seq, mode, .. } = self;
        let admitted = match mode {
            WriteMode::Deferred => Admitted { seq, latch: None, prefix: Some(reservation.prefix()) },
            _ => Admitted::new(seq, Some(reservation.context().latch.clone())),
        };
        reservation.fill(batch.rows(), ChunkContext::route);
        admitted
    }
}

impl WriteMode {
    /// For [`Intake::dispatch`]. The clock is read before the lock is taken.
    #[inline]
    pub(in crate::commit) fn blocks_since(self, clock: &Lane) -> Option<Time> {
        (self == Self::Blocking).then(|| clock.now())
    }
}
