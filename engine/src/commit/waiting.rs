//! The line of writers that wait for room.
//!
//! A shard admits them, in order. If each admitted itself when its turn came, one whose future was parked
//! would hold up all the rest.

use super::{
    Commits, WriteMode,
    admission::{Attempt, Verdict},
    validation::Condition,
};
use crate::{
    base::{Error, Result},
    io::{Lane, LineEvent, Place, Time, shield},
};
use futures_channel::oneshot;

pub(super) struct Waiter {
    attempt: Attempt,
    condition: Option<Condition<'static>>,
    answer: oneshot::Sender<(Attempt, Result<Verdict>)>,
}

/// Withdraws a batch that has not been admitted by the time that this is dropped.
struct InLine<'a>(&'a Commits, Place);

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        let Self(commits, place) = self;
        if commits.read_states.check_process().is_err() {
            return;
        }
        let waiter = commits.state.lock().line.leave(*place);
        if waiter.is_some() {
            commits.progress.notify();
        }
    }
}

/// What the shard found at the head of the line.
#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is made")]
enum Head {
    Nobody,
    Decided(Waiter, Result<Verdict>),
    Withdrawn,
    /// It has no room until there is progress, or until this time.
    Waits(Option<Time>),
}

impl Commits {
    /// The verdict is never `NoRoom`.
    pub(super) async fn wait_in_line(
        &self,
        attempt: &mut Attempt,
        condition: Option<&Condition<'_>>,
    ) -> Result<Verdict> {
        let (answer, answered) = oneshot::channel();
        let mut waiter =
            Waiter { attempt: attempt.take(), condition: condition.map(Condition::to_owned), answer };
        // A shard must not block on the log.
        if waiter.attempt.mode == WriteMode::Blocking {
            waiter.attempt.mode = WriteMode::NonBlocking;
        }
        let in_line = {
            let mut state = self.state.lock();
            state.check_admits(&[])?;
            // One refusal of disk space then answers everyone who was waiting for it.
            waiter.attempt.asked.get_or_insert(state.space.round());
            InLine(self, state.line.join(Some(waiter), attempt.seniority))
        };
        self.caller.platform().note_line(LineEvent::Joined(in_line.1));
        self.line_bell.ring();
        let stopped = |_| self.check_writable().err().unwrap_or_else(Error::closed);
        let (returned, verdict) = answered.await.map_err(stopped)?;
        *attempt = returned;
        verdict
    }

    /// A shard's task: admits the waiting writers as room is made.
    pub async fn run_line(&self, lane: &Lane) {
        loop {
            let changed = self.progress.listen();
            let mut decided = Vec::new();
            // Nobody is woken until the line has moved as far as it can. Otherwise those woken first would be
            // back before it was empty, and every commit would go through it from then on.
            let stop = loop {
                match self.serve_first() {
                    Head::Decided(waiter, verdict) => decided.push((waiter, verdict)),
                    Head::Withdrawn => {}
                    stop => break stop,
                }
            };
            for (Waiter { attempt, answer, .. }, verdict) in decided {
                shield(|| drop(answer.send((attempt, verdict))));
            }
            match stop {
                Head::Waits(until) => lane.wait(changed, until).await,
                _ => self.line_bell.rung().await,
            }
            lane.yield_now().await;
        }
    }

    fn serve_first(&self) -> Head {
        let mut state = self.state.lock();
        let Some(place) = state.line.first() else { return Head::Nobody };
        // Deciding may let go of the lock, so the place stays in the line to keep newcomers behind it.
        let mut waiter = state.line.get_mut(place).and_then(Option::take).expect("one task serves the line");
        let verdict = self.decide(state, &mut waiter.attempt, waiter.condition.as_ref());
        let mut state = self.state.lock();
        if let (&Ok(Verdict::NoRoom(until)), Some(entry)) = (&verdict, state.line.get_mut(place)) {
            *entry = Some(waiter);
            return Head::Waits(until);
        }
        state.line.leave(place);
        drop(state);
        if let Ok(Verdict::Admitted(_)) = &verdict {
            self.caller.platform().note_line(LineEvent::Admitted(place));
        }
        if matches!(verdict, Ok(Verdict::NoRoom(_))) {
            Head::Withdrawn
        } else {
            Head::Decided(waiter, verdict)
        }
    }

    /// Has every waiting writer find out why no more is admitted.
    pub(super) fn dismiss_line(&self) {
        let waiters = self.state.lock().line.take_all();
        waiters.into_iter().for_each(|waiter| shield(|| drop(waiter)));
    }
}
