use crate::{
    base::{Error, ErrorKind, Result},
    io::{Mailbox, Turn, Worker},
};
use futures_util::future::BoxFuture;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    task::{Context, Waker},
};

/// One shard's tasks. A turn polls one of them, and none in the background while any in the foreground is ready.
pub(crate) struct Executor {
    /// The foreground tasks come first, most urgent first.
    tasks: Vec<Option<(BoxFuture<'static, ()>, Waker)>>,
    foreground: usize,
    /// One bit for each task.
    ready: u32,
    last_background: usize,
    mailbox: Arc<Mailbox>,
    crew: Arc<Crew>,
}

impl Executor {
    pub fn new(mailbox: Arc<Mailbox>, crew: Arc<Crew>) -> Self {
        Self { tasks: Vec::new(), foreground: 0, ready: 0, last_background: 0, mailbox, crew }
    }

    pub fn add_foreground<T, F>(&mut self, owner: &Arc<T>, task: impl FnOnce(Arc<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        assert_eq!(self.foreground, self.tasks.len());
        self.foreground += 1;
        self.add_background(owner, task);
    }

    pub fn add_background<T, F>(&mut self, owner: &Arc<T>, task: impl FnOnce(Arc<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.ready |= 1 << self.tasks.len();
        self.tasks.push(Some((Box::pin(task(owner.clone())), self.mailbox.waker(self.tasks.len()))));
    }

    fn choose(&mut self) -> Option<(usize, Turn)> {
        let first = (self.ready != 0).then(|| self.ready.trailing_zeros() as usize)?;
        if first < self.foreground {
            return Some((first, Turn::Foreground));
        }
        let later = self.ready & !((2 << self.last_background) - 1);
        self.last_background = if later == 0 { first } else { later.trailing_zeros() as usize };
        Some((self.last_background, Turn::Background))
    }
}

impl Worker for Executor {
    fn turn(&mut self) -> Turn {
        self.ready |= self.mailbox.take_ready();
        if self.crew.outcome.get().is_some() {
            return Turn::Done;
        }
        let Some((index, turn)) = self.choose() else { return Turn::Idle };
        self.ready &= !(1 << index);
        let Some((task, waker)) = &mut self.tasks[index] else { return turn };
        match catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(&mut Context::from_waker(waker)))) {
            Ok(poll) if poll.is_pending() => {}
            Ok(_) => self.tasks[index] = None,
            // Nobody may be left waiting for a shard that is gone.
            Err(_) => {
                let error = Error::new(ErrorKind::Io, "a shard panicked");
                (self.crew.on_panic)(&error);
                self.crew.dismiss(Err(error));
            }
        }
        turn
    }
}

/// What a database's shards share: when to end, and what the last of them to end does.
pub(crate) struct Crew {
    mailboxes: Vec<Arc<Mailbox>>,
    outcome: OnceLock<Result<()>>,
    on_panic: Box<dyn Fn(&Error) + Send + Sync>,
    on_end: Option<Box<dyn FnOnce(Result<()>) + Send + Sync>>,
}

impl Crew {
    pub fn new(
        mailboxes: Vec<Arc<Mailbox>>,
        on_panic: impl Fn(&Error) + Send + Sync + 'static,
        on_end: impl FnOnce(Result<()>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            mailboxes,
            outcome: OnceLock::new(),
            on_panic: Box::new(on_panic),
            on_end: Some(Box::new(on_end)),
        })
    }

    pub fn dismiss(&self, outcome: Result<()>) {
        let _ = self.outcome.set(outcome);
        self.mailboxes.iter().for_each(|mailbox| mailbox.waker(0).wake());
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.close());
        if let Some(on_end) = self.on_end.take() {
            on_end(self.outcome.take().unwrap_or_else(|| Err(Error::closed())));
        }
    }
}
