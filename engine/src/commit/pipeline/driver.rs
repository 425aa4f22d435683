//! Does what the queue calls for: writes the log, applies rows and releases writers.

use super::{
    appliers::{AppliedShares, Appliers},
    backlog::Backlog,
    barging_mutex::BargingMutex,
    chunk::{ChunkContext, wait_for_routing},
    counts::Counts,
    group::GroupInFlight,
    intake::{Admitted, Intake, Place, Task, Work, WriteMode},
    log_room::LogUsage,
    log_state::{LogState, Start},
    overlap::Overlap,
    queue::{GroupQueue, LogWrite, NextWrite, Written},
    values::ValueWriters,
    window::GroupCommitWindow,
};
use crate::{
    base::{Error, ErrorKind, Result, Seq, Serial, Timed},
    commit::encoded::EncodedBatch,
    format::{DatabaseId, frame::Position},
    io::{Activity, Bell, CommitTime, Event, LONG_WRITE, Lane, Latch, Location, Time, at_once, shield},
    lifecycle::Lifecycle,
    log::{Appending, DeferredFile, LogGroup, LogWriter, Segment},
    memory::{Budget, MemoryUse},
    ring::ShardId,
    version::ReadStates,
};
use crossbeam_channel::Sender;
use crossbeam_utils::CachePadded;
use futures_util::{StreamExt, future::join};
use smallvec::smallvec;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, MutexGuard},
    time::Duration,
};

/// Whoever writes a group applies it too if it has no more rows than this. A shard does that
/// while its write is in flight, but a caller's write blocks, and waits for whatever it does first.
const APPLIED_BY_A_SHARD: usize = 192;
const APPLIED_BY_A_CALLER: usize = 8;
const SLOW_WRITE: Duration = Duration::from_secs(1);

pub(crate) struct PipelineConfig {
    pub database: DatabaseId,
    /// Writes stop if this file is deleted.
    pub manifest: Location,
    pub budget: Budget,
    pub sync_window: Option<Duration>,
    pub log_writes: Option<usize>,
    pub deferred: Arc<DeferredFile>,
    pub values: Arc<ValueWriters>,
}

/// Numbers, logs, applies and publishes commits. Who may make one is the write controller's affair.
pub(crate) struct CommitPipeline {
    queue: CachePadded<BargingMutex<GroupQueue>>,
    appliers: Appliers,
    segments: Sender<Segment>,
    deferred: Arc<DeferredFile>,
    /// Rung for the log's task when a group is due, or a time that it keeps has moved.
    write_due: Bell,
    /// Notified when commits are published, when a seal is done, and when writes stop.
    progressed: Event,
    room_made: Arc<Bell>,
    lifecycle: Arc<Lifecycle>,
    read_states: Arc<ReadStates>,
    caller: Lane,
}

/// A write whose last frame is in flight.
struct Begun {
    /// `None` for a seal.
    group: Option<Arc<GroupInFlight>>,
    appending: Appending,
    value_bytes: usize,
    began: Time,
    start: Start,
}

pub(crate) fn outcome_unknown(cause: &Error) -> Error {
    Error::new(ErrorKind::OutcomeUnknown, format!("the commit may or may not be stored: {cause}"))
}

impl CommitPipeline {
    /// `room_made` is rung when the queue gets shorter or the log gets a segment.
    pub fn new(
        config: PipelineConfig,
        lifecycle: Arc<Lifecycle>,
        read_states: Arc<ReadStates>,
        room_made: Arc<Bell>,
        caller: Lane,
    ) -> Self {
        // Bounded by the room that writers ask for.
        let (segments, supply) = crossbeam_channel::unbounded();
        let writer = LogWriter::new(config.database, config.manifest, &config.budget, supply);
        let window = GroupCommitWindow::new(config.sync_window);
        Self {
            queue: CachePadded::new(BargingMutex::new(GroupQueue::new(
                read_states.visible(),
                LogState::new(writer, Overlap::new(config.log_writes)),
                window,
                &config.budget,
                caller.memory().charge(MemoryUse::Batches, 0),
                config.values,
            ))),
            appliers: Appliers::new(config.budget.shards),
            segments,
            deferred: config.deferred,
            write_due: Bell::default(),
            progressed: Event::default(),
            room_made,
            lifecycle,
            read_states,
            caller,
        }
    }

    /// If the database is writable while this is held, a batch that is pushed will get its answer.
    #[inline]
    pub(in crate::commit) fn intake(&self) -> Intake<'_> {
        Intake::new(self.lock_queue(), &self.caller)
    }

    /// Does a writer's part once it has let go of the lock.
    #[inline]
    pub(in crate::commit) fn fill(
        &self,
        place: Place,
        batch: &EncodedBatch,
        Work(mut task): Work,
    ) -> Admitted {
        // The log can write rows that were adopted while they are routed.
        let wakes_early = place.is_adopted && task.take_if(|task| matches!(task, Task::WakeLog)).is_some();
        if wakes_early || place.sets_timer {
            self.write_due.ring();
        }
        let admitted = place.fill(batch);
        self.run(Work(task));
        admitted
    }

    #[inline]
    pub(in crate::commit) fn run(&self, Work(task): Work) {
        match task {
            None => {}
            Some(Task::WakeLog) => self.write_due.ring(),
            Some(Task::Write(write)) => at_once(async {
                if let Some(begun) = self.begin_write(&self.caller, write).await {
                    self.end_write(&self.caller, begun).await;
                }
            }),
            Some(Task::Replay(in_flight, reservation)) => {
                reservation.fill(&[], ChunkContext::route);
                self.hand_out(&in_flight, &self.caller);
                self.finish_part(&in_flight);
            }
            Some(Task::Announce) => self.progressed.notify(),
        }
    }

    #[inline]
    pub(in crate::commit) fn deferred_file(&self) -> &DeferredFile {
        &self.deferred
    }

    /// Every commit up to this one is in the memtables.
    #[inline]
    pub(in crate::commit) fn applied(&self) -> Seq {
        self.read_states.visible().max(self.appliers.caught_up())
    }

    /// Puts the commits in the memtables, and shows them to nobody.
    pub(in crate::commit) fn catch_up(&self, backlog: Backlog) -> Result<()> {
        self.contain_panic(|| {
            self.appliers.catch_up(&backlog);
            Ok(())
        })
    }

    /// Makes a deferred commit and all before it visible, if they can be made to survive a kill without the log.
    /// Says whether it is visible.
    #[inline]
    pub(in crate::commit) fn publish_deferred(&self, admitted: Admitted) -> Result<bool> {
        let (after, last) = (self.read_states.visible(), admitted.seq);
        self.contain_panic(|| {
            let backlog = match admitted.prefix {
                _ if last <= after => return Ok(true),
                Some(own) if own.slab.context.after <= after => {
                    Backlog { after, last, chunks: smallvec![own] }
                }
                _ => self.lock_queue().backlog(after, last),
            };
            // A failure empties the queue, and leaves the file to the next opening.
            let is_healthy = || self.lifecycle.check_health().is_ok();
            if !(is_healthy() && backlog.take_extents(&self.deferred)) {
                return Ok(false);
            }
            for part in backlog.parts() {
                if !part.save() {
                    return Ok(false);
                }
                self.appliers.apply_ahead(&part);
            }
            self.read_states.publish_early(last);
            Ok(is_healthy())
        })
    }

    pub(in crate::commit) fn room_made(&self) -> Arc<Bell> {
        self.room_made.clone()
    }

    /// The last commit that has been admitted.
    pub fn last(&self) -> Seq {
        self.lock_queue().last()
    }

    /// Where the durable commits end, if this opening has written any.
    pub fn log_end(&self) -> Option<Position> {
        self.lock_queue().log_end()
    }

    pub fn stats(&self) -> PipelineStats {
        let queue = self.lock_queue();
        PipelineStats {
            counts: queue.counts(),
            sync_window: queue.window.length(),
            shard_rows: self.appliers.rows_applied(),
        }
    }

    /// Joins the waiters of a commit that has been admitted, so that it is written without delay.
    pub fn request_sync(&self, seq: Seq, mode: WriteMode) -> Result<Admitted> {
        self.lifecycle.check_process()?;
        let already_durable = || Ok(Admitted::new(seq, None));
        if seq <= self.read_states.durable() {
            return already_durable();
        }
        let blocks_since = mode.blocks_since(&self.caller);
        self.contain_panic(|| {
            let mut intake = self.intake();
            if seq <= self.read_states.durable() {
                return already_durable();
            }
            self.lifecycle.check_health().map_err(|cause| outcome_unknown(&cause))?;
            let latch = intake.add_waiter(seq);
            self.run(intake.dispatch(blocks_since));
            Ok(Admitted::new(seq, Some(latch)))
        })
    }

    /// Waits for a commit that need not have been admitted yet, unless it never can be.
    pub async fn wait_until_durable(&self, seq: Seq) -> Result<()> {
        self.lifecycle.check_process()?;
        self.wait_for(|queue| {
            if seq <= self.read_states.durable() {
                return Some(Ok(()));
            }
            let is_admitted = seq <= queue.last();
            let may_come =
                if is_admitted { self.lifecycle.check_health() } else { self.lifecycle.check_writable() };
            may_come.err().map(Err)
        })
        .await
    }

    /// Ready once there has been progress since this call.
    pub fn progressed(&self) -> impl Future<Output = ()> + Unpin {
        self.progressed.listen()
    }

    pub fn log_usage(&self) -> LogUsage {
        self.lock_queue().log_usage()
    }

    /// Hands the log its next segment.
    pub fn add_segment(&self, segment: Segment) {
        let size = segment.size as usize;
        // A log that has failed takes no more.
        if self.segments.send(segment).is_ok() {
            self.lock_queue().add_segment(size);
            self.room_made.ring();
        }
    }

    /// They are opened again when they are next written to.
    pub fn close_segments(&self) {
        if let Some(writer) = self.lock_queue().log.writer() {
            writer.close_segments();
        }
    }

    /// Waits for every admitted commit, has the log give up its segments, and returns where it ends if they were
    /// written to. No batch may be admitted meanwhile.
    pub async fn drain(&self) -> Option<Position> {
        self.hurry();
        self.wait_for(|queue| {
            let has_failed = self.lifecycle.check_health().is_err();
            let is_drained = if has_failed { !queue.has_waiting_groups() } else { queue.is_empty() };
            (is_drained && queue.log.writes() == 0).then(|| queue.abandon_segments())
        })
        .await
    }

    /// Acts on the end of writes: admitted commits are hurried, or after a failure given up.
    pub(in crate::commit) fn stop(&self) {
        match self.lifecycle.check_health() {
            Ok(()) => self.hurry(),
            Err(cause) => {
                // Giving up the groups frees their extents, whose records the next opening needs.
                self.deferred.unmap();
                let pending = self.lock_queue().abort();
                let unknown = outcome_unknown(&cause);
                pending.iter().for_each(|latch| latch.set(Err(unknown.clone())));
            }
        }
        self.progressed.notify();
    }

    pub(in crate::commit) fn release_memory(&self) {
        self.lock_queue().clear();
    }

    /// A caller that panics here may hold the log or have applied half a group. Nobody is left waiting for it.
    #[inline]
    pub(in crate::commit) fn contain_panic<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            let cause = Error::new(ErrorKind::Io, "a thread panicked while it was committing");
            self.end_log(&cause);
            Err(outcome_unknown(&cause))
        })
    }

    /// The first shard's task: writes every group that no caller writes itself.
    pub async fn run_log(&self, lane: &Lane) {
        let (begun, mut to_end) = futures_channel::mpsc::unbounded();
        let beginning = async move {
            while self.lifecycle.check_health().is_ok() {
                let next = self.lock_queue().next_write(lane.now());
                match next {
                    NextWrite::Now(write) => {
                        let Some(write) = self.begin_write(lane, write).await else { return };
                        let _ = begun.unbounded_send(write);
                    }
                    NextWrite::Wait(deadline) => lane.wait(self.write_due.rung(), deadline).await,
                }
            }
        };
        // Writes end in the order in which they began, whichever the device finishes first.
        let ending = async {
            while let Some(write) = to_end.next().await {
                self.end_write(lane, write).await;
            }
        };
        join(beginning, ending).await;
    }

    /// Each shard's task: applies the rows that are routed to it.
    pub async fn run_applier(&self, shard: ShardId, lane: &Lane) {
        loop {
            self.finish_shares(self.appliers.serve(shard).await);
            self.appliers.help_to_wake();
            lane.yield_now().await;
        }
    }

    #[inline]
    fn lock_queue(&self) -> Timed<MutexGuard<'_, GroupQueue>> {
        Serial::Queue.time(self.queue.lock())
    }

    fn hurry(&self) {
        self.lock_queue().hurry();
        self.write_due.ring();
    }

    fn end_log(&self, cause: &Error) {
        self.lifecycle.fail(cause);
        self.lock_queue().log.end();
        self.write_due.ring();
        self.stop();
    }

    async fn wait_for<T>(&self, mut check: impl FnMut(&mut GroupQueue) -> Option<T>) -> T {
        loop {
            let progressed = self.progressed();
            if let Some(result) = check(&mut self.lock_queue()) {
                return result;
            }
            progressed.await;
        }
    }

    /// Gives the log back once the last frame of a group or a seal is in flight. `None` if that has failed.
    async fn begin_write(&self, lane: &Lane, mut write: LogWrite) -> Option<Begun> {
        let group = write.group.clone();
        let handing_out = async {
            // A shard starts the write while this yields. Either way, it overlaps the work on the rows.
            lane.yield_now().await;
            if let Some(in_flight) = &group {
                for chunk in in_flight.group.chunks() {
                    wait_for_routing(lane, || chunk.rows_to_route()).await;
                }
                self.hand_out(in_flight, lane);
            }
        };
        let ((), begun) = join(handing_out, self.append(lane, &mut write)).await;
        let begun = begun.inspect_err(|error| self.end_log(error)).ok()?;
        self.lock_queue().log.give_back(write.writer);
        Some(begun)
    }

    async fn append(&self, lane: &Lane, write: &mut LogWrite) -> Result<Begun> {
        let LogWrite { writer, after, group, values, start } = write;
        let named = match values.take() {
            Some(values) => values.written().await?,
            None => None,
        };
        let pieces = match &named {
            Some(named) => smallvec![&named.rows[..]],
            None => {
                let _timed = Serial::Log.time(());
                group.as_ref().map(|in_flight| in_flight.group.pieces()).unwrap_or_default()
            }
        };
        let mut rows = LogGroup { after: *after, durable: None, pieces: &pieces };
        match *start {
            Start::Alone => {}
            Start::Afterwards => {
                writer.look_ahead(lane, rows).await;
                while self.lock_queue().log.writes() > 1 {
                    self.write_due.rung().await;
                }
                self.lifecycle.check_health()?;
            }
            Start::Beside { durable, .. } => {
                rows.durable = Some(durable);
                lane.note(Activity::LogOverlap);
            }
        }
        let began = lane.now();
        writer.check_presence(lane, began).await?;
        let appending = writer.append(lane, rows).await?;
        let value_bytes = named.as_ref().map_or(0, |named| named.stored_bytes);
        Ok(Begun { group: group.clone(), appending, value_bytes, began, start: *start })
    }

    /// Every earlier write must have ended.
    async fn end_write(&self, lane: &Lane, Begun { group, appending, value_bytes, began, start }: Begun) {
        let Appending { write, taken: bytes, end, device } = appending;
        if let Err(error) = write.await {
            return self.end_log(&error);
        }
        let at = lane.now();
        let written = Written { bytes, value_bytes, end, at, latency: at - began, start };
        let mut queue = self.lock_queue();
        if queue.log.has_ended() {
            return;
        }
        let Some(in_flight) = group else {
            queue.note_seal_written(written);
            drop(queue);
            self.write_due.ring();
            return self.progressed.notify();
        };
        let expects_more = self.lifecycle.check_writable().is_ok();
        let needs_shard = queue.note_group_written(&in_flight.group, written, expects_more);
        let quickest = queue.log_usage().quickest_sync;
        drop(queue);
        if needs_shard || !lane.is_caller() {
            self.write_due.ring();
        }
        if bytes + value_bytes < LONG_WRITE {
            lane.note_short_commit(CommitTime { device, taken: written.latency, quickest });
        }
        self.finish_shares(self.appliers.help(&in_flight));
        self.finish_part(&in_flight);
        // A subscriber may use the database, so it hears of this only once the group is out of the way.
        if written.latency > SLOW_WRITE {
            shield(|| tracing::warn!(bytes, time = ?written.latency, "a write to the log was slow"));
        }
    }

    fn hand_out(&self, in_flight: &Arc<GroupInFlight>, lane: &Lane) {
        let most_kept = if lane.is_caller() { APPLIED_BY_A_CALLER } else { APPLIED_BY_A_SHARD };
        self.finish_shares(self.appliers.hand_out(in_flight, self.applied(), most_kept));
    }

    fn finish_shares(&self, shares: AppliedShares) {
        shares.iter().for_each(|in_flight| self.finish_part(in_flight));
    }

    /// Counts a group's write or one of its shares as done, and publishes every group that has no gap before it.
    fn finish_part(&self, in_flight: &GroupInFlight) {
        if !in_flight.finish_part() {
            return;
        }
        let mut queue = self.lock_queue();
        let finished = queue.pop_finished();
        if let Some(newest) = finished.last() {
            self.read_states.publish(newest.group.last());
        }
        drop(queue);
        self.room_made.ring();
        self.progressed.notify();
        finished.iter().for_each(|in_flight| self.release(in_flight.group.latch()));
    }

    fn release(&self, latch: &Arc<Latch>) {
        let tasks = latch.release_threads(Ok(()));
        self.appliers.ask_to_wake(latch, tasks);
        latch.wake_tasks();
    }
}

pub(crate) struct PipelineStats {
    pub counts: Counts,
    pub sync_window: Duration,
    /// The puts and deletes that have gone into each shard's memtables.
    pub shard_rows: Vec<u64>,
}
