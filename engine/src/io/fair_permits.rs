use super::{FairQueue, QueuePosition, Tenant};
use futures_channel::oneshot;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::{iter, sync::Arc};

/// A semaphore that databases share by the rules of a [`FairQueue`].
///
/// As with [`Permits`](super::Permits), a future that a caller polls must not wait for it. A blocking call may.
pub(crate) struct FairPermits(Mutex<FairQueue<oneshot::Sender<FairPermit>>>);

pub(crate) struct FairPermit {
    permits: Arc<FairPermits>,
    tenant: Tenant,
}

/// Leaves the queue when it is dropped, unless it has been answered.
struct Waiter<'a> {
    permits: &'a FairPermits,
    tenant: Tenant,
    position: QueuePosition,
    answer: oneshot::Receiver<FairPermit>,
}

impl FairPermits {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(FairQueue::new(count))))
    }

    pub async fn acquire(self: &Arc<Self>, tenant: Tenant) -> FairPermit {
        let (sender, answer) = oneshot::channel();
        let position = self.change(|queue| queue.join(tenant, sender));
        let mut waiter = Waiter { permits: self, tenant, position, answer };
        (&mut waiter.answer).await.expect("a waiter is taken from the queue only to be given a permit")
    }

    pub fn set_count(self: &Arc<Self>, count: usize) {
        self.change(|queue| queue.set_places(count));
    }

    /// Changes the queue, and answers every waiter that may then go. A waiter's own drop takes the lock, so it is
    /// either still in the queue or has been answered.
    fn change<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut FairQueue<oneshot::Sender<FairPermit>>) -> T,
    ) -> T {
        let mut queue = self.0.lock();
        let result = change(&mut queue);
        let admitted: SmallVec<[_; 2]> = iter::from_fn(|| queue.admit()).collect();
        for (tenant, waiter) in admitted {
            // Only shards' tasks and blocked threads wait here, so waking one runs no caller's code.
            let sent = waiter.send(FairPermit { permits: self.clone(), tenant });
            assert!(
                sent.map_err(std::mem::forget).is_ok(),
                "a waiter leaves the queue before it stops listening"
            );
        }
        result
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut queue = self.permits.0.lock();
        // Positions begin again when a database has no waiter and no place, so an old one may be another's now.
        let answered = self.answer.try_recv();
        if matches!(answered, Ok(None)) {
            queue.leave(self.tenant, self.position);
        }
        drop(queue);
    }
}

impl Drop for FairPermit {
    fn drop(&mut self) {
        self.permits.change(|queue| queue.release(self.tenant));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[test]
    fn a_waiter_that_gives_up_before_or_after_its_answer_keeps_no_permit() {
        let permits = FairPermits::new(1);
        let acquire = || Box::pin(permits.acquire(Tenant::default()));
        let first = acquire().now_or_never().unwrap();
        let mut waiters = [acquire(), acquire(), acquire()];
        assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        let [early, late, last] = waiters;
        drop(early);
        drop(first);
        drop(late);
        assert!(last.now_or_never().is_some());
        assert_eq!(permits.0.lock().taken(), 0);
    }
}
