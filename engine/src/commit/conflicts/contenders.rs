//! Transactions that keep losing take a *lease* on the keys that they read, and run one at a time.
//!
//! Younger writers of those keys wait in the lease's queue. A lease ends when its holder commits, or at a time
//! limit. The limit breaks any deadlock: the holder is the caller's code, which may be parked, or may itself be
//! waiting for such a writer.

use super::leases::{Blocker, Ending, Leases, Ticket, Waiter};
use crate::{
    base::{KeyRange, Result},
    commit::encoded::EncodedBatch,
    io::{Bell, Lane, Time, shield},
    lifecycle::Lifecycle,
    version::RangeSet,
};
use futures_channel::oneshot;
use parking_lot::Mutex;
use std::{
    iter::once,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// A contender that has been woken has this long to take up its lease, since its future may be parked.
const OFFER_TIME: Duration = Duration::from_millis(2);
/// A call that is polled later than this counts as parked, and not as late.
const MOST_LATENESS: Duration = Duration::from_millis(100);
/// How many wake-ups the mean lateness is taken over, roughly.
const LATENESS_SAMPLES: u32 = 8;

/// Wakes a call, and tells it when.
type Wake = oneshot::Sender<Time>;

pub(crate) struct Contenders {
    state: Mutex<State>,
    /// Spares admission the lock. A holder takes its read point under the admission lock, which orders this.
    has_leases: AtomicBool,
    tickets: AtomicU64,
    /// How long a woken call has lately taken to be polled.
    lateness: Mutex<Duration>,
    /// Rung when a lease will end before the timer was going to look.
    deadline_moved: Bell,
    lifecycle: Arc<Lifecycle>,
    clock: Lane,
}

#[derive(Default)]
struct State {
    leases: Leases<Wake>,
    timer_wakes_at: Option<Time>,
}

/// One call's standing among the contenders. Dropping it ends its lease, and takes it out of any queue.
pub(crate) struct Contender<'a> {
    contenders: &'a Contenders,
    ticket: Ticket,
    may_have_lease: bool,
}

impl Contenders {
    pub fn new(lifecycle: Arc<Lifecycle>, clock: Lane) -> Self {
        Self {
            state: Mutex::default(),
            has_leases: AtomicBool::new(false),
            tickets: AtomicU64::new(0),
            lateness: Mutex::default(),
            deadline_moved: Bell::default(),
            lifecycle,
            clock,
        }
    }

    /// Makes the call younger than all that have joined before.
    pub fn join(&self) -> Contender<'_> {
        Contender {
            contenders: self,
            ticket: Ticket(self.tickets.fetch_add(1, Relaxed)),
            may_have_lease: false,
        }
    }

    /// Whether others are queueing for these keys already.
    pub fn is_leased(&self, keys: &KeyRange) -> bool {
        self.has_leases.load(Relaxed)
            && self.state.lock().leases.older_on(keys, Ticket::YOUNGEST).next().is_some()
    }

    #[inline]
    pub(in crate::commit) fn has_leases(&self) -> bool {
        self.has_leases.load(Relaxed)
    }

    pub(in crate::commit) fn is_held_by(&self, ticket: Ticket) -> bool {
        self.state.lock().leases.is_held_by(ticket)
    }

    /// The lease that a batch must wait for. It was computed from the ranges `scanned`, among other reads.
    #[inline]
    pub(in crate::commit) fn blocker(
        &self,
        batch: &EncodedBatch,
        scanned: &[KeyRange],
        ticket: Ticket,
    ) -> Option<Blocker> {
        if !self.has_leases.load(Relaxed) {
            return None;
        }
        let leases = &self.state.lock().leases;
        let of_writes = batch.written_ranges().find_map(|written| leases.blocking_write(written, ticket));
        of_writes.or_else(|| scanned.iter().find_map(|range| leases.blocking_scan(range, ticket)))
    }

    /// Wakes every waiting call, to find out why no more is admitted.
    pub(in crate::commit) fn dismiss(&self) {
        self.update(Leases::dismiss);
    }

    /// A task: ends each lease at its time limit, if somebody is waiting for it.
    pub async fn run_timer(&self, lane: &Lane) {
        loop {
            let now = lane.now();
            self.update(|leases| match leases.next_deadline() {
                Some((deadline, holder)) if deadline <= now => {
                    self.release(leases, holder, Ending::TimeLimit)
                }
                _ => Vec::new(),
            });
            let deadline = {
                let mut state = self.state.lock();
                state.timer_wakes_at = state.leases.next_deadline().map(|(deadline, _)| deadline);
                state.timer_wakes_at
            };
            lane.wait(self.deadline_moved.rung(), deadline).await;
            lane.yield_now().await;
        }
    }

    fn release(&self, leases: &mut Leases<Wake>, holder: Ticket, ending: Ending) -> Vec<Wake> {
        leases.release(holder, ending, self.deadline_after(OFFER_TIME), |wake| !wake.is_canceled())
    }

    /// Allows for a call being polled late twice: when it is woken, and after its closure has waited. Otherwise every
    /// lease would lapse on a busy executor, and the tries that were lost by that would keep it busy.
    fn deadline_after(&self, length: Duration) -> Time {
        self.clock.now() + length + 2 * *self.lateness.lock()
    }

    fn note_polled(&self, woken_at: Time) {
        let late_by = (self.clock.now() - woken_at).min(MOST_LATENESS);
        let mut lateness = self.lateness.lock();
        *lateness = (*lateness * (LATENESS_SAMPLES - 1) + late_by) / LATENESS_SAMPLES;
    }

    /// Changes the leases, and then, outside the lock, wakes the calls that `change` returns.
    fn update(&self, change: impl FnOnce(&mut Leases<Wake>) -> Vec<Wake>) {
        let mut state = self.state.lock();
        let woken = change(&mut state.leases);
        self.has_leases.store(!state.leases.is_empty(), Relaxed);
        if let Some((deadline, _)) = state.leases.next_deadline()
            && state.timer_wakes_at.is_none_or(|time| deadline < time)
        {
            state.timer_wakes_at = Some(deadline);
            self.deadline_moved.ring();
        }
        drop(state);
        let now = self.clock.now();
        woken.into_iter().for_each(|wake| shield(|| _ = wake.send(now)));
    }
}

impl Contender<'_> {
    pub(in crate::commit) fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// Waits until a lease has ended, and those in its queue that are older than this call.
    pub async fn wait_for(&mut self, blocker: &Blocker) -> Result<()> {
        self.queue_behind(None, |_| Some(blocker.holder)).await.map(drop)
    }

    /// Waits for the older contenders for `contested` and for what the `lost` try would have written. Then takes a
    /// lease on `contested` and `keys`, for a try of `length`. Keys that both only read keep no two calls apart.
    pub async fn take_lease(
        &mut self,
        contested: &KeyRange,
        lost: &EncodedBatch,
        keys: &RangeSet,
        length: Duration,
    ) -> Result<()> {
        self.may_have_lease = true;
        let (ticket, contenders) = (self.ticket, self.contenders);
        let written: RangeSet = lost.written_ranges().collect();
        let grant_or_find_older = |leases: &mut Leases<Wake>| {
            let mut wanted = once(contested).chain(written.ranges());
            let older = wanted.find_map(|range| leases.older_on(range, ticket).next());
            if older.is_none() {
                leases.grant(ticket, contested.clone(), keys, contenders.deadline_after(length));
            }
            older
        };
        while self.queue_behind(Some(contested), grant_or_find_older).await? {}
        Ok(())
    }

    /// Waits in the queue of the lease that `find_holder` gives, if any, and says whether there was one.
    async fn queue_behind(
        &self,
        contested: Option<&KeyRange>,
        find_holder: impl FnOnce(&mut Leases<Wake>) -> Option<Ticket>,
    ) -> Result<bool> {
        let lifecycle = &self.contenders.lifecycle;
        lifecycle.check_process()?;
        let mut queued = Ok(None);
        self.contenders.update(|leases| {
            // Checked under the lock, so that nobody joins a queue that has been dismissed.
            let holder = lifecycle.check_writable().map(|()| find_holder(leases));
            let Ok(Some(holder)) = holder else {
                queued = holder.map(|_| None);
                return Vec::new();
            };
            // If its queue followed it, the contenders for all keys would end up in one, and run one at a time.
            let successors = self.contenders.release(leases, self.ticket, Ending::GivenUp);
            let (wake, woken) = oneshot::channel();
            let waiter = Waiter { wake, contested: contested.cloned() };
            queued = Ok(leases.enqueue(holder, self.ticket, waiter).then_some(woken));
            successors
        });
        let Some(woken) = queued? else { return Ok(false) };
        if let Ok(woken_at) = woken.await {
            self.contenders.note_polled(woken_at);
        }
        Ok(true)
    }
}

impl Drop for Contender<'_> {
    fn drop(&mut self) {
        let contenders = self.contenders;
        if self.may_have_lease && contenders.lifecycle.check_process().is_ok() {
            contenders.update(|leases| contenders.release(leases, self.ticket, Ending::GivenUp));
        }
    }
}
