use super::shield;
use crate::base::sync::{AtomicU64, Mutex};
use slab::Slab;
use std::{
    pin::Pin,
    sync::atomic::Ordering::SeqCst,
    task::{Context, Poll, Waker},
};

/// Tells every task that is listening to look again.
///
/// Wakers run outside the lock. A caller's waker may drop its task, and with it a listener to this event.
#[derive(Default)]
pub(crate) struct Event {
    notifications: AtomicU64,
    wakers: Mutex<Slab<Waker>>,
}

/// Ready once the event has been notified since this was made.
pub(crate) struct Listener<'a> {
    event: &'a Event,
    since: u64,
    slot: Option<usize>,
}

impl Event {
    pub fn listen(&self) -> Listener<'_> {
        Listener { event: self, since: self.notifications.load(SeqCst), slot: None }
    }

    pub fn notify(&self) {
        let mut wakers = self.wakers.lock();
        self.notifications.fetch_add(1, SeqCst);
        let woken = std::mem::take(&mut *wakers);
        drop(wakers);
        for (_, waker) in woken {
            shield(|| waker.wake());
        }
    }
}

impl Listener<'_> {
    /// Puts `waker` in the place of this listener's last, unless the event has been notified.
    fn register(&mut self, waker: Option<&Waker>) -> Poll<()> {
        let mut wakers = self.event.wakers.lock();
        if self.event.notifications.load(SeqCst) != self.since {
            self.slot = None;
            return Poll::Ready(());
        }
        let _last = self.slot.map(|slot| wakers.remove(slot));
        self.slot = waker.map(|waker| wakers.insert(waker.clone()));
        drop(wakers);
        Poll::Pending
    }
}

impl Future for Listener<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.register(Some(context.waker()))
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if self.slot.is_some() {
            let _ = self.register(None);
        }
    }
}

#[cfg(all(test, loom))]
mod models;
