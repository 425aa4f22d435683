use crate::{
    base::{Error, Result},
    io::Port,
};
use std::sync::{Arc, OnceLock};

type OnPanic = Box<dyn Fn(&Error) + Send + Sync>;
type OnEnd = Box<dyn FnOnce(Result<()>) + Send + Sync>;

/// What a database's executors share: when to end, and what the last of them to end does.
pub(crate) struct Attachment {
    ports: Vec<Arc<Port>>,
    outcome: OnceLock<Result<()>>,
    on_panic: OnPanic,
    on_end: Option<OnEnd>,
}

impl Attachment {
    pub fn new(
        ports: Vec<Arc<Port>>,
        on_panic: impl Fn(&Error) + Send + Sync + 'static,
        on_end: impl FnOnce(Result<()>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (on_panic, on_end) = (Box::new(on_panic), Box::new(on_end));
        Arc::new(Self { ports, outcome: OnceLock::new(), on_panic, on_end: Some(on_end) })
    }

    /// Has every executor end, once its requests are done. The first outcome counts.
    pub fn shut_down(&self, outcome: Result<()>) {
        let _ = self.outcome.set(outcome);
        self.ports.iter().for_each(|port| port.close());
    }

    /// Nobody may be left waiting for a task that is gone.
    pub(super) fn note_panic(&self, error: Error) {
        self.shut_down(Err(error.clone()));
        (self.on_panic)(&error);
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.ports.iter().for_each(|port| port.close());
        if let Some(on_end) = self.on_end.take() {
            on_end(self.outcome.take().unwrap_or_else(|| Err(Error::closed())));
        }
    }
}
