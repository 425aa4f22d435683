use super::attachment::Attachment;
use crate::{
    base::{Error, ErrorKind},
    io::{Port, shield},
};
use futures_util::future::BoxFuture;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    task::{Context, Waker},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// Work that a commit waits for.
    Foreground,
    Background,
}

/// One database's tasks on one shard.
pub(crate) struct Executor {
    tasks: Vec<Option<(BoxFuture<'static, ()>, Waker)>>,
    /// Both have one bit for each task. Of two in the foreground, the one that was added first is more urgent.
    foreground: u32,
    ready: u32,
    last_background: usize,
    pub(super) port: Arc<Port>,
    attachment: Arc<Attachment>,
}

impl Executor {
    pub fn new(port: Arc<Port>, attachment: Arc<Attachment>) -> Self {
        Self { tasks: Vec::new(), foreground: 0, ready: 0, last_background: 0, port, attachment }
    }

    pub fn add_foreground<T, F>(&mut self, owner: &Arc<T>, task: impl FnOnce(Arc<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.foreground |= 1 << self.tasks.len();
        self.add_background(owner, task);
    }

    pub fn add_background<T, F>(&mut self, owner: &Arc<T>, task: impl FnOnce(Arc<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.ready |= 1 << self.tasks.len();
        self.tasks.push(Some((Box::pin(task(owner.clone())), self.port.waker(self.tasks.len()))));
    }

    pub(super) fn note_woken(&mut self) {
        self.ready |= self.port.take_ready();
    }

    /// Whether it has been shut down, and no request of its tasks is left in flight.
    pub(super) fn has_ended(&self) -> bool {
        self.port.has_drained()
    }

    pub(super) fn has_ready(&self, urgency: Urgency) -> bool {
        self.ready_among(urgency) != 0 && !self.port.is_closed()
    }

    /// Polls one of the tasks that are ready. A panic ends this database alone.
    pub(super) fn poll_one(&mut self, urgency: Urgency) {
        let index = self.choose(urgency);
        self.ready &= !(1 << index);
        let Some((task, waker)) = &mut self.tasks[index] else { return };
        match catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(&mut Context::from_waker(waker)))) {
            Ok(poll) if poll.is_pending() => {}
            Ok(_) => self.tasks[index] = None,
            Err(_) => shield(|| self.attachment.note_panic(Error::new(ErrorKind::Io, "a shard panicked"))),
        }
    }

    fn ready_among(&self, urgency: Urgency) -> u32 {
        self.ready & if urgency == Urgency::Foreground { self.foreground } else { !self.foreground }
    }

    fn choose(&mut self, urgency: Urgency) -> usize {
        let ready = self.ready_among(urgency);
        if urgency == Urgency::Foreground {
            return ready.trailing_zeros() as usize;
        }
        let after_the_last = ready & (u32::MAX << 1 << self.last_background);
        self.last_background =
            if after_the_last == 0 { ready } else { after_the_last }.trailing_zeros() as usize;
        self.last_background
    }
}
