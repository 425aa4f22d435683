use super::{
    Lane,
    job_sender::{JobSender, Jobs},
};
use crate::base::Result;

/// Has work done on one shard, with that shard's lane.
#[derive(Clone)]
pub(crate) struct JobQueue {
    pub lane: Lane,
    sender: JobSender,
}

impl JobQueue {
    pub fn new(lane: &Lane) -> (Self, Jobs) {
        let (sender, jobs) = JobSender::new();
        (Self { lane: lane.clone(), sender }, jobs)
    }

    /// The lane by which callers' futures reach this shard.
    pub fn lane_for_callers(&self) -> Lane {
        self.lane.with_proxy(self.sender.clone())
    }

    /// Sends a job off at once. It goes on even if the returned future is dropped.
    pub fn run<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        self.sender.run(job(self.lane.clone()))
    }

    /// As [`run`](Self::run), for a job that changes nothing. Dropping the future withdraws it.
    pub fn read<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        self.sender.read(job(self.lane.clone()))
    }

    pub(super) fn send(&self, job: impl Future<Output = ()> + Send + 'static) {
        self.sender.send(job);
    }
}
