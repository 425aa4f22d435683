use super::{Lane, shield};
use crate::base::{Error, Result};
use futures_channel::{mpsc, oneshot};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Either, select},
};
use parking_lot::Mutex;
use std::sync::Arc;

/// The far end of a [`JobQueue`], which one of the shard's tasks works through.
pub(crate) type Jobs = mpsc::UnboundedReceiver<BoxFuture<'static, ()>>;

/// Has work done on one shard. It is bounded by its users, who wait for what they send or withdraw it.
#[derive(Clone)]
pub(crate) struct JobQueue {
    pub lane: Lane,
    sender: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
}

impl JobQueue {
    pub fn new(lane: &Lane) -> (Self, Jobs) {
        let (sender, jobs) = mpsc::unbounded();
        (Self { lane: lane.clone(), sender }, jobs)
    }

    /// Sends a job off at once, to run on the shard's lane.
    pub fn run<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        let (done, result) = oneshot::channel();
        self.send(job(self.lane.clone()).map(|outcome| shield(|| drop(done.send(outcome)))));
        result.map(|outcome| outcome.unwrap_or_else(|_| Err(Error::closed())))
    }

    /// As [`run`](Self::run), for a job that changes nothing. Dropping the future withdraws it.
    pub fn read<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        // The asker keeps the job until the shard comes to it, so that withdrawing it frees it at once.
        let unstarted = Arc::new(Mutex::new(Some(job(self.lane.clone()).boxed())));
        let (mut done, result) = oneshot::channel();
        let offered = Arc::downgrade(&unstarted);
        self.send(async move {
            let Some(job) = offered.upgrade().and_then(|job| job.lock().take()) else { return };
            if let Either::Right((outcome, _)) = select(done.cancellation(), job).await {
                shield(|| drop(done.send(outcome)));
            }
        });
        result.map(move |outcome| {
            drop(unstarted);
            outcome.unwrap_or_else(|_| Err(Error::closed()))
        })
    }

    /// A shard that has ended drops the job, which tells its asker.
    pub(super) fn send(&self, job: impl Future<Output = ()> + Send + 'static) {
        let _ = self.sender.unbounded_send(job.boxed());
    }
}
