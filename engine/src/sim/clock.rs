//! Simulated time.

use crate::io::Time;
use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

/// The wall clock at first: the start of 2030.
const START: Duration = Duration::from_secs(1_893_456_000);

/// In nanoseconds.
pub(super) struct Clock {
    elapsed: AtomicU64,
    /// The wall clock less `elapsed`, wrapping.
    offset: AtomicU64,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().min(i64::MAX as u128) as u64
}

impl Clock {
    pub fn new() -> Self {
        Self { elapsed: AtomicU64::new(0), offset: AtomicU64::new(nanos(START)) }
    }

    pub fn now(&self) -> Time {
        Duration::from_nanos(self.elapsed.load(Relaxed))
    }

    pub fn advance_to(&self, time: Time) {
        self.elapsed.store(nanos(time.max(self.now())), Relaxed);
    }

    pub fn wall(&self) -> SystemTime {
        let since_epoch = self.offset.load(Relaxed).wrapping_add(self.elapsed.load(Relaxed));
        SystemTime::UNIX_EPOCH + Duration::from_nanos(since_epoch)
    }

    pub fn set_wall(&self, time: SystemTime) {
        let since_epoch = nanos(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        self.offset.store(since_epoch.wrapping_sub(self.elapsed.load(Relaxed)), Relaxed);
    }
}
