use crate::{
    base::{Error, Result},
    scheduler::{Goal, Load},
};
use futures_channel::{mpsc, oneshot};

pub(super) type Answer = oneshot::Sender<Result<()>>;

pub(crate) enum Request {
    Reach(Goal, Answer),
    SetLoad(Load),
    Pause,
    Resume,
    Stop,
}

/// The far end of [`Goals`], which the scheduler's task reads.
pub(crate) type Requests = mpsc::UnboundedReceiver<Request>;

/// How the shards' tasks ask things of the scheduler. Each waits for what it asks, which bounds the channel.
pub(crate) struct Goals(mpsc::UnboundedSender<Request>);

/// No job starts until it is dropped.
pub(super) struct Paused<'a>(&'a Goals);

impl Goals {
    pub fn new() -> (Self, Requests) {
        let (sender, requests) = mpsc::unbounded();
        (Self(sender), requests)
    }

    /// Fails with the first job that the goal needs and that fails.
    pub async fn reach(&self, goal: Goal) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        self.send(Request::Reach(goal, answer));
        answered.await.unwrap_or_else(|_| Err(Error::closed()))
    }

    /// Waits for the jobs that have begun.
    pub(super) async fn pause(&self) -> Result<Paused<'_>> {
        self.send(Request::Pause);
        let paused = Paused(self);
        self.reach(Goal::Quiet).await.map(|()| paused)
    }

    /// Waits for any flush, and gives up the compactions: one can take seconds, and nothing depends on it.
    pub(super) async fn stop(&self) -> Result<()> {
        self.send(Request::Stop);
        self.reach(Goal::Quiet).await
    }

    pub(super) fn set_load(&self, load: Load) {
        self.send(Request::SetLoad(load));
    }

    /// A scheduler that has ended drops the request, which tells whoever waits.
    fn send(&self, request: Request) {
        let _ = self.0.unbounded_send(request);
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.send(Request::Resume);
    }
}
