//! Handing a future to a shard.

use super::shield;
use crate::base::{Error, Result};
use futures_channel::{mpsc, oneshot};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Either, select},
};
use parking_lot::Mutex;
use std::sync::Arc;

/// The far end of a [`JobSender`], which one of the shard's tasks works through.
pub(crate) type Jobs = mpsc::UnboundedReceiver<BoxFuture<'static, ()>>;

/// It is bounded by its users, who wait for what they send or withdraw it.
#[derive(Clone)]
pub(super) struct JobSender(mpsc::UnboundedSender<BoxFuture<'static, ()>>);

impl JobSender {
    pub fn new() -> (Self, Jobs) {
        let (sender, jobs) = mpsc::unbounded();
        (Self(sender), jobs)
    }

    /// Sends a job off at once. It goes on even if the returned future is dropped.
    pub fn run<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        self.send(job.map(|outcome| shield(|| drop(done.send(outcome)))));
        result.map(|outcome| outcome.unwrap_or_else(|_| Err(Error::closed())))
    }

    /// As [`run`](Self::run), for a job that changes nothing. Dropping the future withdraws it.
    pub fn read<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        // The asker keeps the job until the shard comes to it, so that withdrawing it frees it at once.
        let unstarted = Arc::new(Mutex::new(Some(job.boxed())));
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
    pub fn send(&self, job: impl Future<Output = ()> + Send + 'static) {
        let _ = self.0.unbounded_send(job.boxed());
    }
}
