//! Seeing a batch through the gate, however long it has to wait.

use super::{
    attempt::{Attempt, Condition, Outcome, Verdict},
    buffers::MemoryLimit,
    gate::{AdmissionGate, Head, Paused, Step},
    waiters::Waiters,
};
use crate::{
    base::{Result, Seq, TableId},
    commit::{
        conflicts::WatchId,
        encoded::EncodedBatch,
        pipeline::{Admitted, CommitPipeline, WriteMode},
    },
    format::frame::Position,
    io::{Activity, Lane, Seniority, block_on, boxed},
    lifecycle::Lifecycle,
    space::{DiskSpace, DiskState},
    version::{RangeSet, ReadPoint, ReadState, ReadStates},
};
use futures_util::future::select;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

pub(crate) struct WriteController {
    gate: Arc<AdmissionGate>,
    waiters: Waiters,
    stalled_nanos: AtomicU64,
    pipeline: Arc<CommitPipeline>,
    disk: Arc<DiskSpace>,
    lifecycle: Arc<Lifecycle>,
    read_states: Arc<ReadStates>,
    caller: Lane,
}

/// A watch that sees every commit after `after`, and a read state that has all the others.
pub(in crate::commit) struct Watched<'a> {
    pub watch: Watch<'a>,
    pub after: Seq,
    pub read_state: Arc<ReadState>,
}

/// Lasts until it is dropped.
pub(in crate::commit) struct Watch<'a> {
    controller: &'a WriteController,
    pub id: WatchId,
}

impl WriteController {
    pub fn new(
        gate: Arc<AdmissionGate>,
        pipeline: Arc<CommitPipeline>,
        disk: Arc<DiskSpace>,
        lifecycle: Arc<Lifecycle>,
        read_states: Arc<ReadStates>,
        caller: Lane,
    ) -> Self {
        let waiters = Waiters::new(gate.clone(), lifecycle.clone());
        Self {
            gate,
            waiters,
            stalled_nanos: AtomicU64::new(0),
            pipeline,
            disk,
            lifecycle,
            read_states,
            caller,
        }
    }

    /// Gives a batch that depends on nothing its number.
    pub async fn submit(&self, batch: EncodedBatch, mode: WriteMode) -> Result<Admitted> {
        let mut attempt = Attempt::new(batch, mode);
        match self.arrive(&mut attempt, None)? {
            Step::Done(Outcome::Decided(Verdict::Admitted(admitted))) => Ok(admitted),
            first_step => boxed(|| self.submit_slowly(attempt, first_step)).await,
        }
    }

    pub fn submit_blocking(&self, batch: EncodedBatch, mode: WriteMode) -> Result<Admitted> {
        let mut attempt = Attempt::new(batch, mode);
        if mode != WriteMode::NonBlocking {
            self.caller.platform().check_may_block()?;
        }
        match self.arrive(&mut attempt, None)? {
            Step::Done(Outcome::Decided(Verdict::Admitted(admitted))) => Ok(admitted),
            first_step => {
                self.caller.platform().check_may_block()?;
                block_on(self.caller.platform(), boxed(|| self.submit_slowly(attempt, first_step)))
            }
        }
    }

    /// Whether a deferred write should first [wait for its file](Self::wait_for_deferred_file).
    #[inline]
    pub fn lacks_deferred_file(&self) -> bool {
        !self.pipeline.deferred_file().is_mapped() && self.may_defer()
    }

    /// That is quicker than waiting for the log, since making the file takes no sync. It may not get made.
    pub async fn wait_for_deferred_file(&self) -> Result<()> {
        self.lifecycle.check_process()?;
        let changed = self.lifecycle.changed();
        self.lifecycle.check_writable()?;
        select(changed, self.pipeline.deferred_file().ask()).await;
        Ok(())
    }

    /// The next opening needs room to log what it finds in the deferred file.
    #[inline]
    fn may_defer(&self) -> bool {
        self.disk.state() == DiskState::Roomy
    }

    /// Makes a deferred commit visible, and sure to survive a kill. Where only the log can do that, the writer is left
    /// to wait for it in the given mode.
    #[inline]
    pub fn finish_deferred(&self, admitted: Admitted, mode: WriteMode) -> Result<Admitted> {
        let seq = admitted.seq;
        if self.may_defer() && self.pipeline.publish_deferred(admitted)? {
            return Ok(Admitted::new(seq, None));
        }
        self.pipeline.request_sync(seq, mode)
    }

    /// Gives a batch its number, unless the condition does not hold at that very point in the order.
    pub(in crate::commit) async fn submit_if(
        &self,
        attempt: &mut Attempt,
        condition: &Condition,
    ) -> Result<Outcome> {
        match self.arrive(attempt, Some(condition))? {
            Step::Done(outcome) => Ok(outcome),
            Step::Wait(_) => boxed(|| self.wait_for_room(attempt, Some(condition.clone()))).await,
        }
    }

    /// Applies commits that are in the log already, where they take `log_bytes` up to `end`. They too wait for
    /// flushes, so recovery keeps to the budget unless the disk is full.
    pub async fn replay(
        &self,
        mut batches: EncodedBatch,
        log_bytes: usize,
        end: Position,
        limit: MemoryLimit,
    ) -> Result<()> {
        loop {
            self.lifecycle.check_health()?;
            if self.gate.try_replay(&mut batches, log_bytes, end, limit)? {
                return Ok(());
            }
            self.gate.room_made.rung().await;
        }
    }

    /// Fails if a commit to this table would be refused, whatever its size.
    pub fn check_admits(&self, table: TableId) -> Result<()> {
        self.lifecycle.check_writable()?;
        self.gate.tables().check(&[table])
    }

    /// A read point with all that had been admitted at the call, durable or not.
    /// Nothing that is read there may reach the caller until it is durable.
    pub async fn read_point_at_head(&self) -> Result<ReadPoint> {
        let (read_point, head) = self.gate.read_point_at_head()?;
        self.catch_up(head).await.map(|()| read_point)
    }

    /// Watches `ranges` from the last admitted commit on.
    pub(in crate::commit) async fn watch(&self, ranges: &RangeSet) -> Result<Watched<'_>> {
        let (id, head) = self.gate.watch(ranges.clone())?;
        let (watch, after) = (Watch { controller: self, id }, head.last);
        self.catch_up(head).await?;
        Ok(Watched { watch, after, read_state: self.read_states.current()?.clone() })
    }

    /// How long batches have waited to be admitted, in all.
    pub fn stall_time(&self) -> Duration {
        Duration::from_nanos(self.stalled_nanos.load(Relaxed))
    }

    /// Admits nothing until the guard is dropped. Writers that waited out the last pause go first, or a stream of
    /// pauses would starve them.
    pub async fn pause(&self) -> Paused<'_> {
        self.waiters.let_through().await;
        self.gate.pause()
    }

    /// A task: admits the waiting writers as room is made.
    pub async fn run_wait_queue(&self, lane: &Lane) {
        self.waiters.run(lane).await;
    }

    /// A task: sees that no writer is left waiting once writes have stopped.
    pub async fn run_stopper(&self) {
        loop {
            let changed = self.lifecycle.changed();
            if self.lifecycle.check_writable().is_err() {
                self.stop();
            }
            changed.await;
        }
    }

    /// Has every waiting writer find out why no more is admitted.
    pub fn stop(&self) {
        self.pipeline.stop();
        if self.lifecycle.check_health().is_err() {
            self.gate.buffers().give_up_share();
        }
        self.waiters.dismiss();
        self.gate.contenders.dismiss();
        self.gate.room_made.ring();
    }

    /// Frees the memtables of a database that has closed.
    pub fn release_memory(&self) {
        self.pipeline.release_memory();
        self.gate.buffers().clear();
    }

    /// No new batch overtakes a writer that is waiting for room, or a stream of small ones could starve a large one.
    #[inline]
    fn arrive(&self, attempt: &mut Attempt, condition: Option<&Condition>) -> Result<Step> {
        if self.waiters.is_anyone_waiting() && attempt.seniority == Seniority::New {
            self.lifecycle.check_writable()?;
            return self.gate.tables().check(attempt.batch.tables()).map(|()| Step::Wait(None));
        }
        self.gate.try_admit(attempt, condition)
    }

    /// Waits out whatever holds up a batch that depends on nothing.
    async fn submit_slowly(&self, mut attempt: Attempt, mut step: Step) -> Result<Admitted> {
        let mut contender = None;
        loop {
            let outcome = match step {
                Step::Done(outcome) => outcome,
                Step::Wait(_) => self.wait_for_room(&mut attempt, None).await?,
            };
            let blocker = match outcome {
                Outcome::Decided(Verdict::Admitted(admitted)) => return Ok(admitted),
                Outcome::Decided(Verdict::Blocked(blocker)) => blocker,
                Outcome::Decided(Verdict::Conflict(_)) | Outcome::Unchecked => {
                    unreachable!("it has no condition")
                }
            };
            // With a ticket, it cannot be kept waiting by the leases that are taken later.
            let contender = contender.get_or_insert_with(|| self.gate.contenders.join());
            attempt.contend_as(contender);
            let (waited, _) = self.count_stall(contender.wait_for(&blocker)).await;
            waited?;
            step = self.arrive(&mut attempt, None)?;
        }
    }

    async fn wait_for_room(&self, attempt: &mut Attempt, condition: Option<Condition>) -> Result<Outcome> {
        // One refusal of disk space then answers everyone who was waiting for it.
        attempt.waiting_since.get_or_insert_with(|| self.disk.log_requests.round());
        let (outcome, stalled) = self.count_stall(self.waiters.wait(attempt, condition, &self.caller)).await;
        attempt.stalled += stalled;
        outcome
    }

    /// Returns how long it took, too.
    async fn count_stall<T>(&self, waiting: impl Future<Output = T>) -> (T, Duration) {
        self.caller.note(Activity::Stall);
        let began = self.caller.now();
        let outcome = waiting.await;
        let stalled = self.caller.now() - began;
        self.stalled_nanos.fetch_add(stalled.as_nanos() as u64, Relaxed);
        (outcome, stalled)
    }

    /// Returns once the memtables have every commit up to the head.
    async fn catch_up(&self, Head { last, backlog }: Head) -> Result<()> {
        if let Some(backlog) = backlog {
            return self.pipeline.catch_up(backlog);
        }
        let published = async { self.pipeline.request_sync(last, WriteMode::NonBlocking)?.outcome().await };
        // The commit is another's, so a failure means only that this caller cannot write.
        published.await.map_err(|_| self.lifecycle.refusal())
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if self.controller.lifecycle.check_process().is_ok() {
            self.controller.gate.conflicts().unwatch(self.id);
        }
    }
}
