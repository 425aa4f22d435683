use crate::io::Time;
use std::time::Duration;

const FAST_WINDOW: Duration = Duration::from_micros(100);
const SLOW_WINDOW: Duration = Duration::from_millis(5);
/// A device whose quickest recent sync took this long is slow.
const SLOW_SYNC: Duration = Duration::from_millis(2);
/// On a device whose syncs can be this quick, a writer waits for up to twice as long without sleeping.
const QUICK_SYNC: Duration = Duration::from_micros(250);
/// A group this long is limited by bandwidth, not by syncs, and gains nothing from company.
pub(super) const AMPLE: usize = 128 << 10;

/// Decides how long a group waits for company.
///
/// The writers that a sync has just released are likely to write again at once. Without a short wait
/// for them, writers fall into two half-size groups that take turns. A lone writer expects nobody, and
/// so never waits.
pub(super) struct Gather {
    fixed_window: Option<Duration>,
    /// How many waiters the next group should have, and when to stop waiting for them.
    expected: Option<(u64, Time)>,
    /// The latencies of the last syncs of short groups.
    recent: [Option<Duration>; 16],
    quickest: Option<Duration>,
    syncs: usize,
}

impl Gather {
    pub fn new(fixed_window: Option<Duration>) -> Self {
        Self { fixed_window, expected: None, recent: [None; 16], quickest: None, syncs: 0 }
    }

    pub fn window(&self) -> Duration {
        let is_slow = self.quickest.is_some_and(|quickest| quickest >= SLOW_SYNC);
        self.fixed_window.unwrap_or(if is_slow { SLOW_WINDOW } else { FAST_WINDOW })
    }

    pub fn patience(&self) -> Duration {
        if self.quickest.is_some_and(|quickest| quickest <= QUICK_SYNC) {
            2 * QUICK_SYNC
        } else {
            Duration::ZERO
        }
    }

    pub fn measure(&mut self, bytes: usize, latency: Duration) {
        if bytes < AMPLE {
            self.recent[self.syncs % self.recent.len()] = Some(latency);
            self.syncs += 1;
            self.quickest = self.recent.iter().flatten().min().copied();
        }
    }

    /// A sync ended at `now`, and its writers together with those already waiting are this many.
    pub fn expect(&mut self, writers: u64, now: Time) {
        self.expected = (writers > 1).then(|| (writers, now.saturating_add(self.window())));
    }

    pub fn deadline(&self) -> Option<Time> {
        self.expected.map(|(_, deadline)| deadline)
    }

    pub fn expected_writers(&self) -> usize {
        self.expected.map_or(1, |(writers, _)| writers as usize)
    }

    pub fn expire(&mut self, now: Time) {
        self.expected.take_if(|(_, deadline)| *deadline <= now);
    }

    pub fn give_up(&mut self) {
        self.expected = None;
    }

    pub fn is_satisfied(&self, waiters: u64) -> bool {
        self.expected.is_none_or(|(writers, _)| waiters >= writers)
    }
}
