use std::{
    hint::spin_loop,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::yield_now,
};

/// A waiter gives up its core this often before it sleeps, and makes this many tries each time.
const MOST_YIELDS: usize = 20;
const TRIES_PER_YIELD: usize = 30;
const PAUSES_PER_TRY: usize = 4;

/// A lock that is held briefly, by far more threads than there are cores.
///
/// Once its waiters sleep, each unlock costs a wake-up and the queue feeds itself, so they are slow to sleep. Unlike
/// `parking_lot`'s, it is never handed to a sleeper, behind which all others would queue until that had a core.
pub(super) struct BargingMutex<T>(Mutex<T>);

impl<T> BargingMutex<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|_| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        for _ in 0..MOST_YIELDS {
            for _ in 0..TRIES_PER_YIELD {
                (0..PAUSES_PER_TRY).for_each(|_| spin_loop());
                if let Ok(guard) = self.0.try_lock() {
                    return guard;
                }
            }
            yield_now();
        }
        // A panic under the lock stops writes through the lifecycle, so poison says nothing new.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
