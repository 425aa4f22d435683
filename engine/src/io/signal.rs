//! Ways for threads and tasks to wait for each other, all through the platform.

use super::{Platform, shield};
use crate::base::{
    Result, Serial,
    sync::{AtomicBool, AtomicU32, AtomicWaker, Mutex, OnceLock, futex},
};
use arrayvec::ArrayVec;
use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::Ordering::{AcqRel, Acquire, Relaxed, Release},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

const PENDING: u32 = 0;
/// Pending, and a thread may be blocked on the word.
const WATCHED: u32 = 1;
const READY: u32 = 2;

/// Nobody wakes more threads than this. Those that are woken wake the rest.
const THREADS_PER_WAKER: u32 = if cfg!(loom) { 1 } else { 32 };
/// Whoever wakes a latch's tasks takes this many at a time.
const TASKS_AT_A_TIME: usize = if cfg!(loom) { 1 } else { 64 };

/// A flag that threads can block on.
struct Flag {
    word: AtomicU32,
    has_woken_all: AtomicBool,
    platform: Arc<dyn Platform>,
}

impl Flag {
    fn new(platform: &Arc<dyn Platform>) -> Self {
        Self {
            word: AtomicU32::new(PENDING),
            has_woken_all: AtomicBool::new(false),
            platform: platform.clone(),
        }
    }

    fn raise(&self) {
        if self.word.swap(READY, AcqRel) == WATCHED {
            self.wake_some();
        }
    }

    /// No thread blocks once the flag is raised, so a call that finds too few has found the last.
    fn wake_some(&self) {
        if self.platform.wake(futex(&self.word), THREADS_PER_WAKER) < THREADS_PER_WAKER {
            self.has_woken_all.store(true, Relaxed);
        }
    }

    /// Only one thread may wait on a flag that is lowered again.
    fn wait(&self) {
        let mut has_blocked = false;
        while self.word.compare_exchange(PENDING, WATCHED, Acquire, Acquire) != Err(READY) {
            self.platform.wait(futex(&self.word), WATCHED);
            has_blocked = true;
        }
        if has_blocked && !self.has_woken_all.load(Relaxed) {
            self.wake_some();
        }
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}

/// Runs a future on this thread.
pub(crate) fn block_on<T>(platform: &Arc<dyn Platform>, future: impl Future<Output = T>) -> T {
    let flag = Arc::new(Flag::new(platform));
    let waker = Waker::from(flag.clone());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        flag.wait();
        flag.word.swap(PENDING, AcqRel);
    }
}

/// One outcome that many threads and tasks wait for.
pub(crate) struct Latch {
    outcome: OnceLock<Result<()>>,
    flag: Flag,
    wakers: Mutex<VecDeque<Waker>>,
    patience: Duration,
}

impl Latch {
    /// A waiting thread stays awake for up to `patience`, if the outcome is due sooner than a sleep pays.
    pub fn new(platform: &Arc<dyn Platform>, patience: Duration) -> Arc<Self> {
        Arc::new(Self {
            outcome: OnceLock::default(),
            flag: Flag::new(platform),
            wakers: Mutex::default(),
            patience,
        })
    }

    /// Only the first outcome counts.
    pub fn set(&self, outcome: Result<()>) {
        self.release_threads(outcome);
        self.wake_tasks();
    }

    /// The first half of [`set`](Self::set). Returns how many tasks are waiting.
    pub fn release_threads(&self, outcome: Result<()>) -> usize {
        let _ = self.outcome.set(outcome);
        self.flag.raise();
        self.wakers.lock().len()
    }

    /// The second half, which several threads may share.
    pub fn wake_tasks(&self) {
        loop {
            let mut wakers = Serial::Wakers.time(self.wakers.lock());
            let taken: ArrayVec<Waker, TASKS_AT_A_TIME> =
                std::iter::from_fn(|| wakers.pop_front()).take(TASKS_AT_A_TIME).collect();
            drop(wakers);
            let is_last = !taken.is_full();
            taken.into_iter().for_each(|waker| shield(|| waker.wake()));
            if is_last {
                return;
            }
        }
    }

    pub fn wait(&self) -> Result<()> {
        if self.outcome.get().is_none() {
            self.flag.platform.check_may_block()?;
            if !self.patience.is_zero() {
                self.flag.platform.linger(self.patience, &|| self.outcome.get().is_some());
            }
        }
        loop {
            match self.outcome.get() {
                Some(outcome) => return outcome.clone(),
                None => self.flag.wait(),
            }
        }
    }

    /// `slot` remembers where this waiter's waker is, so that polling again replaces it.
    pub fn poll(&self, slot: &mut Option<usize>, context: &Context<'_>) -> Poll<Result<()>> {
        if self.outcome.get().is_none() {
            // Cloning and dropping a waker run the caller's code, so both are done outside the lock.
            let mut waker = context.waker().clone();
            let mut wakers = Serial::Wakers.time(self.wakers.lock());
            // `set` takes the wakers after it stores the outcome, so under the lock this is decisive.
            if self.outcome.get().is_none() {
                match *slot {
                    Some(slot) => std::mem::swap(&mut wakers[slot], &mut waker),
                    None => {
                        *slot = Some(wakers.len());
                        wakers.push_back(waker);
                    }
                }
                return Poll::Pending;
            }
        }
        Poll::Ready(self.wait())
    }

    pub async fn outcome(&self) -> Result<()> {
        let mut slot = None;
        poll_fn(|context| self.poll(&mut slot, context)).await
    }
}

/// Tells one task to look again. Rings are not counted, and none is lost.
#[derive(Default)]
pub(crate) struct Bell {
    rung: AtomicBool,
    waker: AtomicWaker,
}

impl Bell {
    pub fn ring(&self) {
        if !self.rung.swap(true, Release) {
            self.waker.wake();
        }
    }

    pub fn rung(&self) -> impl Future<Output = ()> + Unpin {
        poll_fn(|context| {
            self.waker.register(context.waker());
            if self.rung.swap(false, AcqRel) { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}

#[cfg(all(test, loom))]
mod models;
