//! The commit path: admission, grouping, the log, the memtables, and acknowledgement.
//!
//! A batch takes its number and joins a group under one short lock. Whoever holds the [`LogWriter`]
//! takes the oldest group, starts its write, and deals its rows out to the shards that own them while
//! the write is in flight. When the write and all the rows are done, `visible` moves and the group's
//! writers are released together.
//!
//! A deferred write or a transaction cannot wait for that. It *catches up*: it puts every admitted row in
//! the memtables itself, ahead of the log.

mod admission;
mod bypass;
mod counts;
mod durability;
mod encoded;
mod flight;
mod gather;
mod generations;
mod logging;
mod recent;
mod space;
mod validation;
mod waiting;
mod watch;

pub(crate) use admission::{Admitted, Attempt, WriteMode};
pub(crate) use bypass::Bypass;
pub(crate) use encoded::EncodedBatch;
pub(crate) use generations::Extent;
pub(crate) use space::{Refusal, SpaceRequest};
pub(crate) use validation::ReadSet;
pub(crate) use watch::{Ticket, Watch};

use crate::{
    base::{Error, ErrorKind, Result, Seq, TableId},
    format::{DatabaseId, frame::Position},
    io::{Activity, Bell, Event, Lane, Latch, Line, Location, Time, shield},
    log::{LogWriter, Segment},
    memory::Budget,
    memtable::Generation,
    version::ReadStates,
};
use counts::Counts;
use crossbeam_channel::Sender;
use flight::{Flight, Inbox};
use gather::Gather;
use generations::Generations;
use parking_lot::Mutex;
use recent::RecentWrites;
use space::Space;
use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};
use waiting::Waiter;
use watch::Watches;

pub(crate) struct Commits {
    state: Mutex<State>,
    read_states: Arc<ReadStates>,
    budget: Budget,
    /// The caller's lane, then each shard's.
    caller: Lane,
    lanes: Vec<Lane>,
    inboxes: Vec<Inbox>,
    segments: Sender<Segment>,
    log_bell: Bell,
    line_bell: Bell,
    /// Stands for any commit that is durable already.
    settled: Arc<Latch>,
    /// Notified whenever a writer that had to wait, or anyone waiting for `durable`, should look again.
    progress: Event,
    /// Rung when the log needs more room, or writers want to know whether the disk has any.
    pub space_bell: Bell,
    /// Rung when the log falls quiet.
    pub quiet_bell: Bell,
    /// Rung when a writer waits for a step of the clock to be recorded.
    pub clock_bell: Bell,
}

struct State {
    last: Seq,
    /// Writers that wait for room. The first is `None` while its case is being decided.
    line: Line<Option<Waiter>>,
    /// Admitted and not yet written. The last may still grow.
    groups: VecDeque<Group>,
    /// Being written or applied, in commit order.
    flights: VecDeque<Arc<Flight>>,
    /// The bytes in both.
    queued: usize,
    log: Log,
    /// Where the last group that this opening wrote ends.
    log_end: Option<Position>,
    /// When the last group was written, unless a seal has followed it.
    unsealed: Option<Time>,
    gather: Gather,
    generations: Generations,
    space: Space,
    watches: Watches,
    recent: RecentWrites,
    /// Ascending.
    tables: Vec<TableId>,
    /// Why a step of the clock could not be recorded, for the writer that waits for that.
    clock_refusal: Option<Error>,
    /// Why no more is admitted.
    stopped: Option<Error>,
    failure: Option<Error>,
    counts: Counts,
}

enum Log {
    Idle(Box<LogWriter>),
    Writing,
    Ended,
}

/// Batches that share one write to the log.
struct Group {
    rows: Vec<u8>,
    /// The last commit before the group.
    after: Seq,
    commits: u64,
    operations: usize,
    /// How many callers wait for it to be durable.
    waiters: u64,
    /// While nobody does, it is not written before this time.
    idles_until: Option<Time>,
    /// How many of its bytes and commits were put in the memtables before its flight.
    applied: (usize, u32),
    generation: Arc<Generation>,
    latch: Arc<Latch>,
}

impl Group {
    fn last(&self) -> Seq {
        self.after.plus(self.commits)
    }

    fn add_waiter(&mut self) {
        self.waiters += 1;
        self.idles_until = None;
    }
}

impl Commits {
    pub fn new(
        read_states: Arc<ReadStates>,
        budget: Budget,
        database: DatabaseId,
        manifest: Location,
        caller: Lane,
        lanes: Vec<Lane>,
        sync_window: Option<Duration>,
    ) -> Self {
        // Bounded by the room that writers ask for.
        let (segments, supply) = crossbeam_channel::unbounded();
        let state = State {
            last: read_states.visible(),
            line: Line::default(),
            groups: VecDeque::new(),
            flights: VecDeque::new(),
            queued: 0,
            log: Log::Idle(Box::new(LogWriter::new(database, manifest, &budget, supply))),
            log_end: None,
            unsealed: None,
            gather: Gather::new(sync_window),
            generations: Generations::new(budget, lanes.len()),
            space: Space::default(),
            watches: Watches::default(),
            recent: RecentWrites::default(),
            tables: Vec::new(),
            clock_refusal: None,
            stopped: None,
            failure: None,
            counts: Counts::new(),
        };
        let settled = Latch::new(caller.platform(), Duration::ZERO);
        settled.set(Ok(()));
        Self {
            state: Mutex::new(state),
            settled,
            read_states,
            budget,
            caller,
            inboxes: lanes.iter().map(|_| Inbox::default()).collect(),
            lanes,
            segments,
            log_bell: Bell::default(),
            line_bell: Bell::default(),
            progress: Event::default(),
            space_bell: Bell::default(),
            quiet_bell: Bell::default(),
            clock_bell: Bell::default(),
        }
    }

    pub fn last(&self) -> Seq {
        self.state.lock().last
    }

    /// Lets batches name a table.
    pub fn allow_table(&self, table: TableId) {
        let tables = &mut self.state.lock().tables;
        if let Err(at) = tables.binary_search(&table) {
            tables.insert(at, table);
        }
    }

    /// Refuses batches that name a table, as if it had been dropped.
    pub fn forbid_table(&self, table: TableId) {
        self.state.lock().tables.retain(|&allowed| allowed != table);
    }

    /// Changes the state, and has everyone who is waiting look again.
    fn announce<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.progress.notify();
        result
    }

    async fn wait_for<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.progress.listen();
            if let Some(result) = check(&mut self.state.lock()) {
                return result;
            }
            changed.await;
        }
    }

    /// Stops writes until the database is reopened. A failed write or sync is never tried again: the
    /// kernel may have dropped the data and report success the second time.
    pub fn fail(&self, cause: &Error) {
        let mut is_news = false;
        let pending: Vec<Arc<Latch>> = self.announce(|state| {
            is_news = state.failure.is_none();
            if is_news {
                let message = format!("writes are stopped until the database is reopened: {cause}");
                state.stopped.get_or_insert(Error::new(ErrorKind::ReadOnly, message));
                state.failure = Some(cause.clone());
                self.caller.note(Activity::WriteStop);
            }
            let flying = state.flights.iter().map(|flight| flight.group.latch.clone());
            flying.chain(state.groups.drain(..).map(|group| group.latch)).collect()
        });
        let unknown = outcome_unknown(cause);
        pending.iter().for_each(|latch| latch.set(Err(unknown.clone())));
        self.dismiss_line();
        self.read_states.chores.notify();
        if is_news {
            shield(|| tracing::error!(%cause, "writes are stopped until the database is reopened"));
        }
    }

    /// A caller that panics here may hold the log or have applied half a group. Nobody is left waiting for it.
    #[inline]
    fn stop_on_panic<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            let cause = Error::new(ErrorKind::Io, "a thread panicked while it was committing");
            self.fail(&cause);
            self.announce(|state| state.log = Log::Ended);
            Err(outcome_unknown(&cause))
        })
    }

    /// What stopped writes, if a failure has.
    pub fn check_health(&self) -> Result<()> {
        self.state.lock().failure.clone().map_or(Ok(()), Err)
    }

    pub fn check_writable(&self) -> Result<()> {
        self.read_states.check_process()?;
        self.state.lock().stopped.clone().map_or(Ok(()), Err)
    }

    /// Refuses every batch, and lets recovery keep all that it replays in memory.
    pub fn forbid_writes(&self) {
        self.state.lock().stopped =
            Some(Error::new(ErrorKind::ReadOnly, "the database was opened read-only"));
        self.note_flush_has_no_space();
    }

    /// Refuses further batches, and stops waiting for company.
    pub fn stop_admitting(&self) {
        self.announce(|state| {
            state.stopped = Some(Error::closed());
            state.gather.give_up();
            state.groups.iter_mut().for_each(|group| group.idles_until = None);
        });
        self.dismiss_line();
        self.log_bell.ring();
    }

    /// Waits for every admitted commit, and returns where the log ends if this opening has written to it.
    pub async fn end_log(&self) -> Option<Position> {
        self.wait_for(|state| {
            let is_settled = state.failure.is_some() || (state.groups.is_empty() && state.flights.is_empty());
            if !is_settled || matches!(state.log, Log::Writing) {
                return None;
            }
            Some(if let Log::Idle(writer) = std::mem::replace(&mut state.log, Log::Ended) {
                writer.position()
            } else {
                None
            })
        })
        .await
    }

    /// Waits for every admitted commit while all batches are held, and then has the log give up its segments.
    /// Returns where it ends, if they were written to.
    pub async fn abandon_segments(&self) -> Result<Option<Position>> {
        self.state.lock().gather.give_up();
        self.log_bell.ring();
        self.wait_for(|state| {
            if let Some(stopped) = &state.stopped {
                return Some(Err(stopped.clone()));
            }
            let Log::Idle(writer) = &mut state.log else { return None };
            if state.queued > 0 {
                return None;
            }
            state.space.clear();
            state.unsealed = None;
            Some(Ok(writer.abandon_segments()))
        })
        .await
    }

    /// Frees the memtables of a database that has closed.
    pub fn release_memory(&self) {
        let mut state = self.state.lock();
        state.flights.clear();
        state.generations = Generations::new(self.budget, self.lanes.len());
    }
}

pub(crate) fn outcome_unknown(cause: &Error) -> Error {
    Error::new(ErrorKind::OutcomeUnknown, format!("the commit may or may not be stored: {cause}"))
}
