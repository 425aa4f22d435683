//! Taking batches in: checks, backpressure, and the number that fixes the order.

use super::{Commits, Draft, Group, State, generations::Fit, logging::Turn};
use crate::{
    base::{Error, ErrorKind, Result, Seq},
    format::frame::Position,
    io::{Activity, Latch, Time, at_once, block_on},
    log::room_for,
    memtable::Generation,
};
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

/// A blocking writer writes a group of up to this many operations itself.
const LED_OPERATIONS: usize = 256;

/// A commit that has its place in the order.
pub(crate) struct Admitted {
    pub seq: Seq,
    pub latch: Arc<Latch>,
}

/// One writer's way through admission.
struct Attempt {
    draft: Draft,
    /// It will block until the commit is done, so it may as well do the work.
    may_lead: bool,
    /// The supplier's round when it first asked for disk space.
    asked: Option<u64>,
}

enum Verdict {
    Admitted(Admitted, Option<Turn>),
    Wait(Option<Time>),
}

impl Attempt {
    fn new(mut draft: Draft, may_lead: bool) -> Self {
        draft.seal();
        Self { draft, may_lead, asked: None }
    }
}

impl Commits {
    pub async fn submit(&self, draft: Draft) -> Result<Admitted> {
        let mut attempt = Attempt::new(draft, false);
        match self.try_admit(&mut attempt)? {
            Verdict::Admitted(admitted, _) => Ok(admitted),
            Verdict::Wait(_) => Box::pin(self.wait_to_admit(&mut attempt)).await,
        }
    }

    pub fn submit_blocking(&self, draft: Draft) -> Result<Admitted> {
        self.admit_blocking(Attempt::new(draft, false))
    }

    /// Like [`submit_blocking`](Self::submit_blocking), for a caller that will wait for the outcome.
    /// If the log is idle, the caller borrows it: two hand-offs between threads cost a third of a sync.
    pub fn submit_and_lead(&self, draft: Draft) -> Result<Admitted> {
        self.admit_blocking(Attempt::new(draft, true))
    }

    fn admit_blocking(&self, mut attempt: Attempt) -> Result<Admitted> {
        match self.try_admit(&mut attempt)? {
            Verdict::Admitted(admitted, turn) => {
                if let Some(turn) = turn {
                    at_once(self.write(&self.caller, turn));
                }
                Ok(admitted)
            }
            Verdict::Wait(_) => block_on(self.caller.platform(), self.wait_to_admit(&mut attempt)),
        }
    }

    async fn wait_to_admit(&self, attempt: &mut Attempt) -> Result<Admitted> {
        attempt.may_lead = false;
        self.caller.note(Activity::Stall);
        loop {
            let changed = self.progress.listen();
            let deadline = match self.try_admit(attempt)? {
                Verdict::Admitted(admitted, _) => return Ok(admitted),
                Verdict::Wait(deadline) => deadline,
            };
            self.lanes[0].wait(changed, deadline).await;
        }
    }

    fn try_admit(&self, attempt: &mut Attempt) -> Result<Verdict> {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        if let Some(wait) = self.hold_back(state, attempt)? {
            return Ok(Verdict::Wait(wait));
        }
        let draft = &mut attempt.draft;
        if let Some((tables, dropped_at)) = draft.dropped.as_deref() {
            state.tables.retain(|table| !tables.contains(table));
            dropped_at.store(state.last.plus(1).into(), Relaxed);
        }
        let admitted = self.enqueue(state, draft);
        let is_low = state.space.is_low();
        let is_due = state.has_group_due();
        let leads = is_due && attempt.may_lead && state.groups[0].operations <= LED_OPERATIONS;
        let turn = if leads { state.take_turn() } else { None };
        drop(guard);
        if is_low {
            self.space_bell.ring();
        }
        if is_due && !leads {
            self.log_bell.ring();
        }
        Ok(Verdict::Admitted(admitted, turn))
    }

    /// Refuses the batch, or says until when at the latest it must wait, or makes room for it.
    fn hold_back(&self, state: &mut State, attempt: &mut Attempt) -> Result<Option<Option<Time>>> {
        let draft = &attempt.draft;
        if let Some(error) = &state.stopped {
            return Err(error.clone());
        }
        if draft.tables.iter().any(|table| state.tables.binary_search(table).is_err()) {
            return Err(Error::new(
                ErrorKind::TableDropped,
                "the batch writes to a table that has been dropped",
            ));
        }
        if state.queued >= self.budget.queue {
            return Ok(Some(None));
        }
        let needed = room_for(draft.rows.len());
        let overdraft_limit = if draft.puts == 0 { self.budget.generation } else { 0 };
        let fit = match state.generations.pace_due(&self.caller) {
            Some(time) => Fit::Later(Some(time)),
            None if state.space.has_room(draft, needed) => {
                state.generations.make_room(draft, &self.views, overdraft_limit)?
            }
            None => Fit::NoSpace,
        };
        match fit {
            Fit::Yes => Ok(None),
            Fit::Later(deadline) => Ok(Some(deadline)),
            Fit::NoSpace => {
                state.space.ask(draft, needed, &mut attempt.asked)?;
                self.space_bell.ring();
                Ok(Some(None))
            }
        }
    }

    fn enqueue(&self, state: &mut State, draft: &mut Draft) -> Admitted {
        let (after, len) = (state.last, draft.rows.len());
        state.last = after.plus(1);
        state.queued += len;
        state.counts.commits += 1;
        let generation = state.generations.take(draft, state.last);
        let joins = |group: &&mut Group| {
            group.rows.len() + len <= self.budget.group && Arc::ptr_eq(&group.generation, generation)
        };
        let latch = if let Some(group) = state.groups.back_mut().filter(joins) {
            state.space.promise(room_for(group.rows.len() + len) - room_for(group.rows.len()));
            group.rows.extend_from_slice(&draft.rows);
            group.commits += 1;
            group.operations += draft.operations();
            group.latch.clone()
        } else {
            state.space.promise(room_for(len));
            // Growing it step by step would keep the other writers waiting for the lock.
            draft
                .rows
                .reserve((state.gather.expected_writers() * len).min(self.budget.group).saturating_sub(len));
            let group = self.begin_group(draft, after, generation, state.gather.patience());
            let latch = group.latch.clone();
            state.groups.push_back(group);
            latch
        };
        Admitted { seq: state.last, latch }
    }

    fn begin_group(
        &self,
        draft: &mut Draft,
        after: Seq,
        generation: &Arc<Generation>,
        patience: Duration,
    ) -> Group {
        Group {
            operations: draft.operations(),
            rows: std::mem::take(&mut draft.rows),
            after,
            commits: draft.commits,
            generation: generation.clone(),
            latch: Latch::new(self.caller.platform(), patience),
        }
    }

    /// Applies commits that are in the log already, up to `end`, as new ones would be applied.
    /// They too wait for flushes, so recovery keeps to the budget unless the disk is full.
    pub async fn replay(&self, mut draft: Draft, log_bytes: usize, end: Position) -> Result<()> {
        let mut admit = |state: &mut State| {
            if let Some(failure) = &state.failure {
                return Err(failure.clone());
            }
            if state.queued >= self.budget.queue
                || !matches!(state.generations.make_room(&draft, &self.views, usize::MAX)?, Fit::Yes)
            {
                return Ok(None);
            }
            let after = state.last;
            state.last = after.plus(draft.commits);
            state.queued += draft.rows.len();
            let generation = state.generations.take(&draft, state.last).clone();
            state.generations.logged(&generation, log_bytes, end);
            Ok(Some(state.launch(self.begin_group(&mut draft, after, &generation, Duration::ZERO))))
        };
        let flight = self.wait_for(|state| admit(state).transpose()).await?;
        self.deal(&flight, &self.caller);
        self.land(&flight);
        Ok(())
    }
}
