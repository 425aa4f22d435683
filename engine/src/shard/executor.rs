use super::thread_pool::ThreadPool;
use crate::{
    base::{Error, ErrorKind},
    io::{Mailbox, Turn, Worker},
};
use futures_util::future::BoxFuture;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    task::{Context, Waker},
};

/// One shard's tasks. A turn polls one of them, and none in the background while any in the foreground is ready.
pub(crate) struct Executor {
    tasks: Vec<Option<(BoxFuture<'static, ()>, Waker)>>,
    /// Both have one bit for each task. Of two in the foreground, the one that was added first is more urgent.
    foreground: u32,
    ready: u32,
    last_background: usize,
    mailbox: Arc<Mailbox>,
    pool: Arc<ThreadPool>,
}

impl Executor {
    pub fn new(mailbox: Arc<Mailbox>, pool: Arc<ThreadPool>) -> Self {
        Self { tasks: Vec::new(), foreground: 0, ready: 0, last_background: 0, mailbox, pool }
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
        self.tasks.push(Some((Box::pin(task(owner.clone())), self.mailbox.waker(self.tasks.len()))));
    }

    fn choose(&mut self) -> Option<(usize, Turn)> {
        let first_of = |tasks: u32| (tasks != 0).then(|| tasks.trailing_zeros() as usize);
        if let Some(urgent) = first_of(self.ready & self.foreground) {
            return Some((urgent, Turn::Foreground));
        }
        let after_the_last = self.ready & (u32::MAX << 1 << self.last_background);
        self.last_background = first_of(after_the_last).or(first_of(self.ready))?;
        Some((self.last_background, Turn::Background))
    }
}

impl Worker for Executor {
    fn turn(&mut self) -> Turn {
        self.ready |= self.mailbox.take_ready();
        if self.pool.is_shut_down() {
            return Turn::Done;
        }
        let Some((index, turn)) = self.choose() else { return Turn::Idle };
        self.ready &= !(1 << index);
        let Some((task, waker)) = &mut self.tasks[index] else { return turn };
        match catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(&mut Context::from_waker(waker)))) {
            Ok(poll) if poll.is_pending() => {}
            Ok(_) => self.tasks[index] = None,
            Err(_) => self.pool.note_panic(Error::new(ErrorKind::Io, "a shard panicked")),
        }
        turn
    }
}
