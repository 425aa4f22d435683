//! Taking batches in: checks, backpressure, and the number that fixes the order.

use super::{Commits, EncodedBatch, Group, State, Ticket, generations::Fit, validation::Condition};
use crate::{
    base::{Error, ErrorKind, Result, Seq, TableId, Timestamp},
    format::frame::Position,
    io::{Activity, Latch, Seniority, Time, block_on},
    log::room_for,
    memtable::Generation,
};
use parking_lot::MutexGuard;
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

/// How long a group of deferred writes gathers more before it is written.
const DEFERRAL: Duration = Duration::from_millis(1);

/// A commit that has its place in the order.
pub(crate) struct Admitted {
    pub seq: Seq,
    pub latch: Arc<Latch>,
}

/// What a writer does once it is admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteMode {
    /// It waits later, or without blocking.
    NonBlocking,
    /// It blocks until the commit is done. So if the log is idle it borrows it: two hand-offs between
    /// threads cost a third of a sync.
    Blocking,
    /// It does not wait, and wants its rows visible at once.
    Deferred,
}

/// One writer's way through admission.
pub(crate) struct Attempt {
    encoded: EncodedBatch,
    pub(super) mode: WriteMode,
    ticket: Ticket,
    pub seniority: Seniority,
    /// From this time on it is declined.
    pub(super) deadline: Option<Timestamp>,
    /// The supplier's round when it first asked for disk space.
    pub(super) asked: Option<u64>,
}

pub(super) enum Verdict {
    Admitted(Admitted),
    /// Its condition does not hold.
    Declined,
    /// Another writer has precedence on its keys, until this time at the latest.
    Held(Option<Time>),
    /// It needs memory or log that there is not, or it is being paced until this time.
    NoRoom(Option<Time>),
}

impl Attempt {
    pub fn new(mut encoded: EncodedBatch, mode: WriteMode, ticket: Ticket) -> Self {
        encoded.seal();
        Self { encoded, mode, ticket, seniority: Seniority::New, deadline: None, asked: None }
    }

    /// Moves the batch out, for as long as it waits in line.
    pub(super) fn take(&mut self) -> Self {
        Self { encoded: std::mem::take(&mut self.encoded), ..*self }
    }
}

fn unconditional(admitted: Option<Admitted>) -> Admitted {
    admitted.expect("only a condition is declined")
}

impl Commits {
    pub async fn submit(&self, encoded: EncodedBatch, mode: WriteMode) -> Result<Admitted> {
        self.admit(&mut Attempt::new(encoded, mode, Ticket::NONE), None).await.map(unconditional)
    }

    pub fn submit_blocking(&self, encoded: EncodedBatch, mode: WriteMode) -> Result<Admitted> {
        let (mut attempt, platform) = (Attempt::new(encoded, mode, Ticket::NONE), self.caller.platform());
        if mode == WriteMode::Blocking {
            platform.check_may_block()?;
        }
        if let Verdict::Admitted(admitted) = self.try_admit(&mut attempt, None)? {
            return Ok(admitted);
        }
        platform.check_may_block()?;
        block_on(platform, self.wait_to_admit(&mut attempt, None)).map(unconditional)
    }

    /// Gives the batch its number, unless the condition does not hold at that very point in the order.
    pub(super) async fn admit(
        &self,
        attempt: &mut Attempt,
        condition: Option<&Condition<'_>>,
    ) -> Result<Option<Admitted>> {
        match self.try_admit(attempt, condition)? {
            Verdict::Admitted(admitted) => Ok(Some(admitted)),
            Verdict::Declined => Ok(None),
            Verdict::Held(_) | Verdict::NoRoom(_) => Box::pin(self.wait_to_admit(attempt, condition)).await,
        }
    }

    async fn wait_to_admit(
        &self,
        attempt: &mut Attempt,
        condition: Option<&Condition<'_>>,
    ) -> Result<Option<Admitted>> {
        self.caller.note(Activity::Stall);
        let began = self.caller.now();
        let admitted = loop {
            let changed = self.progress.listen();
            let mut verdict = self.try_admit(attempt, condition)?;
            if let Verdict::NoRoom(_) = verdict {
                verdict = self.wait_in_line(attempt, condition).await?;
            }
            match verdict {
                Verdict::Admitted(admitted) => break Some(admitted),
                Verdict::Declined => break None,
                Verdict::Held(until) | Verdict::NoRoom(until) => self.lanes[0].wait(changed, until).await,
            }
        };
        let stalled = self.caller.now() - began;
        self.state.lock().counts.stalled += stalled;
        Ok(admitted)
    }

    /// No new batch overtakes a writer that is waiting for room, or a stream of small batches could starve a large one.
    fn try_admit(&self, attempt: &mut Attempt, condition: Option<&Condition<'_>>) -> Result<Verdict> {
        self.read_states.check_process()?;
        self.stop_on_panic(|| {
            let state = self.state.lock();
            if state.line.is_empty() || attempt.seniority == Seniority::Returning {
                return self.decide(state, attempt, condition);
            }
            state.check_admits(&attempt.encoded.tables).map(|()| Verdict::NoRoom(None))
        })
    }

    pub(super) fn decide<'a>(
        &'a self,
        mut guard: MutexGuard<'a, State>,
        attempt: &mut Attempt,
        condition: Option<&Condition<'_>>,
    ) -> Result<Verdict> {
        let mode = attempt.mode;
        // This comes first, so that nobody catches up with a huge batch.
        if guard.queued >= self.budget.queue {
            return guard.check_admits(&attempt.encoded.tables).map(|()| Verdict::NoRoom(None));
        }
        if mode == WriteMode::Deferred {
            guard = self.catch_up(guard);
        }
        let in_doubt = condition.filter(|condition| !condition.plainly_holds(&mut guard));
        if in_doubt.is_some() {
            guard = self.catch_up(guard);
        }
        let state = &mut *guard;
        state.check_admits(&attempt.encoded.tables)?;
        let is_late = attempt.deadline.is_some_and(|deadline| deadline <= self.caller.timeline().now());
        if is_late || in_doubt.is_some_and(|condition| !condition.holds(&self.read_states)) {
            return Ok(Verdict::Declined);
        }
        if let Some(wait) = self.hold_back(state, attempt)? {
            return Ok(wait);
        }
        let (encoded, seq) = (&mut attempt.encoded, state.last.plus(1));
        if let Some((tables, dropped_at)) = encoded.dropped.as_deref() {
            state.tables.retain(|table| !tables.contains(table));
            dropped_at.store(seq.into(), Relaxed);
        }
        encoded.stamps.iter().for_each(|stamp| stamp(&mut encoded.rows, seq));
        state.watches.trip(&encoded.rows);
        state.recent.add(encoded, seq);
        let group = self.enqueue(state, encoded);
        let begins_idling = mode == WriteMode::Deferred && group.commits == 1;
        if mode == WriteMode::Deferred {
            self.apply_rest(group);
            self.read_states.publish_early(seq);
        } else {
            group.add_waiter();
        }
        if begins_idling {
            group.idles_until = Some(self.caller.now() + DEFERRAL);
        }
        let (latch, is_low) = (group.latch.clone(), state.space.is_low());
        // These wake only the engine's own tasks, which is safe under the lock.
        if is_low {
            self.space_bell.ring();
        }
        if begins_idling {
            self.log_bell.ring();
        }
        self.dispatch(guard, mode);
        Ok(Verdict::Admitted(Admitted { seq, latch }))
    }

    /// Whether a commit to this table would be refused, whatever its size.
    pub fn check_admits(&self, table: TableId) -> Result<()> {
        self.read_states.check_process()?;
        self.state.lock().check_admits(&[table])
    }

    /// Refuses the batch, or says why it must wait, or makes room for it.
    fn hold_back(&self, state: &mut State, attempt: &mut Attempt) -> Result<Option<Verdict>> {
        let encoded = &attempt.encoded;
        if let Some(until) = state.watches.hold(&encoded.rows, attempt.ticket, &self.caller) {
            // It joins the queue, or holds that begin later could keep it waiting for ever.
            if attempt.ticket == Ticket::NONE {
                attempt.ticket = state.watches.next_ticket();
            }
            return Ok(Some(Verdict::Held(until)));
        }

        let needed = room_for(encoded.rows.len());
        let overdraft_limit = if encoded.puts == 0 { self.budget.generation } else { 0 };
        let fit = match state.generations.pace_due(&self.caller) {
            Some(time) => Fit::Later(Some(time)),
            None if !state.space.has_room(encoded, needed) => Fit::NoSpace,
            None if self.must_record_clock(state, encoded)? => Fit::Later(None),
            None => state.generations.make_room(encoded, &self.read_states, overdraft_limit)?,
        };
        match fit {
            Fit::Yes => Ok(None),
            Fit::Later(deadline) => Ok(Some(Verdict::NoRoom(deadline))),
            Fit::NoSpace => {
                state.space.ask(encoded, needed, &mut attempt.asked)?;
                self.space_bell.ring();
                Ok(Some(Verdict::NoRoom(None)))
            }
        }
    }

    /// A time that is stored after a step of the clock can be read only with a record of that step.
    #[inline]
    fn must_record_clock(&self, state: &mut State, encoded: &EncodedBatch) -> Result<bool> {
        let timeline = self.caller.timeline();
        if !encoded.stamps.is_empty() {
            timeline.now_for_storing();
        }
        if encoded.expiring == 0 || !timeline.has_unrecorded_step() {
            return Ok(false);
        }
        state.clock_refusal.take().map_or(Ok(()), Err)?;
        self.clock_bell.ring();
        Ok(true)
    }

    /// Answers the writer that waits for the clock to be recorded, if there is one.
    pub fn note_clock_recorded(&self, outcome: Result<()>) {
        self.announce(|state| state.clock_refusal = outcome.err().filter(|_| !state.line.is_empty()));
    }

    /// Returns the group that the batch is now the last of.
    fn enqueue<'a>(&self, state: &'a mut State, encoded: &mut EncodedBatch) -> &'a mut Group {
        let (after, len) = (state.last, encoded.rows.len());
        state.last = after.plus(1);
        state.queued += len;
        state.counts.commits += 1;
        state.counts.bytes += len as u64;
        let generation = state.generations.take(encoded, state.last);
        let joins = |group: &&mut Group| {
            group.rows.len() + len <= self.budget.group && Arc::ptr_eq(&group.generation, generation)
        };
        if let Some(group) = state.groups.back_mut().filter(joins) {
            state.space.promise(room_for(group.rows.len() + len) - room_for(group.rows.len()));
            group.rows.extend_from_slice(&encoded.rows);
            group.commits += 1;
            group.operations += encoded.operations();
        } else {
            state.space.promise(room_for(len));
            // Growing it step by step would keep the other writers waiting for the lock.
            encoded
                .rows
                .reserve((state.gather.expected_writers() * len).min(self.budget.group).saturating_sub(len));
            let group = self.begin_group(encoded, after, generation, state.gather.patience());
            state.groups.push_back(group);
        }
        state.groups.back_mut().expect("the batch is in a group")
    }

    fn begin_group(
        &self,
        encoded: &mut EncodedBatch,
        after: Seq,
        generation: &Arc<Generation>,
        patience: Duration,
    ) -> Group {
        Group {
            operations: encoded.operations(),
            rows: std::mem::take(&mut encoded.rows),
            after,
            commits: encoded.commits,
            waiters: 0,
            idles_until: None,
            applied: (0, 0),
            generation: generation.clone(),
            latch: Latch::new(self.caller.platform(), patience),
        }
    }

    /// Applies commits that are in the log already, up to `end`, as new ones would be applied.
    /// They too wait for flushes, so recovery keeps to the budget unless the disk is full.
    pub async fn replay(&self, mut encoded: EncodedBatch, log_bytes: usize, end: Position) -> Result<()> {
        let mut admit = |state: &mut State| {
            if let Some(failure) = &state.failure {
                return Err(failure.clone());
            }
            if state.queued >= self.budget.queue
                || !matches!(state.generations.make_room(&encoded, &self.read_states, usize::MAX)?, Fit::Yes)
            {
                return Ok(None);
            }
            let after = state.last;
            state.last = after.plus(encoded.commits);
            state.queued += encoded.rows.len();
            let generation = state.generations.take(&encoded, state.last).clone();
            state.generations.logged(&generation, log_bytes, end);
            state.generations.forgive_overdraft();
            Ok(Some(state.launch(self.begin_group(&mut encoded, after, &generation, Duration::ZERO))))
        };
        let flight = self.wait_for(|state| admit(state).transpose()).await?;
        self.deal(&flight, &self.caller);
        self.land(&flight);
        Ok(())
    }
}

impl State {
    pub(super) fn check_admits(&self, tables: &[TableId]) -> Result<()> {
        match &self.stopped {
            Some(error) => Err(error.clone()),
            None if tables.iter().all(|table| self.tables.binary_search(table).is_ok()) => Ok(()),
            None => {
                Err(Error::new(ErrorKind::TableDropped, "the batch writes to a table that has been dropped"))
            }
        }
    }
}
