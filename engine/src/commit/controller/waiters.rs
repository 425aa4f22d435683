//! The writers that wait for room.
//!
//! A shard admits them, in order. If each admitted itself when its time came, one whose future was parked would
//! hold up all the rest.

use super::{
    attempt::{Attempt, Condition, Outcome, Verdict},
    gate::{AdmissionGate, Step},
};
use crate::{
    base::Result,
    commit::pipeline::WriteMode,
    io::{Bell, Event, Lane, QueueEvent, QueuePosition, Seniority, Time, WaitQueue, shield},
    lifecycle::Lifecycle,
    memory::{Charge, MemoryUse},
};
use futures_channel::oneshot;
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    },
};

pub(super) struct Waiters {
    /// The first is `None` while its case is being decided.
    queue: Mutex<WaitQueue<Option<Waiter>>>,
    /// Spares admission the lock.
    is_anyone_waiting: AtomicBool,
    joined: Bell,
    /// Told each time that the queue has moved as far as it can.
    served: Event,
    gate: Arc<AdmissionGate>,
    lifecycle: Arc<Lifecycle>,
}

struct Waiter {
    attempt: Attempt,
    condition: Option<Condition>,
    answer: oneshot::Sender<(Attempt, Result<Outcome>)>,
    _charge: Charge,
}

/// What became of the first waiter.
#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is made")]
enum Served {
    Nobody,
    Decided(Waiter, Result<Outcome>),
    /// Until room is made, or until this time.
    StillWaiting(Option<Time>),
}

/// Dropping it withdraws a batch that has not been admitted.
struct Queued<'a> {
    waiters: &'a Waiters,
    position: QueuePosition,
}

impl Waiters {
    pub fn new(gate: Arc<AdmissionGate>, lifecycle: Arc<Lifecycle>) -> Self {
        Self {
            queue: Mutex::default(),
            is_anyone_waiting: false.into(),
            joined: Bell::default(),
            served: Event::default(),
            gate,
            lifecycle,
        }
    }

    #[inline]
    pub fn is_anyone_waiting(&self) -> bool {
        self.is_anyone_waiting.load(Acquire)
    }

    /// Has the shard decide on the attempt, once those before it have been and there is room.
    pub async fn wait(
        &self,
        attempt: &mut Attempt,
        condition: Option<Condition>,
        caller: &Lane,
    ) -> Result<Outcome> {
        self.lifecycle.check_process()?;
        let (answer, answered) = oneshot::channel();
        let charge = caller.memory().charge(MemoryUse::Batches, attempt.batch.rows().len());
        let mut waiter = Waiter { attempt: attempt.take(), condition, answer, _charge: charge };
        // A shard must not block on the log.
        if waiter.attempt.mode == WriteMode::Blocking {
            waiter.attempt.mode = WriteMode::NonBlocking;
        }
        // Checked under the lock, so that nobody joins a queue that has been dismissed.
        let position = self.change(|queue| {
            self.lifecycle.check_writable().map(|()| queue.join(Some(waiter), attempt.seniority))
        })?;
        let _queued = Queued { waiters: self, position };
        caller.platform().note_queue_event(QueueEvent::Joined(position));
        self.joined.ring();
        if attempt.seniority == Seniority::Returning {
            // It may have gone to the front, and need something else than the writer that was there.
            self.gate.room_made.ring();
        }
        let (returned, outcome) = answered.await.map_err(|_| self.lifecycle.refusal())?;
        *attempt = returned;
        outcome
    }

    /// A task: admits the waiting writers as room is made.
    pub async fn run(&self, lane: &Lane) {
        loop {
            // Nobody is woken until the queue has moved as far as it can. Otherwise those woken first would be
            // back before it was empty, and every commit would go through it from then on.
            let mut decided = Vec::new();
            let last = loop {
                match self.serve_first(lane) {
                    Served::Decided(waiter, outcome) => decided.push((waiter, outcome)),
                    last => break last,
                }
            };
            for (Waiter { attempt, answer, .. }, outcome) in decided {
                shield(|| drop(answer.send((attempt, outcome))));
            }
            self.served.notify();
            match last {
                Served::StillWaiting(until) => lane.wait(self.gate.room_made.rung(), until).await,
                _ => self.joined.rung().await,
            }
            lane.yield_now().await;
        }
    }

    /// Wakes every waiter, to find out why no more is admitted.
    pub fn dismiss(&self) {
        self.change(WaitQueue::take_all).into_iter().for_each(|waiter| shield(|| drop(waiter)));
        self.served.notify();
    }

    /// Returns once those who are waiting now have been admitted, as far as there is room.
    pub async fn let_through(&self) {
        let served = self.served.listen();
        if self.is_anyone_waiting() {
            self.gate.room_made.ring();
            served.await;
        }
    }

    fn serve_first(&self, lane: &Lane) -> Served {
        // Its position stays in the queue meanwhile, to keep newcomers behind it.
        let first = self.change(|queue| {
            let position = queue.first()?;
            Some((position, queue.get_mut(position)?.take().expect("one task serves the queue")))
        });
        let Some((position, mut waiter)) = first else { return Served::Nobody };
        let mut outcome = match self.gate.try_admit(&mut waiter.attempt, waiter.condition.as_ref()) {
            Ok(Step::Done(outcome)) => Ok(outcome),
            Ok(Step::Wait(until)) => match self.queue.lock().get_mut(position) {
                Some(entry) => {
                    *entry = Some(waiter);
                    return Served::StillWaiting(until);
                }
                // It has been withdrawn, or writes have stopped.
                None => Err(self.lifecycle.refusal()),
            },
            Err(error) => Err(error),
        };
        self.change(|queue| queue.leave(position));
        if let Ok(Outcome::Decided(Verdict::Admitted(admitted))) = &mut outcome {
            admitted.detach();
            lane.platform().note_queue_event(QueueEvent::Admitted(position));
        }
        Served::Decided(waiter, outcome)
    }

    fn change<T>(&self, change: impl FnOnce(&mut WaitQueue<Option<Waiter>>) -> T) -> T {
        let mut queue = self.queue.lock();
        let result = change(&mut queue);
        self.is_anyone_waiting.store(!queue.is_empty(), Release);
        result
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let Self { waiters, position } = *self;
        if waiters.lifecycle.check_process().is_ok()
            && waiters.change(|queue| queue.leave(position)).is_some()
        {
            waiters.gate.room_made.ring();
        }
    }
}
