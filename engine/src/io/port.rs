//! One database's way into one shard.

use super::{Mailbox, Tenant};
use crate::base::sync::{AtomicU32, AtomicU64};
use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    task::{Wake, Waker},
};

const CLOSED: u64 = 1 << 63;

/// Says which of the database's tasks are ready, and counts its requests so that closing can wait for them.
pub(crate) struct Port {
    pub mailbox: Arc<Mailbox>,
    pub tenant: Tenant,
    /// One bit for each task.
    ready: AtomicU32,
    /// The number of unfinished requests, and [`CLOSED`]. They share a word so that a sender sees the
    /// close, or the closer its request.
    requests: AtomicU64,
}

/// Counts a request as unfinished until it is dropped.
pub(super) struct Unfinished(Arc<Port>);

impl Port {
    pub fn new(mailbox: Arc<Mailbox>, tenant: Tenant) -> Arc<Self> {
        Arc::new(Self { mailbox, tenant, ready: AtomicU32::new(0), requests: AtomicU64::new(0) })
    }

    /// `None` once it has been closed.
    pub(super) fn begin_request(self: &Arc<Self>) -> Option<Unfinished> {
        let was_open = self.requests.fetch_add(1, SeqCst) & CLOSED == 0;
        // Made in either case, since dropping it undoes the count.
        let request = Unfinished(self.clone());
        was_open.then_some(request)
    }

    /// A waker that sets bit `task` of [`take_ready`](Self::take_ready).
    pub fn waker(self: &Arc<Self>, task: usize) -> Waker {
        Waker::from(Arc::new(TaskWaker { port: self.clone(), bit: 1 << task }))
    }

    pub fn take_ready(&self) -> u32 {
        self.ready.swap(0, SeqCst)
    }

    /// Refuses every request from now on. The shard is woken when the last earlier one is done.
    pub fn close(&self) {
        self.requests.fetch_or(CLOSED, SeqCst);
        self.mailbox.wake(self.tenant.id);
    }

    pub fn is_closed(&self) -> bool {
        self.requests.load(SeqCst) & CLOSED != 0
    }

    /// Whether it is closed, and every request is done.
    pub fn has_drained(&self) -> bool {
        self.requests.load(SeqCst) == CLOSED
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let port = &self.0;
        if port.requests.fetch_sub(1, SeqCst) == CLOSED + 1 {
            port.mailbox.wake(port.tenant.id);
        }
    }
}

struct TaskWaker {
    port: Arc<Port>,
    bit: u32,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.port.ready.fetch_or(self.bit, SeqCst) == 0 {
            self.port.mailbox.wake(self.port.tenant.id);
        }
    }
}
