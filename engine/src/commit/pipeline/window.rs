use crate::io::Time;
use std::time::Duration;

const FAST_WINDOW: Duration = Duration::from_micros(100);
const SLOW_WINDOW: Duration = Duration::from_millis(5);
/// A device whose quickest recent sync took this long is slow.
const SLOW_SYNC: Duration = Duration::from_millis(2);
/// On a device whose syncs can be this quick, a writer waits for up to twice as long without sleeping.
const QUICK_SYNC: Duration = Duration::from_micros(250);
const SYNCS_REMEMBERED: usize = 16;
/// A group this long is limited by bandwidth, not by syncs, and gains nothing from waiting for more writers.
pub(super) const LONG_GROUP: usize = 128 << 10;

/// Decides how long a group waits for more writers.
///
/// The writers that a sync has just released are likely to write again at once. Without a short wait
/// for them, writers fall into two half-size groups that take turns. A lone writer expects nobody, and
/// so never waits.
pub(super) struct GroupCommitWindow {
    fixed_length: Option<Duration>,
    expected: Option<Expected>,
    /// The latencies of the last syncs of short groups.
    recent: [Option<Duration>; SYNCS_REMEMBERED],
    quickest: Option<Duration>,
    syncs: usize,
}

/// How many waiters the next group should have, and when to stop waiting for them.
#[derive(Clone, Copy)]
struct Expected {
    writers: u32,
    until: Time,
}

impl GroupCommitWindow {
    pub fn new(fixed_length: Option<Duration>) -> Self {
        Self { fixed_length, expected: None, recent: [None; SYNCS_REMEMBERED], quickest: None, syncs: 0 }
    }

    pub fn length(&self) -> Duration {
        let is_slow = self.quickest.is_some_and(|quickest| quickest >= SLOW_SYNC);
        self.fixed_length.unwrap_or(if is_slow { SLOW_WINDOW } else { FAST_WINDOW })
    }

    /// That of the last few short groups.
    pub fn quickest_sync(&self) -> Duration {
        self.quickest.unwrap_or_default()
    }

    /// How long a blocked writer stays awake.
    pub fn spin_time(&self) -> Duration {
        let is_quick = self.quickest.is_some_and(|quickest| quickest <= QUICK_SYNC);
        if is_quick { 2 * QUICK_SYNC } else { Duration::ZERO }
    }

    pub fn measure(&mut self, bytes: usize, latency: Duration) {
        if bytes < LONG_GROUP {
            self.recent[self.syncs % SYNCS_REMEMBERED] = Some(latency);
            self.syncs += 1;
            self.quickest = self.recent.iter().flatten().min().copied();
        }
    }

    /// A sync ended at `now`, and its writers together with those already waiting are this many. Where writes
    /// overlap, the next would begin within their `spacing` anyway.
    pub fn open(&mut self, writers: u32, now: Time, spacing: Option<Duration>) {
        let longest =
            spacing.filter(|_| self.fixed_length.is_none()).map_or(Duration::MAX, |spacing| spacing / 2);
        let until = now.saturating_add(self.length().min(longest));
        self.expected = (writers > 1).then_some(Expected { writers, until });
    }

    pub fn closes_at(&self) -> Option<Time> {
        self.expected.map(|expected| expected.until)
    }

    pub fn expected_writers(&self) -> usize {
        self.expected.map_or(1, |expected| expected.writers as usize)
    }

    pub fn close_if_due(&mut self, now: Time) {
        self.expected.take_if(|expected| expected.until <= now);
    }

    pub fn close(&mut self) {
        self.expected = None;
    }

    pub fn is_satisfied(&self, waiters: u32) -> bool {
        self.expected.is_none_or(|expected| waiters >= expected.writers)
    }
}
