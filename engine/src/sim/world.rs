//! What happens next: a shard runs, a request completes, or time passes.

use super::{
    Fault,
    clock::Clock,
    fault::{Strike, Trap},
    observer::Observer,
    record::Record,
    rng::Rng,
    storage::{Storage, interrupt, kind_of, suffer},
    task::Task,
};
use crate::io::{Mailbox, Operation, Reply, Request, Time, Turn, Worker};
use parking_lot::{Mutex, MutexGuard};
use rand::{RngExt, SeedableRng};
use std::{io, sync::Arc, time::Duration};

/// What a shard's turn costs on the clock.
const TURN: Duration = Duration::from_micros(2);
/// Where CPUs are busy, a shard loses its own after one turn in so many, for up to so long.
const TURNS_PER_PREEMPTION: u32 = 32;
const LONGEST_PREEMPTION: Duration = Duration::from_millis(2);

/// Once there is a limit, some call must end within so many steps and so much time. It is less than the
/// minute after which the engine tries things again, so that no such timer can hide a hang.
const MOST_STEPS: u64 = 2_000_000;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub(super) struct World {
    state: Mutex<State>,
    pub clock: Clock,
}

pub(super) struct State {
    pub storage: Storage,
    pub record: Record,
    pub trap: Option<Trap>,
    pub rng: Rng,
    /// Counts crashes. Only processes started since the last one can reach the disk.
    pub life: u64,
    /// A shard or a task is running, and neither may block.
    pub is_in_turn: bool,
    pub has_busy_cpus: bool,
    pub observer: Option<Arc<dyn Observer>>,
    limit: Option<Limit>,
    shards: Vec<Shard>,
    pub tasks: Vec<Task>,
    in_flight: Vec<InFlight>,
}

/// How long the simulation may go on before that counts as a hang.
struct Limit {
    steps: u64,
    time: Time,
}

struct Shard {
    mailbox: Arc<Mailbox>,
    /// Away during its turn; and a mailbox that only holds timers has none.
    worker: Option<Box<dyn Worker>>,
    is_idle: bool,
    /// As of the last mail. It may have been cancelled since.
    next_timer: Option<Time>,
    preempted_until: Time,
    life: u64,
}

struct InFlight {
    operation: Operation,
    due: Time,
    life: u64,
    /// It touches a disk that is stuck.
    is_held: bool,
}

#[derive(Clone, Copy)]
enum Event {
    Turn(usize),
    Poll(usize),
    Completion(usize),
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let state = State {
            storage: Storage::new(),
            record: Record::default(),
            trap: None,
            rng: Rng::seed_from_u64(seed),
            life: 0,
            is_in_turn: false,
            has_busy_cpus: false,
            observer: None,
            limit: None,
            shards: Vec::new(),
            tasks: Vec::new(),
            in_flight: Vec::new(),
        };
        Arc::new(Self { state: Mutex::new(state), clock: Clock::new() })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// A call has ended, or a pause of this length begins. Steps panic if no other does so soon after.
    pub fn allow_for(&self, pause: Duration) {
        let limit = &mut self.state().limit;
        let earlier = limit.as_ref().map_or(Time::ZERO, |limit| limit.time);
        *limit =
            Some(Limit { steps: MOST_STEPS, time: earlier.max(self.clock.now() + pause + LONGEST_WAIT) });
    }

    /// Does one thing that is ready, chosen at random, or else moves the clock to when something will be.
    /// No lock is held while the engine's code or a waker runs.
    pub fn step(&self) {
        let (now, mut state) = (self.clock.now(), self.state());
        if let Some(limit) = &mut state.limit {
            limit.steps = limit.steps.checked_sub(1).expect("livelock: work goes on, and a call never ends");
            assert!(now <= limit.time, "stall: a call has waited for {LONGEST_WAIT:?}");
        }
        state.collect_mail(now);
        if let Some(at) =
            state.shards.iter().position(|shard| shard.next_timer.is_some_and(|time| time <= now))
        {
            // This may wake the program itself, which must run before time passes.
            let mailbox = state.shards[at].mailbox.clone();
            state.shards[at].next_timer = MutexGuard::unlocked(&mut state, || mailbox.fire_timers(now));
            return;
        }
        match state.choose(now) {
            Ok(Event::Turn(shard)) => self.run_turn(state, shard),
            Ok(Event::Poll(task)) => Self::poll_task(state, task),
            Ok(Event::Completion(at)) => {
                let InFlight { mut operation, life, .. } = state.in_flight.swap_remove(at);
                let outcome = state.complete(&mut operation.request, life, now);
                drop(state);
                operation.reply.send(operation.request.conclude(outcome));
            }
            Err(next) => {
                self.clock.advance_to(next.expect("deadlock: a call waits, and nothing is left to happen"))
            }
        }
    }

    /// The observer hears nothing of what a task does.
    fn poll_task(mut state: MutexGuard<'_, State>, at: usize) {
        let (task, observer) = (state.tasks.swap_remove(at), state.observer.take());
        state.is_in_turn = true;
        let unfinished = MutexGuard::unlocked(&mut state, || task.poll());
        state.is_in_turn = false;
        state.observer = observer;
        state.tasks.extend(unfinished);
    }

    fn run_turn(&self, mut state: MutexGuard<'_, State>, at: usize) {
        let Some(mut worker) = state.shards[at].worker.take() else { return };
        state.is_in_turn = true;
        state.record.turns += 1;
        let observer = state.observer.clone();
        let turn = MutexGuard::unlocked(&mut state, || {
            let Some(observer) = observer else { return worker.turn() };
            observer.before_turn();
            let turn = worker.turn();
            observer.after_turn();
            turn
        });
        self.clock.advance_to(self.clock.now() + TURN);
        if turn == Turn::Done {
            let shard = state.shards.remove(at);
            MutexGuard::unlocked(&mut state, || {
                shard.mailbox.close();
                drop(worker);
            });
            state.is_in_turn = false;
            return;
        }
        let preempted_until = if state.has_busy_cpus && state.rng.random_ratio(1, TURNS_PER_PREEMPTION) {
            self.clock.now() + state.rng.random_range(Duration::ZERO..LONGEST_PREEMPTION)
        } else {
            Time::ZERO
        };
        let shard = &mut state.shards[at];
        shard.worker = Some(worker);
        shard.is_idle = turn == Turn::Idle;
        shard.preempted_until = preempted_until;
        state.is_in_turn = false;
    }

    /// Frees the shards of a simulation that cannot go on.
    pub fn abandon(&self) {
        let mut state = self.state();
        state.is_in_turn = true;
        // Dropping any of these can wake a task, so that waits until the lock is released.
        let _in_flight = std::mem::take(&mut state.in_flight);
        let _tasks = std::mem::take(&mut state.tasks);
        let shards = std::mem::take(&mut state.shards);
        drop(state);
        for shard in &shards {
            shard.mailbox.close();
        }
    }
}

impl State {
    pub fn add_shard(&mut self, mailbox: Arc<Mailbox>, worker: Option<Box<dyn Worker>>, life: u64) {
        self.shards.push(Shard {
            mailbox,
            worker,
            is_idle: false,
            next_timer: None,
            preempted_until: Time::ZERO,
            life,
        });
    }

    pub fn remove_shard(&mut self, mailbox: &Arc<Mailbox>) {
        self.shards.retain(|shard| !Arc::ptr_eq(&shard.mailbox, mailbox));
    }

    pub fn start(&mut self, operation: Operation, life: u64, now: Time) {
        let is_alive = life == self.life;
        let due = if is_alive { self.storage.accept(&operation.request, now, &mut self.rng) } else { now };
        let is_held = is_alive && self.storage.is_stuck(&operation.request);
        self.in_flight.push(InFlight { operation, due, life, is_held });
    }

    pub fn set_stuck(&mut self, device: usize, is_stuck: bool) {
        self.storage.devices[device].is_stuck = is_stuck;
        for InFlight { operation, life, is_held, .. } in &mut self.in_flight {
            *is_held = *life == self.life && self.storage.is_stuck(&operation.request);
        }
    }

    fn collect_mail(&mut self, now: Time) {
        for at in 0..self.shards.len() {
            let shard = &mut self.shards[at];
            if shard.mailbox.has_work() {
                shard.mailbox.wake_up();
                shard.next_timer = shard.mailbox.next_timer();
                while let Some(operation) = self.shards[at].mailbox.receive() {
                    self.start(operation, self.shards[at].life, now);
                }
            }
        }
    }

    /// One of the events that are due, or else when the next will be.
    fn choose(&mut self, now: Time) -> Result<Event, Option<Time>> {
        let turns = self.shards.iter().enumerate().filter_map(|(at, shard)| {
            let is_runnable = shard.worker.is_some() && (!shard.is_idle || shard.mailbox.has_work());
            is_runnable.then_some((shard.preempted_until, Event::Turn(at)))
        });
        let woken = self.tasks.iter().enumerate().filter(|(_, task)| task.is_woken());
        let moving = self.in_flight.iter().enumerate().filter(|(_, it)| !it.is_held);
        let events = turns
            .chain(woken.map(|(at, _)| (now, Event::Poll(at))))
            .chain(moving.map(|(at, it)| (it.due, Event::Completion(at))));
        let mut due = events.clone().filter(|(time, _)| *time <= now).map(|(_, event)| event);
        let chosen = match due.clone().count() {
            0 => None,
            count => due.nth(self.rng.random_range(0..count)),
        };
        let timers = self.shards.iter().filter_map(|shard| shard.next_timer);
        chosen.ok_or_else(|| events.map(|(time, _)| time).chain(timers).min())
    }

    fn complete(&mut self, request: &mut Request, life: u64, now: Time) -> io::Result<Reply> {
        if life != self.life {
            return Err(io::Error::other("the simulated process has crashed"));
        }
        // The kernel answers these from its caches, so a fault that is meant for the disk passes them by.
        if matches!(request, Request::Inspect { .. }) {
            return self.storage.perform(request);
        }
        self.record.note(request, now);
        let kind = kind_of(request);
        let is_aimed_at = |trap: &Trap| match trap.disk {
            Some(disk) => self.storage.devices_of(request).contains(&disk),
            None => trap.fault.is_crash() || !self.storage.is_apart(request),
        };
        let Some(Trap { fault, .. }) = self.trap.take_if(|trap| is_aimed_at(trap) && trap.springs_on(kind))
        else {
            return self.storage.perform(request);
        };
        let path = match request {
            Request::Read { file, .. } | Request::Write { file, .. } => Some(file.path.clone()),
            Request::Sync { file } | Request::SyncDir { dir: file } => Some(file.path.clone()),
            _ => None,
        };
        let outcome = suffer(&mut self.storage, fault, request, &mut self.rng);
        self.strike(Strike { fault, kind: Some(kind), path });
        outcome
    }

    /// Records a fault, and if it is a crash, ends the process with its requests half done.
    pub fn strike(&mut self, strike: Strike) {
        let fault = strike.fault;
        self.record.strikes.push(strike);
        if fault.is_crash() {
            for in_flight in self.in_flight.iter_mut().filter(|in_flight| in_flight.life == self.life) {
                interrupt(&mut self.storage, &mut in_flight.operation.request, &mut self.rng);
                in_flight.is_held = false;
            }
            self.life += 1;
            self.storage.end_process();
        }
        if fault == Fault::PowerCut {
            self.storage.lose_power(&mut self.rng);
        }
    }
}
