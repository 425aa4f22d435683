//! One opening of the database, and what its callers hold.

use super::{
    held::{Handle, Held, Moment},
    proposals::{Proposals, Submitted},
};
use crate::{
    oracle::{Oracle, Purpose},
    plan::{AUDITED, Machine, TABLES, Wait},
    violation::Verdict,
};
use futures_util::lock::Mutex;
use ringwood::{
    ChangeFeed, Db, Iter, Result,
    sim::{
        Simulation,
        hooks::{Hooks, LastCommit},
    },
};
use std::{
    cell::{Cell, RefCell, RefMut},
    collections::VecDeque,
    rc::Rc,
    time::Duration,
};

pub(crate) struct Session<'a> {
    pub sim: &'a Simulation,
    pub oracle: &'a RefCell<Oracle<'a>>,
    pub machine: Machine,
    pub db: Db,
    pub(super) feed: Mutex<Option<ChangeFeed>>,
    pub(super) proposals: Rc<Proposals>,
    pub(super) is_checkpointing: [Cell<bool>; 2],
    pub(super) handles: RefCell<[Option<Handle>; TABLES.len()]>,
    pub(super) snapshots: RefCell<VecDeque<Rc<Held>>>,
    /// With its table, and when it began.
    pub(super) iterator: Cell<Option<(Iter, usize, Moment)>>,
    pub(super) submitted: RefCell<VecDeque<Submitted>>,
    /// For a read-only opening, how many changes the disks had seen before it.
    pub(super) changes_before: Option<u64>,
    /// How many they have seen to checkpoints and to other databases.
    pub changes_elsewhere: Cell<u64>,
}

impl<'a> Session<'a> {
    pub fn new(
        sim: &'a Simulation,
        oracle: &'a RefCell<Oracle<'a>>,
        machine: Machine,
        db: Db,
        changes_before: Option<u64>,
    ) -> Self {
        Self {
            sim,
            oracle,
            machine,
            proposals: Rc::new(Proposals::new(sim, &db)),
            db,
            feed: Default::default(),
            is_checkpointing: Default::default(),
            handles: Default::default(),
            snapshots: Default::default(),
            iterator: Default::default(),
            submitted: Default::default(),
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

    pub fn drop_snapshots(&self) {
        self.snapshots.take();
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
        self.oracle().conditions.is_untroubled()
            && self.proposals.witness.job().is_none()
            && !self.is_checkpointing.iter().any(Cell::get)
    }

    pub fn begin_step(&self) -> Verdict {
        let visible = self.visible()?;
        let is_undisturbed = self.is_undisturbed();
        let oracle = &mut *self.oracle();
        oracle.begin_step();
        if is_undisturbed && visible == oracle.last() && self.has_history(oracle.past().length()) {
            oracle.note_history_length();
        }
        Ok(())
    }

    fn has_history(&self, length: Option<Duration>) -> bool {
        self.db.existing_table(TABLES[AUDITED]).ok().flatten().and_then(|table| table.options().history)
            == length
    }

    /// Says whether it succeeded.
    pub async fn maintain(&self, call: impl Future<Output = Result<()>>) -> Verdict<bool> {
        let attempt = self.oracle().begin(Purpose::Maintenance);
        call.await.map(|()| true).or_else(|error| self.oracle().failed(attempt, &error).map(|()| false))
    }

    /// Says whether it succeeded.
    pub fn maintain_blocking(&self, call: impl FnOnce(&Db) -> Result<()>) -> Verdict<bool> {
        self.sim.block_on(self.maintain(async { call(&self.db) }))
    }

    pub async fn close(&self, wait: Wait) -> Verdict {
        self.oracle().begin_closing();
        let call =
            async { if wait == Wait::Blocking { self.db.close() } else { self.db.close_async().await } };
        if self.maintain(call).await? && !self.is_read_only() {
            self.oracle().closed();
        }
        Ok(())
    }

    pub async fn pause(&self, time: Duration) {
        Hooks::of(self.sim).allow_for(time);
        self.sim.sleep(time).await;
    }

    pub fn sleep(&self, time: Duration) {
        self.sim.block_on(self.pause(time));
    }
}
