use super::{Permit, Permits};
use futures_util::lock::{Mutex, MutexGuard};
use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

/// A lock that may be held across an `await`, and that is handed to its waiters in order.
///
/// As with [`Permits`], a future that a caller polls must not wait for it.
pub(crate) struct FairMutex<T> {
    turn: Arc<Permits>,
    value: Mutex<T>,
}

pub(crate) struct FairGuard<'a, T> {
    /// Declared first, so that it is unlocked before the next waiter's turn.
    value: MutexGuard<'a, T>,
    _turn: Permit,
}

impl<T> FairMutex<T> {
    pub fn new(value: T) -> Self {
        Self { turn: Permits::new(1), value: Mutex::new(value) }
    }

    pub async fn lock(&self) -> FairGuard<'_, T> {
        let turn = self.turn.acquire().await;
        FairGuard { value: self.value.try_lock().expect("there is one permit"), _turn: turn }
    }
}

impl<T: Default> Default for FairMutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for FairGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for FairGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
