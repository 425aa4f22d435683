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
        allowance::Allowance,
        conflicts::{Conflict, ConflictTracker, Contenders, Finding, WatchId},
        encoded::EncodedBatch,
        pipeline::{Backlog, CommitPipeline, Intake, Place, Work},
    },
    format::frame::Position,
    io::{Bell, Lane, Time},
    lifecycle::Lifecycle,
    log::room_for,
    memory::BLOCK,
    run::Store,
    space::{DiskSpace, DiskState},
    version::{RangeSet, ReadPoint, ReadStates, Version},
};
use crossbeam_utils::CachePadded;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::sync::Arc;

/// A transaction whose keys stay in doubt after this many looks at the memtables is checked by a watch.
const MOST_LOOKS: usize = 3;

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

/// The last commit that has been admitted, and what must be applied for the memtables to have it.
pub(super) struct Head {
    pub last: Seq,
    /// `None` if that is best left to the shards.
    pub backlog: Option<Backlog>,
}

/// What an ingestion has committed.
pub(crate) struct Ingested<'a> {
    pub keys: &'a RangeSet,
    pub bytes: u64,
}

/// No batch is admitted until it is dropped.
pub(crate) struct Paused<'a>(&'a AdmissionGate);

/// What one hold of the admission lock has come to.
enum Pass {
    Numbered(Place, Work),
    /// Only memtables that have these commits can show whether the condition holds.
    InDoubt(Backlog),
    NotAdmitted(Step),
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
        MutexGuard::map(self.lock().1, |state| &mut state.buffers)
    }

    /// Admission waits while the guard is held.
    pub fn tables(&self) -> MappedMutexGuard<'_, WritableTables> {
        MutexGuard::map(self.lock().1, |state| &mut state.tables)
    }

    pub(super) fn conflicts(&self) -> MappedMutexGuard<'_, ConflictTracker> {
        MutexGuard::map(self.lock().1, |state| &mut state.conflicts)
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
        self.lock().1.pauses += 1;
        Paused(self)
    }

    /// The deepest vnode now has this many layers.
    pub fn set_depth(&self, depth: usize) {
        let (_, mut state) = self.lock();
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
        self.pipeline.run(announcement);
        Ok(())
    }

    /// Gives a batch its number if there is room, and the condition holds at that very point in the order.
    #[inline]
    pub(super) fn try_admit(&self, attempt: &mut Attempt, condition: Option<&Condition>) -> Result<Step> {
        self.lifecycle.check_process()?;
        let blocks_since = attempt.mode.blocks_since(&self.caller);
        self.pipeline.contain_panic(|| {
            let mut cleared = Seq::default();
            for _ in 0..=MOST_LOOKS {
                let backlog = match self.pass(attempt, condition.map(|it| (it, cleared)), blocks_since)? {
                    Pass::Numbered(place, work) => {
                        return Ok(Verdict::Admitted(self.pipeline.fill(place, &attempt.batch, work)).into());
                    }
                    Pass::NotAdmitted(step) => return Ok(step),
                    Pass::InDoubt(backlog) => backlog,
                };
                cleared = backlog.last;
                self.pipeline.catch_up(backlog)?;
                let check = &condition.expect("only a condition is in doubt").check;
                match ConflictTracker::check_in_memtables(check, &*self.read_states.current()?) {
                    Finding::Holds => {}
                    Finding::Fails(conflict) => return Ok(Verdict::Conflict(conflict).into()),
                    Finding::InDoubt => break,
                }
            }
            Ok(Step::Done(Outcome::Unchecked))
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
        self.pipeline.run(routing);
        Ok(true)
    }

    /// Holds every commit that has been admitted, which may be read once it has been applied.
    pub(super) fn read_point_at_head(&self) -> Result<(ReadPoint, Head)> {
        self.lifecycle.check_process()?;
        let intake = self.pipeline.intake();
        let head = self.head(&intake)?;
        Ok((self.read_states.read_point(Some(head.last), &self.caller), head))
    }

    /// Watches `ranges` for every commit that has not been admitted yet.
    pub(super) fn watch(&self, ranges: RangeSet) -> Result<(WatchId, Head)> {
        self.lifecycle.check_process()?;
        let (intake, mut state) = self.lock();
        let head = self.head(&intake)?;
        Ok((state.conflicts.watch(ranges), head))
    }

    fn head(&self, intake: &Intake<'_>) -> Result<Head> {
        self.lifecycle.check_writable()?;
        Ok(Head { last: intake.last(), backlog: intake.backlog(self.pipeline.applied()) })
    }

    /// The two together are the *admission lock*. The pipeline's comes first, because the log's writer contends for
    /// it too: a thread that gave up its CPU waiting for it must not be holding the other.
    fn lock(&self) -> (Intake<'_>, MutexGuard<'_, State>) {
        let mut intake = self.pipeline.intake();
        let state = self.lock_state(&mut intake);
        (intake, state)
    }

    /// Takes back the allowance, so that the state is up to date and stays so while it is held.
    #[inline]
    fn lock_state(&self, intake: &mut Intake<'_>) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if let Some(used) = intake.allowance().revoke() {
            state.buffers.add_allowed(used, intake.last());
        }
        state
    }

    /// A condition comes with the last commit that is known not to have broken it.
    #[inline]
    fn pass(
        &self,
        attempt: &mut Attempt,
        condition: Option<(&Condition, Seq)>,
        blocks_since: Option<Time>,
    ) -> Result<Pass> {
        let is_ordinary = condition.is_none() && self.is_ordinary(&attempt.batch);
        let mut intake = self.pipeline.intake();
        self.lifecycle.check_writable()?;
        if is_ordinary
            && !self.contenders.has_leases()
            && let Some(place) = intake.push_allowed(&attempt.batch, attempt.mode)
        {
            return Ok(Pass::Numbered(place, intake.dispatch(blocks_since)));
        }
        self.pass_in_full(intake, attempt, condition, blocks_since)
    }

    /// Whether nothing that the allowance leaves out could hold the batch back.
    #[inline]
    fn is_ordinary(&self, batch: &EncodedBatch) -> bool {
        let needs_clock_record = batch.has_deadlines() && self.caller.timeline().has_unrecorded_step();
        batch.is_ordinary() && !needs_clock_record && self.disk.state() == DiskState::Roomy
    }

    fn pass_in_full(
        &self,
        mut intake: Intake<'_>,
        attempt: &mut Attempt,
        condition: Option<(&Condition, Seq)>,
        blocks_since: Option<Time>,
    ) -> Result<Pass> {
        let state = &mut *self.lock_state(&mut intake);
        state.tables.check(attempt.batch.tables())?;
        if intake.is_full() {
            return Ok(Pass::NotAdmitted(Step::Wait(None)));
        }
        let scanned = condition.map_or(&[][..], |(condition, _)| &condition.scanned);
        if let Some(blocker) = self.contenders.blocker(&attempt.batch, scanned, attempt.ticket) {
            return Ok(Pass::NotAdmitted(Verdict::Blocked(blocker).into()));
        }
        if let Some((condition, cleared)) = condition {
            if self.has_expired(attempt, condition) {
                return Ok(Pass::NotAdmitted(Verdict::Conflict(Conflict::Expired).into()));
            }
            match state.conflicts.check_quickly(&condition.check, cleared, intake.last()) {
                Finding::Holds => {}
                Finding::Fails(conflict) => return Ok(Pass::NotAdmitted(Verdict::Conflict(conflict).into())),
                Finding::InDoubt => {
                    let backlog =
                        intake.backlog(self.pipeline.applied()).expect("the queue is not even full");
                    return Ok(Pass::InDoubt(backlog));
                }
            }
        }
        if let Some(wait) = self.make_room(state, &intake, attempt)? {
            return Ok(Pass::NotAdmitted(wait));
        }
        let place = self.admit(state, &mut intake, attempt);
        Ok(Pass::Numbered(place, intake.dispatch(blocks_since)))
    }

    fn has_expired(&self, attempt: &Attempt, condition: &Condition) -> bool {
        let has_expired = condition.deadline.is_some_and(|deadline| deadline <= self.caller.timeline().now());
        has_expired && !(attempt.has_lease_on_everything && self.contenders.is_held_by(attempt.ticket))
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
    fn admit(&self, state: &mut State, intake: &mut Intake<'_>, attempt: &mut Attempt) -> Place {
        let (batch, seq) = (&mut attempt.batch, intake.last().plus(1));
        batch.note_seq(seq);
        batch.dropped_tables().iter().for_each(|&table| state.tables.forbid(table));
        state.conflicts.record_batch(batch, seq);
        state.pacer.charge(batch.charge());
        let buffer = state.buffers.add(batch, seq);
        let place = intake.push(batch, buffer, attempt.mode);
        let log_room = intake.log_room();
        self.disk.log_requests.note_room_left(log_room);
        if !(state.pacer.is_pacing() || state.conflicts.is_recording()) {
            // A batch's charge is at least its length, and what it adds to a group in the log is under twice that.
            let charge = state.buffers.room_left().min(log_room.saturating_sub(BLOCK) / 2);
            *intake.allowance() = Allowance::new(state.tables.ids(), charge);
        }
        place
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.lock().1.pauses -= 1;
        self.0.room_made.ring();
    }
}
