use super::{QueuePosition, Seniority, WaitQueue};
use futures_channel::oneshot;
use parking_lot::Mutex;
use std::sync::Arc;

/// A semaphore that serves its waiters in order, and wakes them outside its lock.
///
/// Only a shard's own tasks and blocked threads may wait on it. A caller's future could be given a permit
/// and never be polled again.
pub(crate) struct Permits(Mutex<State>);

struct State {
    free: usize,
    waiters: WaitQueue<oneshot::Sender<Permit>>,
}

pub(crate) struct Permit(Option<Arc<Permits>>);

/// Leaves the queue when it is dropped.
struct Waiter<'a>(&'a Permits, QueuePosition);

impl Permits {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { free: count, waiters: WaitQueue::default() })))
    }

    pub async fn acquire(self: &Arc<Self>) -> Permit {
        let (_waiter, handed) = {
            let mut state = self.0.lock();
            if state.free > 0 {
                state.free -= 1;
                return Permit(Some(self.clone()));
            }
            let (sender, handed) = oneshot::channel();
            (Waiter(self, state.waiters.join(sender, Seniority::New)), handed)
        };
        handed.await.expect("a waiter is taken from the queue only to be given a permit")
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let _sender = self.0.0.lock().waiters.leave(self.1);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        while let Some(permits) = self.0.take() {
            let mut state = permits.0.lock();
            let Some(waiter) = state.waiters.first().and_then(|first| state.waiters.leave(first)) else {
                state.free += 1;
                return;
            };
            drop(state);
            // A waiter that has just given up hands the permit straight back.
            self.0 = waiter.send(Self(Some(permits))).err().and_then(|mut permit| permit.0.take());
        }
    }
}
