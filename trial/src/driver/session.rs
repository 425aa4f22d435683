//! One opening of the database, and what its callers hold.

use super::{
    DATA_DIR,
    proposals::{Proposals, Submitted},
    reads::{Held, Instant},
    tables::Handle,
};
use crate::{
    oracle::{Oracle, Purpose},
    plan::{AUDITED, Call, Ending, Excess, Machine, TABLES, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use futures_util::lock::Mutex;
use ringwood::{
    Batch, ChangeFeed, Db, ErrorKind, Iter, Options, Result,
    limits::{MAX_KEY, MAX_TABLE_NAME, MAX_VALUE},
    sim::{
        Simulation,
        hooks::{Hooks, LastCommit, OPEN_FILE_LIMIT},
    },
};
use std::{
    cell::{Cell, RefCell, RefMut},
    collections::VecDeque,
    rc::Rc,
    time::Duration,
};

const REST: Duration = Duration::from_secs(5);
/// Longer than any pause between retries.
const WINDING_DOWN: Duration = Duration::from_secs(120);
const IDLE: Duration = Duration::from_secs(3600);
/// The documented bounds: runs, reads in flight, and the log's or one shard's own.
const OPEN_RUNS: usize = OPEN_FILE_LIMIT / 16;
const OPEN_FOR_READS: usize = 2 * OPEN_RUNS;
const OPEN_FOR_EACH: usize = 10;

pub(super) struct Session<'a> {
    pub sim: &'a Simulation,
    pub oracle: &'a RefCell<Oracle<'a>>,
    pub machine: Machine,
    pub db: Db,
    pub feed: Mutex<Option<ChangeFeed>>,
    pub proposals: Rc<Proposals>,
    pub is_checkpointing: [Cell<bool>; 2],
    pub handles: RefCell<[Option<Handle>; TABLES.len()]>,
    pub snapshots: RefCell<VecDeque<Rc<Held>>>,
    /// With its table, and when it began.
    pub iterator: Cell<Option<(Iter, usize, Instant)>>,
    pub submitted: RefCell<VecDeque<Submitted>>,
    /// For a read-only opening, how many changes the disks had seen before it.
    changes_before: Option<u64>,
    /// How many they have seen to checkpoints and to other databases.
    pub changes_elsewhere: Cell<u64>,
}

impl<'a> Session<'a> {
    pub fn new(
        (sim, oracle): (&'a Simulation, &'a RefCell<Oracle<'a>>),
        machine: Machine,
        db: Db,
        changes_before: Option<u64>,
    ) -> Self {
        let (feed, handles, is_checkpointing, snapshots, iterator, submitted) = Default::default();
        Self {
            sim,
            oracle,
            machine,
            proposals: Rc::new(Proposals::new(sim, &db)),
            db,
            feed,
            is_checkpointing,
            handles,
            snapshots,
            iterator,
            submitted,
            changes_before,
            changes_elsewhere: Cell::new(0),
        }
    }

    /// First tells it of any commits that have been made.
    pub fn oracle(&self) -> RefMut<'_, Oracle<'a>> {
        let mut oracle = self.oracle.borrow_mut();
        self.proposals.report(&mut oracle);
        oracle
    }

    pub fn is_read_only(&self) -> bool {
        self.changes_before.is_some()
    }

    pub fn visible(&self) -> Verdict<u64> {
        let oracle = &mut *self.oracle();
        self.proposals.objection.take().map_or(Ok(()), Err)?;
        oracle.synced(oracle.place(self.db.durable_seq())?)?;
        oracle.visible(self.db.snapshot().seq())
    }

    pub fn has_admitted_after(&self, last: u64) -> bool {
        LastCommit::of(&self.db).get() > Some(self.oracle().number(last))
    }

    /// Whether there has been no fault, and no shard is at work for a future that was dropped.
    pub fn is_undisturbed(&self) -> bool {
        self.oracle().is_untroubled()
            && self.proposals.witness.errand().is_none()
            && !self.is_checkpointing.iter().any(Cell::get)
    }

    pub fn begin_step(&self) -> Verdict {
        let visible = self.visible()?;
        let is_undisturbed = self.is_undisturbed();
        let oracle = &mut *self.oracle();
        oracle.begin_step();
        if is_undisturbed && visible == oracle.last() && self.has_history(oracle.history_length()) {
            oracle.settle_history();
        }
        Ok(())
    }

    fn has_history(&self, length: Option<Duration>) -> bool {
        self.db.existing_table(TABLES[AUDITED]).ok().flatten().and_then(|table| table.options().history)
            == length
    }

    pub async fn call(&self, call: &Call) -> Verdict {
        match call {
            Call::Write(style, changes) => self.write(*style, changes).await.map(drop)?,
            Call::Settle => self.settle().await?,
            Call::Read(table, read) => self.read(*table, read).await?,
            Call::TakeSnapshot => self.take_snapshot()?,
            Call::ReadSnapshot(snapshot, table, read) => self.read_snapshot(*snapshot, *table, read).await?,
            Call::SwapIterator(table) => self.swap_iterator(*table)?,
            Call::Pause(time) => self.pause(*time).await,
            Call::Crash(fault) => self.sim.inject(*fault),
            Call::Transact(transaction) => Box::pin(self.transact(transaction)).await?,
            Call::Swap(wait, table, key, expected, new) => {
                self.swap(*wait, *table, key, expected, new.as_ref()).await?
            }
            Call::Add(wait, table, key, amount) => self.add(*wait, *table, key, *amount).await?,
            Call::Sync(wait) => self.sync(Some(*wait)).await?,
            Call::AwaitDurable => self.sync(None).await?,
            Call::Follow(wait, most) => self.follow(*wait, *most).await?,
            Call::ReadPast(wait, past, read) => self.read_past(*wait, *past, read).await?,
            Call::KeepHistory(wait, length) => self.keep_history(*wait, *length).await?,
            Call::Revisions(wait, key) => self.revisions(*wait, key).await?,
            Call::Checkpoint(wait, backup) => self.checkpoint(*wait, *backup).await?,
            Call::Ingest(wait, rows) => self.ingest(*wait, rows).await?,
            Call::Flush => self.upkeep(self.db.flush_async()).await.map(drop)?,
            Call::Compact => self.upkeep(self.db.compact_async()).await.map(drop)?,
            Call::DropTable(wait, table) => self.drop_table(*wait, *table).await?,
            Call::OpenTable(wait, table) => self.open_table(*wait, *table).await?,
            Call::Close(wait) => self.close(*wait).await?,
            Call::Interrupted(..) => unreachable!("a call is interrupted once"),
        }
        Ok(())
    }

    /// Says whether it succeeded.
    async fn upkeep(&self, call: impl Future<Output = Result<()>>) -> Verdict<bool> {
        let attempt = self.oracle().begin(Purpose::Upkeep);
        call.await.map(|()| true).or_else(|error| self.oracle().failed(attempt, &error).map(|()| false))
    }

    /// Says whether it succeeded.
    pub fn upkeep_blocking(&self, call: impl FnOnce(&Db) -> Result<()>) -> Verdict<bool> {
        self.sim.block_on(self.upkeep(async { call(&self.db) }))
    }

    async fn close(&self, wait: Wait) -> Verdict {
        self.oracle().begin_closing();
        let call =
            async { if wait == Wait::Blocking { self.db.close() } else { self.db.close_async().await } };
        if self.upkeep(call).await? && !self.is_read_only() {
            self.oracle().closed();
        }
        Ok(())
    }

    pub fn overstep(&self, excess: Excess) -> Verdict {
        let Some(table) = self.table(0) else { return Ok(()) };
        let last = self.oracle().last();
        let put = |key_len, value_len| {
            let mut batch = Batch::new();
            batch.put(&table, "part of a batch that is refused", "");
            batch.put(&table, vec![0; key_len], vec![0; value_len]);
            self.db.write(batch).err()
        };
        let (error, expected) = match excess {
            Excess::Key => (put(MAX_KEY + 1, 0), ErrorKind::TooLarge),
            Excess::Value => (put(0, MAX_VALUE + 1), ErrorKind::TooLarge),
            Excess::TableName => (self.db.table(&"n".repeat(MAX_TABLE_NAME + 1)).err(), ErrorKind::TooLarge),
            Excess::SecondOpening if Hooks::of(self.sim).trap().is_some() || self.oracle().is_dead() => {
                return Ok(());
            }
            Excess::SecondOpening => (self.sim.open(Options::new(), DATA_DIR).err(), ErrorKind::Locked),
        };
        let is_refused = error.as_ref().is_some_and(|error| error.kind() == expected)
            && (matches!(excess, Excess::SecondOpening) || !self.has_admitted_after(last));
        ensure!(is_refused, Guarantee::Limits, "overstepping with {excess:?} gave {error:?}");
        self.oracle().count("limits checked");
        Ok(())
    }

    pub async fn pause(&self, time: Duration) {
        Hooks::of(self.sim).allow_for(time);
        self.sim.sleep(time).await;
    }

    pub fn sleep(&self, time: Duration) {
        self.sim.block_on(self.pause(time));
    }

    pub fn rest(&self) -> Verdict {
        self.sleep(REST);
        self.oracle().rested();
        Ok(())
    }

    pub fn idle(&self) -> Verdict {
        // A full disk is tried again every minute, and so is a merge that could not read.
        if !self.oracle().is_untroubled() || !Hooks::of(self.sim).damaged_names().is_empty() {
            return self.rest();
        }
        // So is the clock, while any row has a deadline.
        if self.machine.history.is_some() || self.oracle().has_deadlines() {
            self.sleep(WINDING_DOWN);
            return self.rest();
        }
        let work = || (self.sim.requests(), Hooks::of(self.sim).counts().turns);
        self.sleep(WINDING_DOWN);
        // And for half an hour after it has stepped.
        if self.oracle().clock.has_stepped() {
            self.sleep(IDLE);
        }
        if !self.oracle().is_untroubled() {
            return self.rest();
        }
        let before = work();
        self.sleep(IDLE);
        let (requests, turns) = (work().0 - before.0, work().1 - before.1);
        ensure!(
            requests + turns == 0,
            Guarantee::Bounds,
            "an idle hour took {requests} requests, {turns} turns"
        );
        let open = Hooks::of(self.sim).counts().open_files;
        ensure!(open <= OPEN_RUNS + OPEN_FOR_EACH, Guarantee::Bounds, "{open} files are open while idle");
        self.oracle().count("idle hours checked");
        self.rest()
    }

    pub fn end(self, ending: Ending) -> Verdict {
        let most_allowed = OPEN_RUNS + OPEN_FOR_READS + OPEN_FOR_EACH * (1 + self.db.stats().shards);
        if matches!(ending, Ending::Close) {
            self.release()?;
            self.sim.block_on(self.close(Wait::Blocking))?;
        }
        // Even a process that is dying must show nothing that its death takes back.
        self.visible()?;
        let Self { sim, oracle, .. } = self;
        let was_untroubled = oracle.borrow().is_untroubled();
        // A checkpoint whose future was dropped has made changes that nobody counted.
        let is_counted = !self.is_checkpointing.iter().any(Cell::get);
        let allowed =
            self.changes_before.filter(|_| is_counted).map(|before| before + self.changes_elsewhere.get());
        let (submitted, proposals) = (self.submitted.take(), self.proposals.clone());
        drop(self);
        proposals.report_last(&mut oracle.borrow_mut());
        oracle.borrow_mut().clock.note_ending(was_untroubled);
        submitted.into_iter().try_for_each(|commit| sim.block_on(commit.settle(oracle)))?;

        let counts = Hooks::of(sim).counts();
        let (most, left) = (Hooks::of(sim).replace_most_open_files(0), counts.open_files);
        ensure!(most <= most_allowed, Guarantee::Bounds, "{most} files were open at once");
        ensure!(left == 0, Guarantee::Bounds, "{left} files are open after closing");
        let changes = allowed.map_or(0, |allowed| counts.changes.saturating_sub(allowed));
        ensure!(changes == 0, Guarantee::ReadOnly, "{changes} requests changed a file or a name");
        Ok(())
    }
}
