//! The limit on the bytes a second that a runtime's flushes and compactions write.

use crate::io::{Event, Lane, Time};
use parking_lot::Mutex;
use std::{num::NonZero, time::Duration};

/// Writers are served in the order that they ask, a chunk at a time, so a long job does not hold up a short one.
#[derive(Default)]
pub(crate) struct Throttle {
    state: Mutex<State>,
    changed: Event,
}

#[derive(Default)]
struct State {
    rate: Option<NonZero<u64>>,
    /// How often the rate has been set.
    changes: u64,
    /// When all the bytes that have been asked for will have been paid for.
    free_at: Time,
    waited: Duration,
}

impl Throttle {
    pub fn rate(&self) -> Option<NonZero<u64>> {
        self.state.lock().rate
    }

    /// How long writers have waited, in all.
    pub fn waited(&self) -> Duration {
        self.state.lock().waited
    }

    /// It applies at once, to those who are waiting too.
    pub fn set_rate(&self, rate: Option<NonZero<u64>>) {
        let mut state = self.state.lock();
        *state = State { rate, changes: state.changes + 1, free_at: Time::ZERO, waited: state.waited };
        drop(state);
        self.changed.notify();
    }

    /// Has the waiting writers ask again whether they are exempt.
    pub fn recheck_exemptions(&self) {
        self.changed.notify();
    }

    /// Waits until `bytes` may be written.
    pub async fn admit(&self, lane: &Lane, bytes: usize, is_exempt: impl Fn() -> bool) {
        let (began, mut turn) = (lane.now(), None);
        loop {
            let (changed, now) = (self.changed.listen(), lane.now());
            let start = {
                let state = &mut *self.state.lock();
                turn.take_if(|turn: &mut Turn| turn.changes != state.changes);
                let start = (!is_exempt()).then(|| turn.get_or_insert_with(|| state.book(bytes, now)).start);
                if state.rate.is_some() && start.is_none_or(|start| start <= now) {
                    state.waited += now - began;
                }
                start
            };
            if start.is_none_or(|start| start <= now) {
                return;
            }
            lane.wait(changed, start).await;
        }
    }
}

/// When a writer may go, unless the rate is set again.
struct Turn {
    start: Time,
    changes: u64,
}

impl State {
    fn book(&mut self, bytes: usize, now: Time) -> Turn {
        let start = self.free_at.max(now);
        let cost = self.rate.map(|rate| Duration::from_secs_f64(bytes as f64 / rate.get() as f64));
        self.free_at = start + cost.unwrap_or_default();
        Turn { start, changes: self.changes }
    }
}
