//! How many writes the log may have in flight.
//!
//! Some devices, such as network volumes, take no longer over several writes than over one. On most, a second write only
//! slows the first, and one larger group is better. So while groups have to queue, this tries overlapping now and then,
//! and keeps to it for as long as it pays.

use super::window::LONG_GROUP;
use crate::base::limits::MAX_LOG_WRITES;
use std::time::Duration;

/// Where syncs are quicker than this, a blocking writer does better by writing a short group itself.
const QUICKEST_OVERLAPPED: Duration = Duration::from_micros(500);
/// A short group may take this many times as long as it would alone. Long ones must go this many times as fast together.
const MARGIN: f64 = 1.25;
/// The time of a write alone follows a quicker one at once, and slower ones by this factor for each.
const DRIFT: f64 = 1.02;

/// Overlapping goes on while it has credit. Each write that pays earns one, and each that does not costs more.
const TRIAL_CREDIT: u32 = 3;
const MOST_CREDIT: u32 = 32;
const PENALTY: u32 = 2;
/// So many groups must have queued before a trial. That grows with each trial that fails.
const FIRST_PAUSE: u32 = 16;
const PAUSE_GROWTH: u32 = 8;
const LONGEST_PAUSE: u32 = 1 << 13;

pub(super) struct Overlap {
    fixed: Option<usize>,
    short: Gain,
    long: Gain,
    /// The next group is taken to be like the last.
    was_long: bool,
}

/// What is known of groups of one kind.
struct Gain {
    alone: Option<Duration>,
    credit: u32,
    pause: u32,
    queued: u32,
}

/// A group's write.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub bytes: usize,
    pub latency: Duration,
    /// How many others were in flight when it began.
    pub others: usize,
    /// Whether another group was waiting when it ended.
    pub had_queue: bool,
}

impl Overlap {
    pub fn new(fixed: Option<usize>) -> Self {
        let [short, long] = [(); 2].map(|()| Gain { alone: None, credit: 0, pause: FIRST_PAUSE, queued: 0 });
        Self { fixed, short, long, was_long: false }
    }

    #[inline]
    fn gain(&self) -> &Gain {
        if self.was_long { &self.long } else { &self.short }
    }

    #[inline]
    pub fn most_writes(&self) -> usize {
        self.fixed.unwrap_or(if self.gain().credit > 0 { MAX_LOG_WRITES } else { 1 })
    }

    /// How far apart overlapping writes begin. If they began together they would end together, and gain nothing.
    pub fn spacing(&self) -> Option<Duration> {
        self.gain().alone.filter(|_| self.most_writes() > 1).map(|alone| alone / self.most_writes() as u32)
    }

    pub fn measure(&mut self, Sample { bytes, latency, others, had_queue }: Sample) {
        self.was_long = bytes >= LONG_GROUP;
        let gain = if self.was_long { &mut self.long } else { &mut self.short };
        if others == 0 {
            let alone =
                *gain.alone.insert(gain.alone.map_or(latency, |alone| alone.mul_f64(DRIFT).min(latency)));
            if !self.was_long && alone < QUICKEST_OVERLAPPED {
                gain.credit = 0;
            } else if had_queue && gain.credit == 0 {
                gain.note_queue();
            }
        } else if let Some(alone) = gain.alone.filter(|_| gain.credit > 0) {
            let most_slowdown = if self.was_long { (others + 1) as f64 / MARGIN } else { MARGIN };
            gain.judge(latency <= alone.mul_f64(most_slowdown));
        }
    }
}

impl Gain {
    fn note_queue(&mut self) {
        self.queued += 1;
        if self.queued >= self.pause {
            (self.credit, self.queued) = (TRIAL_CREDIT, 0);
            self.pause = (self.pause * PAUSE_GROWTH).min(LONGEST_PAUSE);
        }
    }

    fn judge(&mut self, has_paid: bool) {
        self.credit =
            if has_paid { MOST_CREDIT.min(self.credit + 1) } else { self.credit.saturating_sub(PENALTY) };
        if self.credit == MOST_CREDIT {
            self.pause = FIRST_PAUSE;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The percentage of a busy log's groups that overlap, on a device that takes so many microseconds over a write
    /// alone, and over one of several.
    fn overlapped(bytes: usize, alone: u64, together: u64) -> usize {
        let (mut overlap, mut count) = (Overlap::new(None), 0);
        for _ in 0..10_000 {
            let others = overlap.most_writes() - 1;
            let latency = Duration::from_micros(if others == 0 { alone } else { together });
            overlap.measure(Sample { bytes, latency, others, had_queue: true });
            count += others.min(1);
        }
        count / 100
    }

    #[test]
    fn writes_overlap_only_where_that_pays() {
        const SHORT: usize = 4096;
        for (device, bytes, alone, together, percent) in [
            ("a network volume", SHORT, 8000, 8200, 99),
            ("the same, with long groups", 1 << 20, 9000, 9100, 99),
            ("one whose flushes take turns", SHORT, 8500, 17_000, 0),
            ("the same, where long groups share a flush", 1 << 20, 9400, 18_700, 99),
            ("one at the limit of its bandwidth", 1 << 20, 1600, 6400, 0),
            ("a quick one", SHORT, 80, 80, 0),
        ] {
            assert_eq!(overlapped(bytes, alone, together), percent, "{device}");
        }
    }
}
