//! Letting batches into the pipeline.
//!
//! A batch that finds no room joins the wait queue, which a shard admits in order. If each writer admitted itself
//! when its time came, one whose future was parked would hold up all the rest.

use super::{
    attempt::{Attempt, Condition, Outcome, Verdict},
    buffers::{MemoryLimit, WriteBuffers},
    clock_gate::ClockGate,
    decision::{Admission, Needs, Pressure, decide},
    pacer::Pacer,
    tables::WritableTables,
};
use crate::{
    base::{Error, Result, Seq, TableId},
    commit::{
        conflicts::{Conflict, ConflictTracker, Contenders, Finding, WatchId},
        encoded::EncodedBatch,
        pipeline::{Admitted, CommitPipeline, Intake, WriteMode},
    },
    format::frame::Position,
    io::{Activity, Bell, Lane, QueueEvent, QueuePosition, Seniority, Time, WaitQueue, block_on, shield},
    lifecycle::Lifecycle,
    log::room_for,
    memory::Budget,
    space::{DiskSpace, DiskState},
    version::{RangeSet, ReadPoint, ReadState, ReadStates, Version},
};
use crossbeam_utils::CachePadded;
use futures_channel::oneshot;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

pub(crate) struct WriteController {
    state: CachePadded<Mutex<State>>,
    pub contenders: Contenders,
    pub clock_gate: ClockGate,
    /// Rung by whatever may have made room for a waiting writer.
    room_made: Arc<Bell>,
    writer_queued: Bell,
    generation_frozen: Arc<Bell>,
    stalled_nanos: AtomicU64,
    pipeline: Arc<CommitPipeline>,
    disk: Arc<DiskSpace>,
    lifecycle: Arc<Lifecycle>,
    read_states: Arc<ReadStates>,
    caller: Lane,
}

struct State {
    buffers: WriteBuffers,
    pacer: Pacer,
    tables: WritableTables,
    conflicts: ConflictTracker,
    /// The first is `None` while its case is being decided.
    wait_queue: WaitQueue<Option<Waiter>>,
    pauses: usize,
}

struct Waiter {
    attempt: Attempt,
    condition: Option<Condition>,
    answer: oneshot::Sender<(Attempt, Result<Outcome>)>,
}

enum Step {
    Done(Outcome),
    /// There is no room until some is made, or until this time.
    Wait(Option<Time>),
}

/// Whether a batch may overtake the wait queue. If a new one did, a stream of small batches could starve a large one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    AtTheBack,
    AtTheFront,
}

impl WriteController {
    pub fn new(
        budget: Budget,
        shards: usize,
        pipeline: Arc<CommitPipeline>,
        disk: Arc<DiskSpace>,
        lifecycle: Arc<Lifecycle>,
        read_states: Arc<ReadStates>,
        caller: Lane,
    ) -> Self {
        let (room_made, generation_frozen) = (pipeline.room_made(), Arc::<Bell>::default());
        let buffers = WriteBuffers::new(
            budget,
            shards,
            read_states.clone(),
            room_made.clone(),
            generation_frozen.clone(),
        );
        Self {
            state: CachePadded::new(Mutex::new(State {
                buffers,
                pacer: Pacer::default(),
                tables: WritableTables::default(),
                conflicts: ConflictTracker::default(),
                wait_queue: WaitQueue::default(),
                pauses: 0,
            })),
            contenders: Contenders::new(lifecycle.clone(), caller.clone()),
            clock_gate: ClockGate::new(room_made.clone()),
            room_made,
            writer_queued: Bell::default(),
            generation_frozen,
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
        match self.try_admit(&mut attempt, None, Arrival::AtTheBack)? {
            Step::Done(Outcome::Decided(Verdict::Admitted(admitted))) => Ok(admitted),
            first_step => Box::pin(self.submit_slowly(attempt, first_step)).await,
        }
    }

    pub fn submit_blocking(&self, batch: EncodedBatch, mode: WriteMode) -> Result<Admitted> {
        let (mut attempt, platform) = (Attempt::new(batch, mode), self.caller.platform());
        if mode == WriteMode::Blocking {
            platform.check_may_block()?;
        }
        match self.try_admit(&mut attempt, None, Arrival::AtTheBack)? {
            Step::Done(Outcome::Decided(Verdict::Admitted(admitted))) => Ok(admitted),
            first_step => {
                platform.check_may_block()?;
                block_on(platform, self.submit_slowly(attempt, first_step))
            }
        }
    }

    /// Gives a batch its number, unless the condition does not hold at that very point in the order.
    pub(in crate::commit) async fn submit_if(
        &self,
        attempt: &mut Attempt,
        condition: &Condition,
    ) -> Result<Outcome> {
        let arrival =
            if attempt.seniority == Seniority::New { Arrival::AtTheBack } else { Arrival::AtTheFront };
        match self.try_admit(attempt, Some(condition), arrival)? {
            Step::Done(outcome) => Ok(outcome),
            Step::Wait(_) => Box::pin(self.wait_for_room(attempt, Some(condition.clone()))).await,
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
            let limit = if self.disk.state() == DiskState::FlushBlocked { MemoryLimit::None } else { limit };
            let routing = {
                let (intake, mut state) = self.lock_admission();
                let has_room = !intake.is_full() && state.buffers.make_room(batches.charge(), limit)?;
                has_room.then(|| {
                    let buffer = state.buffers.add(&batches, intake.last().plus(batches.commits()));
                    buffer.note_logged(log_bytes, end);
                    intake.replay(&mut batches, buffer)
                })
            };
            match routing {
                Some(routing) => {
                    routing.run();
                    return Ok(());
                }
                None => self.room_made.rung().await,
            }
        }
    }

    /// Goes on from a commit that is in `version` and not in the log, while no batch can be admitted.
    pub fn skip_to(&self, version: &Arc<Version>, ingested: Option<Ingested<'_>>) -> Result<()> {
        let (intake, mut state) = self.lock_admission();
        if let Some(ingested) = &ingested {
            state.conflicts.record_ingestion(ingested.keys);
        }
        self.read_states.step_to(version)?;
        let announcement = intake.skip_to(version.flushed, ingested.map(|ingested| ingested.bytes));
        drop(state);
        announcement.run();
        Ok(())
    }

    /// A read point with all that had been admitted at the call, durable or not.
    /// Nothing that is read there may reach the caller until it is durable.
    pub async fn read_point_at_head(&self) -> Result<ReadPoint> {
        let read_point = |seq| self.read_states.read_point(seq, &self.caller);
        let caught_up = self.at_head(|_, head| match head {
            Head::Applied(last) => Ok(read_point(Some(last))),
            Head::Unapplied(last) => Err(last),
        });
        match caught_up? {
            Ok(read_point) => Ok(read_point),
            Err(last) => self.wait_until_applied(last).await.map(|()| read_point(None)),
        }
    }

    /// Watches `ranges` from the last admitted commit on.
    pub(in crate::commit) async fn watch(&self, ranges: &RangeSet) -> Result<Watched<'_>> {
        let (id, head) = self.at_head(|state, head| (state.conflicts.watch(ranges.clone()), head))?;
        let watch = Watch { controller: self, id };
        let after = match head {
            Head::Applied(last) => last,
            Head::Unapplied(last) => self.wait_until_applied(last).await.map(|()| last)?,
        };
        Ok(Watched { watch, after, read_state: self.read_states.current()?.clone() })
    }

    /// Ends the newest generation here, so that a flush will leave a version of exactly the commits so far.
    /// With two generations that would stop writers, and the error is the commit to flush through first.
    pub fn cut_generation(&self) -> Result<ReadPoint, Seq> {
        let (intake, mut state) = self.lock_admission();
        let buffers = &mut state.buffers;
        if let Some(oldest) = buffers.oldest().filter(|_| buffers.len() > 1) {
            return Err(oldest.last);
        }
        buffers.freeze_oldest();
        Ok(self.read_states.read_point(Some(intake.last()), &self.caller))
    }

    /// Makes every batch wait until the guard is dropped.
    pub fn pause(&self) -> Paused<'_> {
        self.state.lock().pauses += 1;
        Paused(self)
    }

    /// Admission waits while the guard is held.
    pub fn buffers(&self) -> MappedMutexGuard<'_, WriteBuffers> {
        MutexGuard::map(self.state.lock(), |state| &mut state.buffers)
    }

    /// Admission waits while the guard is held.
    pub fn tables(&self) -> MappedMutexGuard<'_, WritableTables> {
        MutexGuard::map(self.state.lock(), |state| &mut state.tables)
    }

    /// Fails if a commit to this table would be refused, whatever its size.
    pub fn check_admits(&self, table: TableId) -> Result<()> {
        self.lifecycle.check_writable()?;
        self.tables().check(&[table])
    }

    /// The deepest vnode now has this many layers.
    pub fn set_depth(&self, depth: usize) {
        let mut state = self.state.lock();
        let was_pacing = state.pacer.is_pacing();
        state.pacer.set_depth(depth);
        let is_pacing = state.pacer.is_pacing();
        drop(state);
        self.room_made.ring();
        match (was_pacing, is_pacing) {
            (false, true) => tracing::warn!(depth, "compaction is behind, so writes are being slowed"),
            (true, false) => tracing::info!("compaction has caught up"),
            _ => {}
        }
    }

    pub fn generation_frozen(&self) -> impl Future<Output = ()> + Unpin {
        self.generation_frozen.rung()
    }

    /// How long batches have waited to be admitted, in all.
    pub fn stall_time(&self) -> Duration {
        Duration::from_nanos(self.stalled_nanos.load(Relaxed))
    }

    /// A task: admits the waiting writers as room is made.
    pub async fn run_wait_queue(&self, lane: &Lane) {
        loop {
            // Nobody is woken until the queue has moved as far as it can. Otherwise those woken first would be
            // back before it was empty, and every commit would go through it from then on.
            let mut answers = Vec::new();
            let blocked = loop {
                match self.serve_first_waiter(&mut answers) {
                    Served::Decided => {}
                    Served::Nobody => break None,
                    Served::StillWaiting(until) => break Some(until),
                }
            };
            for (Waiter { attempt, answer, .. }, outcome) in answers {
                shield(|| drop(answer.send((attempt, outcome))));
            }
            match blocked {
                Some(until) => lane.wait(self.room_made.rung(), until).await,
                None => self.writer_queued.rung().await,
            }
            lane.yield_now().await;
        }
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
        let waiters = self.state.lock().wait_queue.take_all();
        self.pipeline.stop();
        waiters.into_iter().for_each(|waiter| shield(|| drop(waiter)));
        self.contenders.dismiss();
        self.room_made.ring();
    }

    /// Frees the memtables of a database that has closed.
    pub fn release_memory(&self) {
        self.pipeline.release_memory();
        self.buffers().clear();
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
            let contender = contender.get_or_insert_with(|| self.contenders.join());
            attempt.contend_as(contender);
            let (waited, _) = self.count_stall(contender.wait_for(&blocker)).await;
            waited?;
            step = self.try_admit(&mut attempt, None, Arrival::AtTheBack)?;
        }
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

    async fn wait_for_room(&self, attempt: &mut Attempt, condition: Option<Condition>) -> Result<Outcome> {
        let (answer, answered) = oneshot::channel();
        let mut waiter = Waiter { attempt: attempt.take(), condition, answer };
        // A shard must not block on the log.
        if waiter.attempt.mode == WriteMode::Blocking {
            waiter.attempt.mode = WriteMode::NonBlocking;
        }
        // One refusal of disk space then answers everyone who was waiting for it.
        waiter.attempt.waiting_since.get_or_insert_with(|| self.disk.log_requests.round());
        let queued = {
            let mut state = self.state.lock();
            self.lifecycle.check_writable()?;
            Queued { controller: self, place: state.wait_queue.join(Some(waiter), attempt.seniority) }
        };
        self.caller.platform().note_queue_event(QueueEvent::Joined(queued.place));
        self.writer_queued.ring();
        // It may have gone to the front, and need something else than the writer that was there.
        if attempt.seniority == Seniority::Returning {
            self.room_made.ring();
        }
        let (answer, stalled) = self.count_stall(answered).await;
        let (returned, outcome) = answer.map_err(|_| self.refusal())?;
        *attempt = Attempt { stalled: returned.stalled + stalled, ..returned };
        outcome
    }

    fn serve_first_waiter(&self, answers: &mut Vec<(Waiter, Result<Outcome>)>) -> Served {
        let mut state = self.state.lock();
        let Some(place) = state.wait_queue.first() else { return Served::Nobody };
        // Its place stays in the queue meanwhile, to keep newcomers behind it.
        let mut waiter =
            state.wait_queue.get_mut(place).and_then(Option::take).expect("one task serves the queue");
        drop(state);
        let step = self.try_admit(&mut waiter.attempt, waiter.condition.as_ref(), Arrival::AtTheFront);
        let mut state = self.state.lock();
        let outcome = match step {
            Ok(Step::Done(outcome)) => Ok(outcome),
            Err(error) => Err(error),
            Ok(Step::Wait(until)) => match state.wait_queue.get_mut(place) {
                Some(entry) => {
                    *entry = Some(waiter);
                    return Served::StillWaiting(until);
                }
                // It has been withdrawn, or writes have stopped.
                None => Err(self.refusal()),
            },
        };
        state.wait_queue.leave(place);
        drop(state);
        if matches!(outcome, Ok(Outcome::Decided(Verdict::Admitted(_)))) {
            self.caller.platform().note_queue_event(QueueEvent::Admitted(place));
        }
        answers.push((waiter, outcome));
        Served::Decided
    }

    /// Puts every admitted row in its memtable, unless there is a huge batch, and runs `look` under the admission lock.
    fn at_head<T>(&self, look: impl FnOnce(&mut State, Head) -> T) -> Result<T> {
        loop {
            self.lifecycle.check_writable()?;
            let (intake, mut state) = self.lock_admission();
            if intake.has_huge_batch() {
                return Ok(look(&mut state, Head::Unapplied(intake.last())));
            }
            match intake.catch_up() {
                Ok(intake) => return Ok(look(&mut state, Head::Applied(intake.last()))),
                Err(applying) => {
                    drop(state);
                    applying.run();
                }
            }
        }
    }

    /// Leaves the work to the shards.
    async fn wait_until_applied(&self, seq: Seq) -> Result<()> {
        let published =
            async { self.pipeline.request_sync(seq, WriteMode::NonBlocking)?.latch.outcome().await };
        // The commit is another's, so a failure means only that this caller cannot write.
        published.await.map_err(|_| self.refusal())
    }

    /// The two together are the *admission lock*. The pipeline's comes first, because the log's writer contends for
    /// it too: a thread that gave up its CPU waiting for it must not be holding the other.
    #[inline]
    fn lock_admission(&self) -> (Intake<'_>, MutexGuard<'_, State>) {
        let intake = self.pipeline.intake();
        (intake, self.state.lock())
    }

    /// Why no more is admitted.
    fn refusal(&self) -> Error {
        self.lifecycle.check_writable().err().unwrap_or_else(Error::closed)
    }

    #[inline]
    fn try_admit(
        &self,
        attempt: &mut Attempt,
        condition: Option<&Condition>,
        arrival: Arrival,
    ) -> Result<Step> {
        self.lifecycle.check_process()?;
        self.pipeline.contain_panic(|| {
            loop {
                let (mut intake, mut state) = self.lock_admission();
                self.lifecycle.check_writable()?;
                state.tables.check(attempt.batch.tables())?;
                // A full pipeline is checked here too, so that nobody catches up with a huge batch.
                if intake.is_full() || (arrival == Arrival::AtTheBack && !state.wait_queue.is_empty()) {
                    return Ok(Step::Wait(None));
                }
                let scanned = condition.map_or(&[][..], |condition| &condition.scanned);
                if let Some(blocker) = self.contenders.blocker(&attempt.batch, scanned, attempt.ticket) {
                    return Ok(Step::Done(Outcome::Decided(Verdict::Blocked(blocker))));
                }
                let quick_finding = match condition {
                    Some(condition) => self.check_quickly(&mut state, attempt, condition, intake.last()),
                    None => Some(Finding::Holds),
                };
                if quick_finding.is_none() || attempt.mode == WriteMode::Deferred {
                    intake = match intake.catch_up() {
                        Ok(intake) => intake,
                        Err(applying) => {
                            drop(state);
                            applying.run();
                            continue;
                        }
                    };
                }
                let finding = match (quick_finding, condition) {
                    (None, Some(condition)) => {
                        ConflictTracker::check_in_memtables(&condition.check, &*self.read_states.current()?)
                    }
                    (finding, _) => finding.unwrap_or(Finding::Holds),
                };
                match finding {
                    Finding::Holds => {}
                    Finding::Fails(conflict) => {
                        return Ok(Step::Done(Outcome::Decided(Verdict::Conflict(conflict))));
                    }
                    Finding::Flushed => return Ok(Step::Done(Outcome::Unchecked)),
                }
                if let Some(wait) = self.hold_back(&mut state, &intake, attempt)? {
                    return Ok(wait);
                }
                let admitted = self.admit(&mut state, &mut intake, attempt);
                let writing = intake.dispatch(attempt.mode);
                drop(state);
                writing.run();
                return Ok(Step::Done(Outcome::Decided(Verdict::Admitted(admitted))));
            }
        })
    }

    fn check_quickly(
        &self,
        state: &mut State,
        attempt: &Attempt,
        condition: &Condition,
        last: Seq,
    ) -> Option<Finding> {
        let has_expired = condition.deadline.is_some_and(|deadline| deadline <= self.caller.timeline().now());
        if has_expired && !(attempt.has_lease_on_everything && self.contenders.is_held_by(attempt.ticket)) {
            return Some(Finding::Fails(Conflict::Expired));
        }
        state.conflicts.check_quickly(&condition.check, last)
    }

    /// Refuses the batch, or says how it must wait, or makes room for it.
    #[inline]
    fn hold_back(
        &self,
        state: &mut State,
        intake: &Intake<'_>,
        attempt: &mut Attempt,
    ) -> Result<Option<Step>> {
        let (batch, timeline) = (&attempt.batch, self.caller.timeline());
        if batch.has_fillers() {
            timeline.now_for_storing();
        }
        let needs = Needs {
            log_bytes: room_for(batch.rows().len()),
            has_puts: batch.has_puts(),
            clock_record: batch.has_deadlines() && timeline.has_unrecorded_step(),
        };
        let pressure = Pressure {
            is_paused: state.pauses > 0,
            paced_until: state.pacer.paced_until(&self.caller),
            log_room: intake.log_room(),
            disk: self.disk.state(),
            has_memory_for_deletes: state.buffers.has_memory_for_deletes(),
        };
        match decide(needs, pressure) {
            Admission::WaitUntil(time) => return Ok(Some(Step::Wait(Some(time)))),
            Admission::WaitForRoom => {}
            Admission::AskForLog => {
                self.disk.log_requests.ask(needs.log_bytes, needs.has_puts, &mut attempt.waiting_since)?
            }
            Admission::AskForClockRecord => self.clock_gate.ask(&mut attempt.has_asked_for_clock)?,
            Admission::Now if pressure.disk == DiskState::FlushBlocked => {
                state.buffers.make_room(batch.charge(), MemoryLimit::None)?;
                state.buffers.add_over_budget(batch.charge());
                return Ok(None);
            }
            Admission::Now if state.buffers.make_room(batch.charge(), MemoryLimit::Budget)? => {
                return Ok(None);
            }
            Admission::Now => {}
        }
        Ok(Some(Step::Wait(None)))
    }

    #[inline]
    fn admit(&self, state: &mut State, intake: &mut Intake<'_>, attempt: &mut Attempt) -> Admitted {
        let (batch, seq) = (&mut attempt.batch, intake.last().plus(1));
        batch.note_seq(seq);
        batch.dropped_tables().iter().for_each(|&table| state.tables.forbid(table));
        state.conflicts.record_batch(batch, seq);
        state.pacer.charge(batch.charge());
        let buffer = state.buffers.add(batch, seq);
        let admitted = intake.push(batch, buffer, attempt.mode);
        self.disk.log_requests.note_room_left(intake.log_room());
        admitted
    }
}

/// The last commit that has been admitted, and whether the memtables have caught up with it.
#[derive(Clone, Copy)]
enum Head {
    Applied(Seq),
    Unapplied(Seq),
}

enum Served {
    Nobody,
    Decided,
    /// Until room is made, or until this time.
    StillWaiting(Option<Time>),
}

/// What an ingestion has committed.
pub(crate) struct Ingested<'a> {
    pub keys: &'a RangeSet,
    pub bytes: u64,
}

/// A place in the wait queue. Dropping it withdraws a batch that has not been admitted.
struct Queued<'a> {
    controller: &'a WriteController,
    place: QueuePosition,
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let controller = self.controller;
        if controller.lifecycle.check_process().is_ok() {
            let withdrawn = controller.state.lock().wait_queue.leave(self.place);
            if withdrawn.is_some() {
                controller.room_made.ring();
            }
        }
    }
}

pub(crate) struct Paused<'a>(&'a WriteController);

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.state.lock().pauses -= 1;
        self.0.room_made.ring();
    }
}

/// Lasts until it is dropped.
pub(in crate::commit) struct Watch<'a> {
    controller: &'a WriteController,
    pub id: WatchId,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if self.controller.lifecycle.check_process().is_ok() {
            self.controller.state.lock().conflicts.unwatch(self.id);
        }
    }
}

/// A watch that sees every commit after `after`, and a read state that has all the others.
pub(in crate::commit) struct Watched<'a> {
    pub watch: Watch<'a>,
    pub after: Seq,
    pub read_state: Arc<ReadState>,
}
