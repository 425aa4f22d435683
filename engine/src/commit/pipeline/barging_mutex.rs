use std::{
    hint::spin_loop,
    sync::{Mutex, MutexGuard, PoisonError, TryLockError},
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

    /// A panic under the lock stops writes through the lifecycle, so poison says nothing new, and is ignored.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        for _ in 0..MOST_YIELDS {
            for _ in 0..TRIES_PER_YIELD {
                (0..PAUSES_PER_TRY).for_each(|_| spin_loop());
                if let Some(guard) = self.try_lock() {
                    return guard;
                }
            }
            yield_now();
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_can_be_locked_after_a_panic_under_it() {
        let mutex = BargingMutex::new(0);
        let panicked = std::panic::catch_unwind(|| {
            let mut number = mutex.lock();
            *number += 1;
            panic!("under the lock");
        });
        assert!(panicked.is_err());
        assert_eq!(*mutex.lock(), 1);
    }
}
