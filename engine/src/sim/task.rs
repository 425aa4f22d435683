//! Callers that go on by themselves, as other threads of the program would.

use futures_util::future::BoxFuture;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
};

pub(super) struct Task {
    future: BoxFuture<'static, ()>,
    is_woken: Arc<Flag>,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Task {
    pub fn new(future: BoxFuture<'static, ()>) -> Self {
        Self { future, is_woken: Arc::new(Flag(true.into())) }
    }

    pub fn is_woken(&self) -> bool {
        self.is_woken.0.load(SeqCst)
    }

    /// Returns the task unless it has ended.
    pub fn poll(mut self) -> Option<Self> {
        self.is_woken.0.store(false, SeqCst);
        let waker = Waker::from(self.is_woken.clone());
        match self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(()) => None,
            Poll::Pending => Some(self),
        }
    }
}
