//! Taking turns at the log.

use super::{Commits, Flight, Log, State, WriteMode, gather::AMPLE};
use crate::{
    base::{Result, Seq},
    format::frame::Position,
    io::{Lane, Time, at_once, shield},
    log::{Appending, LogWriter, room_for},
    memory::BLOCK,
};
use futures_util::future::join;
use parking_lot::MutexGuard;
use std::{ops::Range, sync::Arc, time::Duration};

/// A blocking writer writes a group of up to this many operations itself.
const LED_OPERATIONS: usize = 256;
const SLOW_WRITE: Duration = Duration::from_secs(1);
/// A seal vouches for the last group. It is written when the log has been idle for this long.
const SEAL_AFTER: Duration = Duration::from_millis(10);

/// The log, held for one write.
struct Turn {
    writer: Box<LogWriter>,
    after: Seq,
    /// `None` for a seal.
    flight: Option<Arc<Flight>>,
}

impl State {
    /// Whether the log is idle, with a group that has waited for enough company.
    fn has_group_due(&self) -> bool {
        let is_due = |first: &super::Group| {
            self.groups.len() > 1
                || first.rows.len() >= AMPLE
                || (first.idles_until.is_none() && self.gather.is_satisfied(first.waiters))
        };
        matches!(self.log, Log::Idle(_)) && self.groups.front().is_some_and(is_due)
    }

    /// Takes the log if it is idle, for the oldest group or else for a seal.
    fn take_turn(&mut self) -> Option<Turn> {
        let writer = match std::mem::replace(&mut self.log, Log::Writing) {
            Log::Idle(writer) => writer,
            taken => {
                self.log = taken;
                return None;
            }
        };
        self.gather.give_up();
        let flight = self.groups.pop_front().map(|group| self.launch(group));
        if flight.is_none() {
            self.space.promise(BLOCK);
        }
        Some(Turn { writer, after: flight.as_ref().map_or(self.last, |flight| flight.group.after), flight })
    }

    /// The next write, or when to look again at the latest.
    fn next_turn(&mut self, now: Time) -> Result<Turn, Option<Time>> {
        self.gather.expire(now);
        let idles_until = self.groups.front_mut().and_then(|first| {
            first.idles_until.take_if(|time| *time <= now);
            first.idles_until
        });
        let seal_time = self.unsealed.filter(|_| self.failure.is_none()).map(|written| written + SEAL_AFTER);
        let seals = self.groups.is_empty() && seal_time.is_some_and(|time| time <= now);
        if !self.has_group_due() && !seals {
            let seal_time = seal_time.map(|time| time.max(now + SEAL_AFTER / 2));
            return Err(self.gather.deadline().into_iter().chain(seal_time).chain(idles_until).min());
        }
        // A caller has the log, and may not ring when it is done.
        self.take_turn().ok_or(matches!(self.log, Log::Writing).then(|| now + SEAL_AFTER))
    }
}

impl Commits {
    /// Sees to it that a group which has come due is written: by this caller, or by the log's task.
    pub(super) fn dispatch(&self, mut state: MutexGuard<'_, State>, mode: WriteMode) {
        if mode == WriteMode::Blocking
            && state.gather.deadline().is_some()
            && matches!(state.log, Log::Idle(_))
        {
            // Beside busy threads, the shard that keeps the time may be milliseconds late.
            state.gather.expire(self.caller.now());
        }
        let is_due = state.has_group_due();
        let leads = is_due && mode == WriteMode::Blocking && state.groups[0].operations <= LED_OPERATIONS;
        let turn = if leads { state.take_turn() } else { None };
        drop(state);
        match turn {
            Some(turn) => at_once(self.write(&self.caller, turn)),
            None if is_due => self.log_bell.ring(),
            None => {}
        }
    }

    /// The first shard's task: writes every group that no caller writes itself.
    pub async fn run_log(&self) {
        let lane = &self.lanes[0];
        loop {
            let next = self.state.lock().next_turn(lane.now());
            match next {
                Ok(turn) => self.write(lane, turn).await,
                Err(deadline) => lane.wait(self.log_bell.rung(), deadline).await,
            }
        }
    }

    /// Goes on for as long as each write finds a full group waiting behind it.
    async fn write(&self, lane: &Lane, mut turn: Turn) {
        loop {
            let (flight, started) = (turn.flight.take(), lane.now());
            let written = match self.append(lane, &mut turn, flight.as_ref(), started).await {
                Ok(written) => written,
                Err(error) => {
                    self.fail(&error);
                    return self.announce(|state| state.log = Log::Ended);
                }
            };
            let Some(flight) = flight else {
                self.announce(|state| {
                    state.space.spend(BLOCK, written.0);
                    (state.log, state.unsealed) = (Log::Idle(turn.writer), None);
                });
                return self.quiet_bell.ring();
            };
            let ended = lane.now();
            let mut state = self.state.lock();
            let needs_shard = state.written(&flight, written, started..ended);
            let next = if turn.flight.is_some() {
                Some(turn)
            } else {
                state.log = Log::Idle(turn.writer);
                None
            };
            drop(state);
            if needs_shard && lane.is_caller() {
                self.log_bell.ring();
            }
            self.help_apply(&flight);
            self.land(&flight);
            // A subscriber may use the database, so it hears of this only once the group is out of the way.
            if ended - started > SLOW_WRITE {
                shield(
                    || tracing::warn!(bytes = written.0, time = ?(ended - started), "a write to the log was slow"),
                );
            }
            let Some(next) = next else { return };
            turn = next;
        }
    }

    /// Returns the log taken and where it ends, and leaves in `turn` any group that it has got ready meanwhile.
    async fn append(
        &self,
        lane: &Lane,
        turn: &mut Turn,
        flight: Option<&Arc<Flight>>,
        now: Time,
    ) -> Result<(usize, Position)> {
        turn.writer.check_presence(lane, now).await?;
        let rows = flight.map_or(&[][..], |flight| &flight.group.rows);
        let applying = async {
            // A shard starts the write during the pause. Either way, it overlaps the work on the rows.
            lane.yield_now().await;
            flight.into_iter().for_each(|flight| self.deal(flight, lane));
        };
        let Appending { write, taken, end } =
            join(applying, turn.writer.append(lane, turn.after, rows)).await.1?;
        if !lane.is_caller()
            && rows.len() >= self.budget.group / 2
            && let Some(next) = { self.state.lock().launch_full_group() }
        {
            turn.after = next.group.after;
            turn.writer.look_ahead(lane, turn.after, &next.group.rows);
            turn.flight = Some(next);
        }
        write.await.map(|_| (taken, end))
    }
}

impl State {
    fn launch_full_group(&mut self) -> Option<Arc<Flight>> {
        let is_full = self.groups.len() > 1;
        self.groups.pop_front_if(|_| is_full).map(|group| self.launch(group))
    }

    /// Says whether the log's task has something new to do or to time.
    fn written(&mut self, flight: &Flight, (taken, end): (usize, Position), time: Range<Time>) -> bool {
        let group = &flight.group;
        self.space.spend(room_for(group.rows.len()), taken);
        self.log_end = Some(end);
        self.generations.logged(&group.generation, taken, end);
        self.counts.add_group(group.commits, time.end - time.start);
        self.gather.measure(taken, time.end - time.start);
        if self.stopped.is_none() {
            self.gather.expect(group.waiters + self.groups.front().map_or(0, |next| next.waiters), time.end);
        }
        self.unsealed.replace(time.end).is_none()
            || self.gather.deadline().is_some()
            || !self.groups.is_empty()
    }
}
