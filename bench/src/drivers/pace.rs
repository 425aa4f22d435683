//! A fixed rate of operations, timed without coordinated omission.
//!
//! A client that waits for each answer stops asking during a stall, and so records the stall once. Here
//! operations fall due on a schedule, and each is timed from when it was due, so a stall is charged to
//! every operation that it delays.

use std::num::NonZeroU64;
use std::thread;
use std::time::{Duration, Instant};

use super::Limit;

/// One client's share of the schedule. Clients alternate, so operations fall due evenly.
pub(super) struct Pace {
    start: Instant,
    per_second: f64,
    next: u64,
    clients: u64,
    length: Option<Duration>,
}

impl Pace {
    pub fn new(per_second: f64, client: usize, clients: usize, start: Instant, limit: Limit) -> Self {
        // By default a sleep may run 50 µs over, which would count as latency.
        let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1));
        Self { start, per_second, next: client as u64, clients: clients as u64, length: limit.time() }
    }

    /// Sleeps until the next operation is due, and returns that moment; `None` once the time is up.
    /// A client that cannot keep up is given as long again for its backlog.
    pub fn next_due(&mut self) -> Option<Instant> {
        let (due, now) = (Duration::from_secs_f64(self.next as f64 / self.per_second), self.start.elapsed());
        if self.length.is_some_and(|length| due >= length || now >= 2 * length) {
            return None;
        }
        self.next += self.clients;
        thread::sleep(due.saturating_sub(now));
        Some(self.start + due)
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn a_late_client_is_still_timed_from_the_schedule() {
        let start = Instant::now() - Duration::from_secs(100);
        let mut pace = Pace::new(0.1, 1, 4, start, Limit::Time(Duration::from_secs(95)));
        let due: Vec<u64> = iter::from_fn(|| pace.next_due()).map(|due| (due - start).as_secs()).collect();
        assert_eq!(due, [10, 50, 90]);
    }

    #[test]
    fn a_hopeless_backlog_ends_the_run() {
        let start = Instant::now() - Duration::from_secs(3);
        assert_eq!(Pace::new(1e9, 0, 1, start, Limit::Time(Duration::from_secs(1))).next_due(), None);
    }
}
