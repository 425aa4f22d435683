//! All that is decided under the admission lock. Nothing here waits.

use super::{
    attempt::{Attempt, Condition, Outcome, Verdict},
    buffers::{MemoryLimit, Tenancy, WriteBuffers},
    clock_requests::ClockRequests,
    decision::{Admission, Needs, Pressure, decide},
    pacer::Pacer,
    tables::WritableTables,
};
use crate::{
    base::{Result, Seq},
    commit::{
        conflicts::{Conflict, ConflictTracker, Contenders, Finding},
        encoded::EncodedBatch,
        pipeline::{Admitted, CommitPipeline, Intake, Unlocked, WriteMode},
    },
    format::frame::Position,
    io::{Bell, Lane, Time},
    lifecycle::Lifecycle,
    log::room_for,
    run::Store,
    space::{DiskSpace, DiskState},
    version::{RangeSet, ReadPoint, ReadStates, Version},
};
use crossbeam_utils::CachePadded;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::sync::Arc;

pub(crate) struct AdmissionGate {
    state: CachePadded<Mutex<State>>,
    pub contenders: Contenders,
    pub clock_requests: ClockRequests,
    /// Rung by whatever may have made room for a waiting writer.
    pub(super) room_made: Arc<Bell>,
    /// Rung for the scheduler.
    pub generation_frozen: Arc<Bell>,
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
    pauses: usize,
}

/// How far a try at admission has got.
pub(super) enum Step {
    Done(Outcome),
    /// There is no room until some is made, or until this time.
    Wait(Option<Time>),
}

/// The last commit that has been admitted, and whether the memtables have caught up with it.
#[derive(Clone, Copy)]
pub(super) enum Head {
    Applied(Seq),
    Unapplied(Seq),
}

/// What an ingestion has committed.
pub(crate) struct Ingested<'a> {
    pub keys: &'a RangeSet,
    pub bytes: u64,
}

/// No batch is admitted until it is dropped.
pub(crate) struct Paused<'a>(&'a AdmissionGate);

/// One hold of the admission lock: its step, or `None` to try again, and what is left to do without the lock.
struct Pass<'a> {
    step: Option<Step>,
    then: Option<Unlocked<'a>>,
}

impl From<Step> for Pass<'_> {
    fn from(step: Step) -> Self {
        Self { step: Some(step), then: None }
    }
}

impl From<Verdict> for Step {
    fn from(verdict: Verdict) -> Self {
        Self::Done(Outcome::Decided(verdict))
    }
}

impl AdmissionGate {
    pub fn new(
        store: Arc<Store>,
        tenancy: Tenancy,
        pipeline: Arc<CommitPipeline>,
        disk: Arc<DiskSpace>,
        lifecycle: Arc<Lifecycle>,
        read_states: Arc<ReadStates>,
        caller: Lane,
    ) -> Self {
        let (room_made, frozen) = (pipeline.room_made(), Arc::<Bell>::default());
        let state = State {
            buffers: WriteBuffers::new(
                store,
                tenancy,
                read_states.clone(),
                room_made.clone(),
                frozen.clone(),
            ),
            pacer: Pacer::default(),
            tables: WritableTables::default(),
            conflicts: ConflictTracker::default(),
            pauses: 0,
        };
        Self {
            state: CachePadded::new(Mutex::new(state)),
            contenders: Contenders::new(lifecycle.clone(), caller.clone()),
            clock_requests: ClockRequests::new(room_made.clone()),
            room_made,
            generation_frozen: frozen,
            pipeline,
            disk,
            lifecycle,
            read_states,
            caller,
        }
    }

    /// Admission waits while the guard is held.
    pub fn buffers(&self) -> MappedMutexGuard<'_, WriteBuffers> {
        MutexGuard::map(self.state.lock(), |state| &mut state.buffers)
    }

    /// Admission waits while the guard is held.
    pub fn tables(&self) -> MappedMutexGuard<'_, WritableTables> {
        MutexGuard::map(self.state.lock(), |state| &mut state.tables)
    }

    pub(super) fn conflicts(&self) -> MappedMutexGuard<'_, ConflictTracker> {
        MutexGuard::map(self.state.lock(), |state| &mut state.conflicts)
    }

    /// Frees what is kept only to make the next commits quicker.
    pub fn release_spare_memory(&self) {
        let spares = self.buffers().spares();
        spares.iter().for_each(|spare| spare.release());
    }

    pub fn forget_recent_writes(&self) {
        self.conflicts().release_recent_writes();
    }

    pub(super) fn pause(&self) -> Paused<'_> {
        self.state.lock().pauses += 1;
        Paused(self)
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

    /// Ends the newest generation here, so that a flush will leave a version of exactly the commits so far.
    /// With two generations that would stop writers, and the error is the commit to flush through first.
    pub fn cut_generation(&self) -> Result<ReadPoint, Seq> {
        let (intake, mut state) = self.lock();
        if let Some(oldest) = state.buffers.oldest().filter(|_| state.buffers.len() > 1) {
            return Err(oldest.last);
        }
        state.buffers.freeze_oldest();
        Ok(self.read_states.read_point(Some(intake.last()), &self.caller))
    }

    /// Goes on from a commit that is in `version` and not in the log, while no batch can be admitted.
    pub fn skip_to(&self, version: &Arc<Version>, ingested: Option<Ingested<'_>>) -> Result<()> {
        let (intake, mut state) = self.lock();
        if let Some(ingested) = &ingested {
            state.conflicts.record_ingestion(ingested.keys);
        }
        self.read_states.step_to(version)?;
        let announcement = intake.skip_to(version.flushed, ingested.map(|ingested| ingested.bytes));
        drop(state);
        announcement.run();
        Ok(())
    }

    /// Gives a batch its number if there is room, and the condition holds at that very point in the order.
    #[inline]
    pub(super) fn try_admit(&self, attempt: &mut Attempt, condition: Option<&Condition>) -> Result<Step> {
        self.lifecycle.check_process()?;
        self.pipeline.contain_panic(|| {
            loop {
                let Pass { step, then } = self.pass(attempt, condition)?;
                if let Some(work) = then {
                    work.run();
                }
                if let Some(step) = step {
                    return Ok(step);
                }
            }
        })
    }

    /// Applies commits that take `log_bytes` of the log up to `end`, and says whether there was room for them.
    pub(super) fn try_replay(
        &self,
        batches: &mut EncodedBatch,
        log_bytes: usize,
        end: Position,
        limit: MemoryLimit,
    ) -> Result<bool> {
        let limit = if self.disk.state() == DiskState::FlushBlocked { MemoryLimit::None } else { limit };
        let (intake, mut state) = self.lock();
        if intake.is_full() || !state.buffers.make_room(batches.charge(), limit)? {
            return Ok(false);
        }
        let buffer = state.buffers.add(batches, intake.last().plus(batches.commits()));
        buffer.note_logged(log_bytes, end);
        let routing = intake.replay(batches, buffer);
        drop(state);
        routing.run();
        Ok(true)
    }

    /// Puts every admitted row in its memtable, unless there is a huge batch, and runs `look` under the lock.
    pub(super) fn at_head<T>(&self, look: impl FnOnce(&mut ConflictTracker, Head) -> T) -> Result<T> {
        loop {
            self.lifecycle.check_writable()?;
            let (intake, mut state) = self.lock();
            if intake.has_huge_batch() {
                return Ok(look(&mut state.conflicts, Head::Unapplied(intake.last())));
            }
            match intake.catch_up() {
                Ok(intake) => return Ok(look(&mut state.conflicts, Head::Applied(intake.last()))),
                Err(applying) => {
                    drop(state);
                    applying.run();
                }
            }
        }
    }

    /// The two together are the *admission lock*. The pipeline's comes first, because the log's writer contends for
    /// it too: a thread that gave up its CPU waiting for it must not be holding the other.
    #[inline]
    fn lock(&self) -> (Intake<'_>, MutexGuard<'_, State>) {
        let intake = self.pipeline.intake();
        (intake, self.state.lock())
    }

    #[inline]
    fn pass(&self, attempt: &mut Attempt, condition: Option<&Condition>) -> Result<Pass<'_>> {
        let (mut intake, mut state) = self.lock();
        self.lifecycle.check_writable()?;
        state.tables.check(attempt.batch.tables())?;
        // This comes before catching up, which with a huge batch would take too long.
        if intake.is_full() {
            return Ok(Step::Wait(None).into());
        }
        let scanned = condition.map_or(&[][..], |condition| &condition.scanned);
        if let Some(blocker) = self.contenders.blocker(&attempt.batch, scanned, attempt.ticket) {
            return Ok(Step::from(Verdict::Blocked(blocker)).into());
        }

        let mut finding = match condition {
            Some(condition) => self.check_quickly(&mut state, attempt, condition, intake.last()),
            None => Finding::Holds,
        };
        if matches!(finding, Finding::InDoubt) || attempt.mode == WriteMode::Deferred {
            intake = match intake.catch_up() {
                Ok(intake) => intake,
                Err(applying) => return Ok(Pass { step: None, then: Some(applying) }),
            };
        }
        if let (Finding::InDoubt, Some(condition)) = (&finding, condition) {
            finding = ConflictTracker::check_in_memtables(&condition.check, &*self.read_states.current()?);
        }
        match finding {
            Finding::Holds => {}
            Finding::Fails(conflict) => return Ok(Step::from(Verdict::Conflict(conflict)).into()),
            Finding::InDoubt => return Ok(Step::Done(Outcome::Unchecked).into()),
        }

        if let Some(wait) = self.make_room(&mut state, &intake, attempt)? {
            return Ok(wait.into());
        }
        let admitted = self.admit(&mut state, &mut intake, attempt);
        Ok(Pass { step: Some(Verdict::Admitted(admitted).into()), then: Some(intake.dispatch(attempt.mode)) })
    }

    fn check_quickly(
        &self,
        state: &mut State,
        attempt: &Attempt,
        condition: &Condition,
        last: Seq,
    ) -> Finding {
        let has_expired = condition.deadline.is_some_and(|deadline| deadline <= self.caller.timeline().now());
        if has_expired && !(attempt.has_lease_on_everything && self.contenders.is_held_by(attempt.ticket)) {
            return Finding::Fails(Conflict::Expired);
        }
        state.conflicts.check_quickly(&condition.check, last)
    }

    /// Makes room for the batch, or says how it must wait, or refuses it.
    #[inline]
    fn make_room(
        &self,
        state: &mut State,
        intake: &Intake<'_>,
        attempt: &mut Attempt,
    ) -> Result<Option<Step>> {
        let (batch, timeline) = (&attempt.batch, self.caller.timeline());
        if batch.has_fillers() {
            // They will store the time, so any step of the clock must be noticed first.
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
        let has_room = match decide(needs, pressure) {
            Admission::Now if pressure.disk == DiskState::FlushBlocked => {
                state.buffers.make_room_over_budget(batch.charge())?;
                true
            }
            Admission::Now => state.buffers.make_room(batch.charge(), MemoryLimit::Budget)?,
            Admission::WaitUntil(time) => return Ok(Some(Step::Wait(Some(time)))),
            Admission::WaitForRoom => false,
            Admission::AskForLog => {
                self.disk.log_requests.ask(needs.log_bytes, needs.has_puts, &mut attempt.waiting_since)?;
                false
            }
            Admission::AskForClockRecord => {
                self.clock_requests.ask(&mut attempt.has_asked_for_clock)?;
                false
            }
        };
        Ok((!has_room).then_some(Step::Wait(None)))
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

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.state.lock().pauses -= 1;
        self.0.room_made.ring();
    }
}
