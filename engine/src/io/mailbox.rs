use super::{Reply, Request, Tenant, TenantId, Time, shield};
use crate::base::{
    Result,
    sync::{AtomicBool, AtomicU32, AtomicU64, Mutex, Receiver, Sender, unbounded},
};
use futures_channel::oneshot;
use std::{
    collections::BTreeMap,
    iter,
    sync::{Arc, OnceLock, atomic::Ordering::SeqCst},
    task::Waker,
};

/// A request on its way through a shard. Dropping it tells the sender that the database is closed.
pub(crate) struct Operation {
    pub request: Request,
    pub reply: Replier,
}

pub(crate) struct Replier {
    sender: oneshot::Sender<Result<Reply>>,
    /// Whose request it is.
    pub tenant: Tenant,
    _kept: Box<dyn Send>,
}

impl Replier {
    /// `kept` is dropped when the request is done, even if nobody waits for it any more.
    pub fn new(tenant: Tenant, kept: impl Send + 'static) -> (Self, oneshot::Receiver<Result<Reply>>) {
        let (sender, receiver) = oneshot::channel();
        (Self { sender, tenant, _kept: Box::new(kept) }, receiver)
    }

    pub fn send(self, outcome: Result<Reply>) {
        shield(|| drop(self.sender.send(outcome)));
    }
}

impl Operation {
    /// Whether it would change nothing, and nobody wants its answer.
    fn is_withdrawn(&self) -> bool {
        matches!(self.request, Request::Read { .. }) && self.reply.sender.is_canceled()
    }
}

/// Timers sort by when they are due.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimerId {
    time: Time,
    number: u64,
}

const ASLEEP: u32 = 1 << 31;
/// Operations or timers have been added.
const MAIL: u32 = 1 << 30;
/// Databases have been woken.
const WOKEN: u32 = 1;

/// All that other threads share with one shard: its operations, its timers and which databases are woken.
pub(crate) struct Mailbox {
    state: AtomicU32,
    doorbell: OnceLock<Box<dyn Fn() + Send + Sync>>,
    /// Bounded by its senders: each task and each read permit has a few operations at most.
    operations: (Sender<Operation>, Receiver<Operation>),
    /// A database is in it once for each time that it has gone from having no task ready to having one.
    woken: (Sender<TenantId>, Receiver<TenantId>),
    timers: Mutex<BTreeMap<TimerId, Waker>>,
    next_timer: AtomicU64,
    /// Needs `SeqCst`, as the channel has: a sender must see the close, or the closer its operation.
    closed: AtomicBool,
}

impl Mailbox {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            state: AtomicU32::new(0),
            doorbell: OnceLock::new(),
            operations: unbounded(),
            woken: unbounded(),
            timers: Mutex::default(),
            next_timer: AtomicU64::new(0),
            closed: AtomicBool::new(false),
        })
    }

    /// Sets what rouses the shard after [`fall_asleep`](Self::fall_asleep).
    pub fn set_doorbell(&self, ring: impl Fn() + Send + Sync + 'static) {
        self.doorbell.get_or_init(|| Box::new(ring));
    }

    fn raise(&self, bits: u32) {
        // Only the first to find the shard asleep pays for the system call.
        if self.state.fetch_or(bits, SeqCst) == ASLEEP
            && let Some(ring) = self.doorbell.get()
        {
            ring();
        }
    }

    pub(super) fn note_mail(&self) {
        self.raise(MAIL);
    }

    pub fn send(&self, operation: Operation) {
        let _ = self.operations.0.send(operation);
        self.note_mail();
        if self.is_closed() {
            self.close();
        }
    }

    pub fn receive(&self) -> Option<Operation> {
        iter::from_fn(|| self.operations.1.try_recv().ok()).find(|operation| !operation.is_withdrawn())
    }

    /// Wakes `waker` at `time`, unless the returned timer is cancelled first.
    pub fn set_timer(&self, time: Time, waker: Waker) -> TimerId {
        let timer = TimerId { time, number: self.next_timer.fetch_add(1, SeqCst) };
        self.timers.lock().insert(timer, waker);
        self.note_mail();
        timer
    }

    pub fn cancel_timer(&self, timer: TimerId) {
        let _waker = self.timers.lock().remove(&timer);
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.lock().first_key_value().map(|(timer, _)| timer.time)
    }

    /// Wakes the timers that are due, and returns the time of the next.
    pub fn fire_timers(&self, now: Time) -> Option<Time> {
        loop {
            let mut timers = self.timers.lock();
            let first = timers.first_entry()?;
            if first.key().time > now {
                return Some(first.key().time);
            }
            let waker = first.remove();
            drop(timers);
            shield(|| waker.wake());
        }
    }

    /// Has the shard look at a database's port.
    pub fn wake(&self, tenant: TenantId) {
        let _ = self.woken.0.send(tenant);
        self.raise(WOKEN);
    }

    /// Whether any database has been woken since the last call. If so, the shard takes all that have.
    pub fn take_has_woken(&self) -> bool {
        self.state.fetch_and(!WOKEN, SeqCst) & WOKEN != 0
    }

    pub fn next_woken(&self) -> Option<TenantId> {
        self.woken.1.try_recv().ok()
    }

    pub fn has_work(&self) -> bool {
        self.state.load(SeqCst) & !ASLEEP != 0
    }

    /// Says whether the shard may sleep until its doorbell rings: nothing has come since it was last awake.
    pub fn fall_asleep(&self) -> bool {
        self.state.compare_exchange(0, ASLEEP, SeqCst, SeqCst).is_ok()
    }

    /// The shard calls this before it looks at its operations and timers.
    pub fn wake_up(&self) {
        self.state.fetch_and(WOKEN, SeqCst);
    }

    /// Fails every operation and ends every timer, now and from now on.
    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        while let Some(operation) = self.receive() {
            shield(|| drop(operation));
        }
        self.fire_timers(Time::MAX);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }
}
