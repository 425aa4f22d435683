use crate::{
    base::{Error, Result},
    io::Mailbox,
};
use std::sync::{Arc, OnceLock};

type OnPanic = Box<dyn Fn(&Error) + Send + Sync>;
type OnEnd = Box<dyn FnOnce(Result<()>) + Send + Sync>;

/// What a database's shards share: when to end, and what the last of them to end does.
pub(crate) struct ThreadPool {
    mailboxes: Vec<Arc<Mailbox>>,
    outcome: OnceLock<Result<()>>,
    on_panic: OnPanic,
    on_end: Option<OnEnd>,
}

impl ThreadPool {
    pub fn new(
        mailboxes: Vec<Arc<Mailbox>>,
        on_panic: impl Fn(&Error) + Send + Sync + 'static,
        on_end: impl FnOnce(Result<()>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (on_panic, on_end) = (Box::new(on_panic), Box::new(on_end));
        Arc::new(Self { mailboxes, outcome: OnceLock::new(), on_panic, on_end: Some(on_end) })
    }

    /// Has every shard end. The first outcome counts.
    pub fn shut_down(&self, outcome: Result<()>) {
        let _ = self.outcome.set(outcome);
        self.mailboxes.iter().for_each(|mailbox| mailbox.waker(0).wake());
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.outcome.get().is_some()
    }

    /// Nobody may be left waiting for a shard that is gone.
    pub(super) fn note_panic(&self, error: Error) {
        (self.on_panic)(&error);
        self.shut_down(Err(error));
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.close());
        if let Some(on_end) = self.on_end.take() {
            on_end(self.outcome.take().unwrap_or_else(|| Err(Error::closed())));
        }
    }
}
