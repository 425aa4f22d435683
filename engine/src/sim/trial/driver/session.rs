//! One opening of the database, and what its callers hold.

use super::{
    DATA_DIR,
    reads::{Held, Instant},
    writes::Submitted,
};
use crate::{
    Batch, ChangeFeed, Db, ErrorKind, Iter, Options, Result, Table,
    limits::{MAX_KEY, MAX_TABLE_NAME, MAX_VALUE},
    sim::{
        Simulation,
        process::MACHINE,
        trial::{
            Verdict,
            oracle::{Oracle, Purpose},
            plan::{Call, Ending, Excess, Machine, TABLES},
            violation::{Guarantee, ensure},
        },
    },
};
use futures_util::future::try_join_all;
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
const OPEN_RUNS: usize = MACHINE.open_files as usize / 16;
const OPEN_FOR_READS: usize = 2 * OPEN_RUNS;
const OPEN_FOR_EACH: usize = 10;

pub(super) type Tables = [Option<Table>; TABLES.len()];

pub(super) struct Session<'a> {
    pub sim: &'a Simulation,
    pub oracle: &'a RefCell<Oracle<'a>>,
    pub machine: Machine,
    pub db: Db,
    pub feed: Cell<Option<ChangeFeed>>,
    pub is_checkpointing: [Cell<bool>; 2],
    pub tables: RefCell<Tables>,
    pub snapshots: RefCell<VecDeque<Rc<Held>>>,
    /// With its table, and when it began.
    pub iterator: Cell<Option<(Iter, usize, Instant)>>,
    pub submitted: RefCell<VecDeque<Submitted>>,
    /// For a read-only opening, how many changes the disks had seen before it.
    changes_before: Option<u64>,
    /// How many they have seen during checkpoints.
    pub changes_to_backups: Cell<u64>,
}

impl<'a> Session<'a> {
    pub fn new(
        (sim, oracle): (&'a Simulation, &'a RefCell<Oracle<'a>>),
        machine: Machine,
        db: Db,
        changes_before: Option<u64>,
    ) -> Self {
        let tables = RefCell::new(TABLES.map(|name| db.existing_table(name).ok().flatten()));
        let (feed, is_checkpointing, snapshots, iterator, submitted) = Default::default();
        Self {
            sim,
            oracle,
            machine,
            db,
            feed,
            is_checkpointing,
            tables,
            snapshots,
            iterator,
            submitted,
            changes_before,
            changes_to_backups: Cell::new(0),
        }
    }

    pub fn oracle(&self) -> RefMut<'_, Oracle<'a>> {
        self.oracle.borrow_mut()
    }

    pub fn table(&self, table: usize) -> Option<Table> {
        self.tables.borrow()[table].clone()
    }

    pub fn is_read_only(&self) -> bool {
        self.changes_before.is_some()
    }

    pub fn visible(&self) -> Verdict<u64> {
        self.oracle().synced(self.db.durable_seq().into())?;
        self.oracle().visible(self.db.snapshot().seq())
    }

    pub fn run(&self, callers: &[Vec<Call>]) -> Verdict {
        let caller = async |calls: &Vec<Call>| {
            for call in calls {
                if self.oracle().is_dead() {
                    break;
                }
                self.call(call).await?;
            }
            Ok(())
        };
        self.sim.block_on(try_join_all(callers.iter().map(caller))).map(drop)
    }

    async fn call(&self, call: &Call) -> Verdict {
        match call {
            Call::Write(style, changes) => self.write(*style, changes).await?,
            Call::Settle => self.settle().await?,
            Call::Read(table, read) => self.read(*table, read).await?,
            Call::TakeSnapshot => self.take_snapshot()?,
            Call::ReadSnapshot(snapshot, table, read) => self.read_snapshot(*snapshot, *table, read).await?,
            Call::SwapIterator(table) => self.swap_iterator(*table)?,
            Call::Pause(time) => self.sim.sleep(*time).await,
            Call::Crash(fault) => self.sim.inject(*fault),
            Call::Transact(transaction) => Box::pin(self.transact(transaction)).await?,
            Call::Swap(wait, table, key, expected, new) => {
                self.swap(*wait, *table, key, expected, new.as_ref()).await?
            }
            Call::Add(wait, table, key, amount) => self.add(*wait, *table, key, *amount).await?,
            Call::Sync(wait) => self.sync(Some(*wait)).await?,
            Call::AwaitDurable => self.sync(None).await?,
            Call::Follow(wait, most) => self.follow(*wait, *most).await?,
            Call::ReadPast(back, read) => self.read_past(*back, read).await?,
            Call::Revisions(key) => self.revisions(key)?,
            Call::Checkpoint(wait, backup) => self.checkpoint(*wait, *backup).await?,
            Call::Ingest(rows) => self.ingest(rows)?,
        }
        Ok(())
    }

    /// Says whether it succeeded.
    pub fn upkeep(&self, call: impl FnOnce(&Db) -> Result<()>) -> Verdict<bool> {
        let attempt = self.oracle().begin(Purpose::Upkeep);
        call(&self.db).map(|()| true).or_else(|error| self.oracle().failed(attempt, &error).map(|()| false))
    }

    pub fn overstep(&self, excess: Excess) -> Verdict {
        let Some(table) = self.table(0) else { return Ok(()) };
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
            Excess::SecondOpening if self.sim.world.state().trap.is_some() || self.oracle().is_dead() => {
                return Ok(());
            }
            Excess::SecondOpening => (self.sim.open(Options::new(), DATA_DIR).err(), ErrorKind::Locked),
        };
        let is_refused = error.as_ref().is_some_and(|error| error.kind() == expected) && !self.has_admitted();
        ensure!(is_refused, Guarantee::Limits, "overstepping with {excess:?} gave {error:?}");
        self.oracle().count("limits checked");
        Ok(())
    }

    fn sleep(&self, time: Duration) {
        self.sim.block_on(self.sim.sleep(time));
    }

    pub fn rest(&self) -> Verdict {
        self.sleep(REST);
        self.oracle().rested();
        Ok(())
    }

    pub fn idle(&self) -> Verdict {
        // A full disk is tried again every minute, and so is a merge that could not read.
        if !self.oracle().is_untroubled() || !self.sim.world.state().storage.damaged.is_empty() {
            return self.rest();
        }
        // So is the clock, while any row has a deadline.
        if self.machine.history.is_some() || self.oracle().has_deadlines() {
            self.sleep(WINDING_DOWN);
            return self.rest();
        }
        let work = || {
            let state = self.sim.world.state();
            (state.record.requests, state.record.turns)
        };
        self.sleep(WINDING_DOWN);
        let before = work();
        self.sleep(IDLE);
        let (requests, turns) = (work().0 - before.0, work().1 - before.1);
        ensure!(
            requests + turns == 0,
            Guarantee::Bounds,
            "an idle hour took {requests} requests, {turns} turns"
        );
        let open = self.sim.world.state().storage.open_files();
        ensure!(open <= OPEN_RUNS + OPEN_FOR_EACH, Guarantee::Bounds, "{open} files are open while idle");
        self.oracle().count("idle hours checked");
        self.rest()
    }

    pub fn end(self, ending: Ending) -> Verdict {
        let most_allowed = OPEN_RUNS + OPEN_FOR_READS + OPEN_FOR_EACH * (1 + self.db.stats().shards);
        if matches!(ending, Ending::Close) {
            self.release()?;
            if self.upkeep(Db::close)? && !self.is_read_only() {
                self.oracle().closed();
            }
        }
        // Even a process that is dying must show nothing that its death takes back.
        self.visible()?;
        let Self { sim, oracle, .. } = self;
        let allowed = self.changes_before.map(|before| before + self.changes_to_backups.get());
        let submitted = self.submitted.take();
        drop(self);
        submitted.into_iter().try_for_each(|commit| sim.block_on(commit.settle(oracle)))?;

        let storage = &sim.world.state().storage;
        let (most, left) = (storage.most_open_files, storage.open_files());
        ensure!(most <= most_allowed, Guarantee::Bounds, "{most} files were open at once");
        ensure!(left == 0, Guarantee::Bounds, "{left} files are open after closing");
        let changes = allowed.map_or(0, |allowed| storage.changes.saturating_sub(allowed));
        ensure!(changes == 0, Guarantee::ReadOnly, "{changes} requests changed a file or a name");
        Ok(())
    }
}
