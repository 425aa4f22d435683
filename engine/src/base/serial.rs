//! Timing what all of a database's writers have to take turns at. Without the feature `serial-time`, it costs nothing.

use std::ops::{Deref, DerefMut};

/// Something that one thread has at a time.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Serial {
    /// The commit queue's lock.
    Queue,
    /// The lock on the wakers of a group's tasks.
    Wakers,
    /// The right to write the log, while that takes the CPU.
    Log,
    /// Nothing, which shows what timing costs.
    #[cfg(feature = "serial-time")]
    Nothing,
}

/// Counts the time until it is dropped.
pub struct Timed<T> {
    #[cfg(feature = "serial-time")]
    _timer: meter::Timer,
    held: T,
}

impl Serial {
    /// Times the holding of a guard.
    #[inline(always)]
    pub fn time<T>(self, held: T) -> Timed<T> {
        Timed {
            #[cfg(feature = "serial-time")]
            _timer: meter::Timer(self, std::time::Instant::now()),
            held,
        }
    }
}

impl<T: Deref> Deref for Timed<T> {
    type Target = T::Target;

    #[inline(always)]
    fn deref(&self) -> &T::Target {
        &self.held
    }
}

impl<T: DerefMut> DerefMut for Timed<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T::Target {
        &mut self.held
    }
}

#[cfg(feature = "serial-time")]
mod meter {
    use super::Serial;
    use parking_lot::Mutex;
    use std::time::{Duration, Instant};

    const KINDS: usize = Serial::Nothing as usize + 1;
    static TOTALS: [Mutex<(u64, Duration)>; KINDS] = [const { Mutex::new((0, Duration::ZERO)) }; KINDS];

    pub(super) struct Timer(pub Serial, pub Instant);

    impl Drop for Timer {
        fn drop(&mut self) {
            let elapsed = self.1.elapsed();
            let (holds, time) = &mut *TOTALS[self.0 as usize].lock();
            (*holds, *time) = (*holds + 1, *time + elapsed);
        }
    }

    impl Serial {
        /// How often and for how long it has been held in this process, since the last call.
        pub fn take_total(self) -> (u64, Duration) {
            std::mem::take(&mut TOTALS[self as usize].lock())
        }
    }
}
