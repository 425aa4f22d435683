//! Closing a database's remote files. That waits for their server, so it is no work for a shard, or for a caller of
//! another database whose opening evicts one.

use super::{FileHandle, Operation, Port, Replier, Request};
use crate::base::ProcessId;
use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use std::sync::Arc;

/// Until it is started, and once it has finished, a file is closed by whoever drops it.
#[derive(Default)]
pub(crate) struct Closer(ArcSwapOption<Route>);

/// Each close that is under way holds this.
struct Route {
    port: Arc<Port>,
    process: ProcessId,
    then: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Closer {
    /// The port's shard must keep running until the closer has finished.
    pub fn start(&self, port: Arc<Port>) {
        self.0.store(Some(Arc::new(Route { port, process: ProcessId::current(), then: Mutex::default() })));
    }

    /// Runs `then` once the files that have been dropped are closed.
    pub fn finish(&self, then: impl FnOnce() + Send + 'static) {
        match self.0.swap(None) {
            Some(route) => *route.then.lock() = Some(Box::new(then)),
            None => then(),
        }
    }

    pub(super) fn close(&self, handle: FileHandle, is_elsewhere: bool) {
        let Some(route) = self.0.load_full().filter(|route| route.process.is_current()) else { return };
        let (reply, _) = Replier::new(route.port.tenant.working(is_elsewhere), route.clone());
        route.port.mailbox.send(Operation { request: Request::Close { handle }, reply });
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Some(then) = self.then.get_mut().take() {
            then();
        }
    }
}
