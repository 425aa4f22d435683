use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// A yield that takes this long has given a whole time slice to a thread with other work.
const SLOW_YIELD: Duration = Duration::from_micros(700);
/// After a slow yield, none is tried for this many times as long, so they cost little in all.
const RESPITE: u32 = 8;
const FIRST_RESPITE: Duration = Duration::from_millis(25);
/// If yields are slow again at once, the CPUs are taken for good, and each respite is longer than the last.
const RESPITE_GROWTH: u32 = 4;
const LONGEST_RESPITE: Duration = Duration::from_millis(400);
const NEVER: u64 = u64::MAX;

/// Yields the CPU for as long as that proves cheap.
///
/// On a fast device, putting a writer to sleep and waking it costs more than its share of a sync, so
/// waiting threads share the CPU instead. That pays only while the CPUs have nothing else to
/// do: beside a busy thread, a yield waits out a whole time slice where a wake-up would have cut in.
pub(super) struct Courtesy {
    started: Instant,
    /// Nanoseconds from the start until yielding may be tried again.
    resumes: AtomicU64,
    /// The last respite, in nanoseconds.
    respite: AtomicU64,
}

impl Courtesy {
    /// Under a CPU quota, time spent yielding is taken from useful work, so it is not allowed.
    pub fn new(is_allowed: bool) -> Self {
        Self {
            started: Instant::now(),
            resumes: AtomicU64::new(if is_allowed { 0 } else { NEVER }),
            respite: 0.into(),
        }
    }

    /// The platform's clock.
    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// Whether other threads have been keeping the CPUs busy.
    pub fn is_crowded(&self, now: Duration) -> bool {
        Duration::from_nanos(self.respite.load(Relaxed)) > RESPITE_GROWTH * FIRST_RESPITE
            && now < Duration::from_nanos(self.resumes.load(Relaxed)) + FIRST_RESPITE
    }

    /// Yields if that is likely to be cheap, and returns the time afterwards if it was.
    pub fn give_way(&self, now: Duration) -> Option<Duration> {
        let resumed = self.resumes.load(Relaxed);
        let since_respite = now.checked_sub(Duration::from_nanos(resumed))?;
        thread::yield_now();
        let after = self.now();
        if after - now < SLOW_YIELD {
            return Some(after);
        }
        let mut respite = (RESPITE * (after - now)).min(FIRST_RESPITE);
        if since_respite < SLOW_YIELD {
            respite = respite
                .max(RESPITE_GROWTH * Duration::from_nanos(self.respite.load(Relaxed)))
                .min(LONGEST_RESPITE);
        }
        // Of the threads that were held up together, only the first counts.
        let resumes = (after + respite).as_nanos() as u64;
        if self.resumes.compare_exchange(resumed, resumes, Relaxed, Relaxed).is_ok() {
            self.respite.store(respite.as_nanos() as u64, Relaxed);
        }
        None
    }
}
