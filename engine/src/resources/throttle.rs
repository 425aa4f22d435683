//! The limit on the bytes a second that a runtime's flushes and compactions write.

use crate::io::{Event, Lane, Time};
use parking_lot::Mutex;
use std::{num::NonZero, time::Duration};

/// Small files go first, for up to one part in this many of the rate.
const EXPRESS_DIVISOR: u32 = 2;

/// A write that needs the throttle's leave.
#[derive(Clone, Copy)]
pub(crate) struct Throttled {
    pub bytes: usize,
    /// It is all of a small file, such as a quiet database's flush.
    pub is_express: bool,
}

/// Writers take turns a chunk at a time, so a long job does not hold up a short one.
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
    /// When the next small file may go ahead of the others.
    express_at: Time,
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
        *state = State { rate, changes: state.changes + 1, waited: state.waited, ..State::default() };
        drop(state);
        self.changed.notify();
    }

    /// Has the waiting writers ask again whether they are exempt.
    pub fn recheck_exemptions(&self) {
        self.changed.notify();
    }

    /// Waits until the write may be made.
    pub async fn admit(&self, lane: &Lane, write: Throttled, is_exempt: impl Fn() -> bool) {
        let (began, mut turn) = (lane.now(), None);
        loop {
            let (changed, now) = (self.changed.listen(), lane.now());
            let start = {
                let state = &mut *self.state.lock();
                turn.take_if(|turn: &mut Turn| turn.changes != state.changes);
                let start = (!is_exempt()).then(|| turn.get_or_insert_with(|| state.book(write, now)).start);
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
    fn book(&mut self, write: Throttled, now: Time) -> Turn {
        let seconds = self.rate.map_or(0.0, |rate| write.bytes as f64 / rate.get() as f64);
        let (cost, mut start) = (Duration::from_secs_f64(seconds), self.free_at.max(now));
        // One that goes ahead is paid for at the back of the queue.
        self.free_at = start + cost;
        if write.is_express && self.express_at < start {
            start = self.express_at.max(now);
            self.express_at = start + cost * EXPRESS_DIVISOR;
        }
        Turn { start, changes: self.changes }
    }
}
