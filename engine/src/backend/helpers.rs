//! The threads that make the blocking system calls of a runtime's shards.

use super::{cpus::Seat, engine_thread::IS_ENGINE_THREAD, files, time_slices::TimeSlices};
use crate::{
    base::{Error, ErrorKind},
    io::{FairQueue, Operation, Tenant},
};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

/// One disk can have half of the helpers, and one database a third.
const HELPERS_PER_SHARD: usize = 12;
const FEWEST_HELPERS: usize = 24;
const MOST_HELPERS: usize = 48;
/// Where they take reads and writes too.
const HELPERS_PER_SHARD_WITHOUT_RING: usize = 48;
/// All but a few end when they have had nothing to do for this long.
const PATIENCE: Duration = Duration::from_secs(1);
const HELPERS_KEPT: usize = 2;
/// All of a stack counts against limits on memory, and is resident in a process that locks its memory.
const STACK: usize = 512 << 10;

/// They are started as they are needed.
pub(super) struct Helpers {
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    queue: FairQueue<Operation>,
    /// Those that the queue has admitted, until a thread takes them.
    admitted: VecDeque<(Tenant, Operation)>,
    threads: Vec<JoinHandle<()>>,
    /// The threads that have not decided to end.
    living: usize,
    shards: usize,
}

impl Helpers {
    pub fn new() -> Arc<Self> {
        let state = State {
            queue: FairQueue::new(0),
            admitted: VecDeque::new(),
            threads: Vec::new(),
            living: 0,
            shards: 0,
        };
        Arc::new(Self { state: Mutex::new(state), has_work: Condvar::new() })
    }

    pub fn add_shard(&self) {
        let mut state = self.state.lock();
        state.shards += 1;
        let most = (HELPERS_PER_SHARD * state.shards).clamp(FEWEST_HELPERS, MOST_HELPERS);
        state.queue.set_places(most);
    }

    /// Allows for shards that have no io_uring.
    pub fn take_over_transfers(&self) {
        let mut state = self.state.lock();
        let most = HELPERS_PER_SHARD_WITHOUT_RING * state.shards;
        state.queue.set_places(most);
    }

    /// The last shard to go waits for the threads to end.
    pub fn remove_shard(&self) {
        let mut state = self.state.lock();
        state.shards -= 1;
        let threads = if state.shards == 0 { std::mem::take(&mut state.threads) } else { Vec::new() };
        drop(state);
        self.has_work.notify_all();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    pub fn start(self: &Arc<Self>, operation: Operation, seat: &Seat) {
        let mut state = self.state.lock();
        state.queue.join(operation.reply.tenant, operation);
        self.dispatch(&mut state, seat);
        // With no thread to be had, blocking the shard beats failing.
        while state.living == 0 && self.carry_out_next(&mut state, seat) {}
    }

    /// Sees to it that each operation which may go has a thread.
    fn dispatch(self: &Arc<Self>, state: &mut State, seat: &Seat) {
        while let Some(admitted) = state.queue.admit() {
            state.admitted.push_back(admitted);
        }
        if !state.admitted.is_empty() {
            self.has_work.notify_one();
        }
        while state.living < state.queue.taken() {
            let (helpers, seat) = (self.clone(), seat.clone());
            let builder = thread::Builder::new().name("ringwood-io".into()).stack_size(STACK);
            let Ok(thread) = builder.spawn(move || helpers.serve(&seat)) else { return };
            state.threads.retain(|thread| !thread.is_finished());
            state.threads.push(thread);
            state.living += 1;
        }
    }

    fn serve(self: &Arc<Self>, seat: &Seat) {
        seat.unpin();
        seat.request(TimeSlices::Short);
        IS_ENGINE_THREAD.set(true);
        let mut state = self.state.lock();
        loop {
            while self.carry_out_next(&mut state, seat) {}
            if state.shards == 0 {
                break;
            } else if state.living <= HELPERS_KEPT {
                self.has_work.wait(&mut state);
            } else if self.has_work.wait_for(&mut state, PATIENCE).timed_out()
                && state.living > HELPERS_KEPT.max(state.queue.taken())
                && state.admitted.is_empty()
            {
                break;
            }
        }
        state.living -= 1;
    }

    /// Says whether there was one.
    fn carry_out_next(self: &Arc<Self>, state: &mut MutexGuard<'_, State>, seat: &Seat) -> bool {
        let Some((tenant, Operation { request, reply })) = state.admitted.pop_front() else { return false };
        if !state.admitted.is_empty() {
            self.has_work.notify_one();
        }
        // A request may log, and the subscriber may panic.
        let outcome =
            MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(|| files::perform(request))));
        // The place is free before the answer brings the next request, which then needs no new thread.
        state.queue.release(tenant);
        self.dispatch(state, seat);
        let panicked = |_| Err(Error::new(ErrorKind::Io, "a helper thread panicked"));
        MutexGuard::unlocked(state, || reply.send(outcome.unwrap_or_else(panicked)));
        true
    }
}
