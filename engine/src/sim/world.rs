//! The scheduler and the clock.

use super::{Fault, disk::Disk};
use crate::{
    base::{Error, Result, Timestamp},
    io::{IoPath, Machine, Mailbox, Operation, Platform, Reply, Request, Time, Turn, Worker},
};
use futures_channel::oneshot;
use parking_lot::{Mutex, MutexGuard};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

/// What a shard's turn costs on the clock.
const TURN: Duration = Duration::from_micros(2);
/// The wall clock at first: the start of 2030.
const START: Duration = Duration::from_secs(1_893_456_000);
const MACHINE: Machine = Machine { cpus: 2, memory: 1 << 30, open_files: 256 };

pub(super) struct World {
    state: Mutex<State>,
    /// In nanoseconds.
    now: AtomicU64,
}

pub(super) struct State {
    pub disk: Disk,
    pub requests: u64,
    /// A fault, and the number of the request that it strikes.
    pub scheduled: Option<(Fault, u64)>,
    pub sync_latency: Duration,
    rng: Rng,
    /// Counts crashes. Only processes started since the last one can reach the disk.
    life: u64,
    shards: Vec<Shard>,
    in_flight: Vec<InFlight>,
    is_in_turn: bool,
}

struct Shard {
    mailbox: Arc<Mailbox>,
    /// Away during its turn; and the program's own mailbox has none.
    worker: Option<Box<dyn Worker>>,
    is_idle: bool,
    life: u64,
}

struct InFlight {
    operation: Operation,
    due: Time,
    life: u64,
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let state = State {
            disk: Disk::new(),
            requests: 0,
            scheduled: None,
            sync_latency: Duration::from_micros(100),
            rng: Rng::seed_from_u64(seed),
            life: 0,
            shards: Vec::new(),
            in_flight: Vec::new(),
            is_in_turn: false,
        };
        Arc::new(Self { state: Mutex::new(state), now: AtomicU64::new(0) })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn process(self: &Arc<Self>) -> Arc<dyn Platform> {
        Arc::new(Process { world: self.clone(), life: self.state().life })
    }

    pub fn add_shard(&self, mailbox: Arc<Mailbox>, worker: Option<Box<dyn Worker>>) {
        let state = &mut *self.state();
        state.shards.push(Shard { mailbox, worker, is_idle: false, life: state.life });
    }

    pub fn crash(&self, fault: Fault) {
        self.state().crash(fault);
    }

    fn now(&self) -> Time {
        Duration::from_nanos(self.now.load(SeqCst))
    }

    fn advance_to(&self, time: Time) {
        self.now.fetch_max(time.as_nanos() as u64, SeqCst);
    }

    /// Does one thing that is ready, chosen at random, or else moves the clock to when something will be.
    /// No lock is held while the engine's code or a waker runs.
    fn step(&self) {
        let now = self.now();
        let mailboxes: Vec<_> =
            self.state().shards.iter().map(|shard| (shard.mailbox.clone(), shard.life)).collect();
        let mut next_timer = None;
        for (mailbox, life) in mailboxes {
            mailbox.wake_up();
            while let Some(operation) = mailbox.receive() {
                self.state().start(operation, life, now);
            }
            if mailbox.next_timer().is_some_and(|time| time <= now) {
                // This may have woken the program itself, which must get its turn before time passes.
                mailbox.fire_timers(now);
                return;
            }
            next_timer = next_timer.into_iter().chain(mailbox.next_timer()).min();
        }

        let mut state = self.state();
        let is_runnable =
            |shard: &Shard| shard.worker.is_some() && (!shard.is_idle || shard.mailbox.has_work());
        let runnable: Vec<usize> =
            (0..state.shards.len()).filter(|&at| is_runnable(&state.shards[at])).collect();
        let due: Vec<usize> =
            (0..state.in_flight.len()).filter(|&at| state.in_flight[at].due <= now).collect();
        if runnable.is_empty() && due.is_empty() {
            let next = state.in_flight.iter().map(|in_flight| in_flight.due).chain(next_timer).min();
            drop(state);
            return self.advance_to(
                next.expect("the simulation is deadlocked: a call waits, and nothing is left to happen"),
            );
        }
        let choice = state.rng.random_range(0..runnable.len() + due.len());
        if let Some(&shard) = runnable.get(choice) {
            return self.run_turn(state, shard);
        }
        let InFlight { mut operation, life, .. } = state.in_flight.swap_remove(due[choice - runnable.len()]);
        let outcome = state.complete(&mut operation.request, life);
        drop(state);
        let _ = operation.reply.send(operation.request.conclude(outcome));
    }

    fn run_turn(&self, mut state: MutexGuard<'_, State>, shard: usize) {
        let Some(mut worker) = state.shards[shard].worker.take() else { return };
        state.is_in_turn = true;
        let turn = MutexGuard::unlocked(&mut state, || worker.turn());
        self.advance_to(self.now() + TURN);
        if turn == Turn::Done {
            let shard = state.shards.remove(shard);
            // A real shard waits for its requests, and the last to end frees the directory.
            let life = shard.life;
            let unfinished = state.in_flight.iter().any(|in_flight| in_flight.life == life);
            if unfinished {
                state.shards.push(Shard { worker: Some(worker), is_idle: false, ..shard });
            } else {
                MutexGuard::unlocked(&mut state, || {
                    shard.mailbox.close();
                    drop(worker);
                });
            }
        } else {
            (state.shards[shard].worker, state.shards[shard].is_idle) = (Some(worker), turn == Turn::Idle);
        }
        state.is_in_turn = false;
    }
}

impl State {
    fn start(&mut self, operation: Operation, life: u64, now: Time) {
        let latency =
            if Disk::syncs(&operation.request) { self.sync_latency } else { Duration::from_micros(30) };
        let jitter = Duration::from_micros(self.rng.random_range(0..40));
        self.in_flight.push(InFlight { operation, due: now + latency + jitter, life });
    }

    fn complete(&mut self, request: &mut Request, life: u64) -> io::Result<Reply> {
        if life != self.life {
            return Err(io::Error::other("the simulated process has crashed"));
        }
        let number = self.requests;
        self.requests += 1;
        match self.scheduled.take_if(|(_, at)| *at == number) {
            None => return self.disk.perform(request),
            Some((Fault::IoError, _)) => self.disk.fail(request, &mut self.rng),
            Some((fault, _)) => {
                self.disk.interrupt(request, &mut self.rng);
                self.crash(fault);
            }
        }
        Err(io::Error::other("a simulated fault struck"))
    }

    fn crash(&mut self, fault: Fault) {
        for in_flight in self.in_flight.iter_mut().filter(|in_flight| in_flight.life == self.life) {
            self.disk.interrupt(&mut in_flight.operation.request, &mut self.rng);
        }
        self.life += 1;
        self.disk.release_locks();
        if fault == Fault::PowerCut {
            self.disk.lose_power(&mut self.rng);
        }
    }
}

/// The platform of one opening of a database.
struct Process {
    world: Arc<World>,
    life: u64,
}

impl Platform for Process {
    fn machine(&self) -> Machine {
        MACHINE
    }

    fn perform(&self, request: Request) -> Result<Reply> {
        let (reply, mut receiver) = oneshot::channel();
        self.world.state().start(Operation { request, reply }, self.life, self.now());
        loop {
            self.world.step();
            if let Some(outcome) = receiver.try_recv().map_err(|_| Error::closed())? {
                return outcome;
            }
        }
    }

    fn now(&self) -> Time {
        self.world.now()
    }

    fn wall_clock(&self) -> Timestamp {
        Timestamp::default().plus(START + self.now())
    }

    fn sleep(&self, time: Duration) {
        let (timers, until) = (Mailbox::new(), self.now() + time);
        timers.set_timer(until, std::task::Waker::noop().clone());
        self.world.add_shard(timers.clone(), None);
        while timers.next_timer().is_some() {
            self.world.step();
        }
        self.world.state().shards.retain(|shard| !Arc::ptr_eq(&shard.mailbox, &timers));
    }

    fn random(&self) -> Result<[u8; 16]> {
        Ok(self.world.state().rng.random())
    }

    fn linger(&self, _: Duration, _: &dyn Fn() -> bool) {}

    fn wait(&self, word: &AtomicU32, expected: u32) {
        while word.load(SeqCst) == expected {
            self.world.step();
        }
    }

    fn wake_all(&self, _: &AtomicU32) {}

    fn spawn(&self, mailbox: Arc<Mailbox>, worker: Box<dyn Worker>) -> Result<IoPath> {
        let shard = Shard { mailbox, worker: Some(worker), is_idle: false, life: self.life };
        self.world.state().shards.push(shard);
        Ok(IoPath::Simulated)
    }

    fn on_shard(&self) -> bool {
        self.world.state().is_in_turn
    }
}
