//! Reads of the present, and through snapshots and iterators that are held.

use super::{
    Session,
    findings::{Findings, Lens},
    held::{Held, Moment, Tables},
};
use crate::{
    oracle::{CATALOG, Purpose, Times, catalog_row},
    plan::{EVERYTHING, Read, TABLES, Walk},
    violation::Verdict,
};
use ringwood::{Result, sim::hooks::Hooks};
use std::{rc::Rc, time::Duration};

const MOST_SNAPSHOTS: usize = 4;

impl Session<'_> {
    /// Judges a read of one instant, or else of any that is visible while it runs.
    pub(super) async fn check(
        &self,
        table: usize,
        moment: Option<Moment>,
        read: impl AsyncFnOnce(&mut Findings) -> Result<()>,
    ) -> Verdict {
        let (seq, times) = moment.unzip();
        let (at, start) = (|| seq.map_or_else(|| self.visible(), Ok), self.oracle().now());
        let (first, mut findings) = (at()?, Findings::new(table));
        let attempt = self.oracle().begin(Purpose::Read);
        let outcome = read(&mut findings).await;
        let last = at()?;
        let times = times.unwrap_or_else(|| start..=self.oracle().now());
        self.oracle().read(&findings.claims, first..=last, &times)?;
        outcome.or_else(|error| self.oracle().failed(attempt, &error))
    }

    /// The commit and the time that a read would see now.
    pub fn moment(&self) -> Verdict<Moment> {
        let now = self.oracle().now();
        Ok((self.visible()?, now..=now))
    }

    pub async fn read(&self, table: usize, read: &Read) -> Verdict {
        let Some(handle) = self.table(table) else { return Ok(()) };
        self.check(table, None, async |findings| findings.gather(&handle, Lens::Present, read).await).await
    }

    /// Checks the list of tables of a database that has just opened, and unless it stays cold, all rows.
    pub fn survey(&self, stays_cold: bool) -> Verdict {
        let now = self.oracle().now();
        let tables = self.check_catalog(&(now..=now))?;
        for table in (0..TABLES.len()).filter(|_| !stays_cold) {
            let now = self.oracle().now();
            self.check_rows(&tables, table, &(now..=now))?;
        }
        Ok(())
    }

    /// Checks all of a checkpoint that has just opened, whose clock is now somewhere within `times`.
    pub fn survey_copy(&self, times: &Times) -> Verdict {
        let (tables, start) = (self.check_catalog(times)?, self.sim.elapsed());
        (0..TABLES.len()).try_for_each(|table| {
            let passed = self.sim.elapsed() - start;
            self.check_rows(&tables, table, &(*times.start() + passed..=*times.end() + passed))
        })
    }

    fn check_catalog(&self, times: &Times) -> Verdict<Tables> {
        let seq = self.oracle().place(self.db.snapshot().seq())?;
        let find = |name: &str| self.db.existing_table(name).ok().flatten();
        let row = |name: &String| catalog_row(name, find(name).and_then(|table| table.options().history));
        let mut findings = Findings::new(CATALOG);
        findings.claim(EVERYTHING, self.db.table_names().iter().map(row));
        self.oracle().read(&findings.claims, seq..=seq, times)?;
        Ok(TABLES.map(find))
    }

    fn check_rows(&self, tables: &Tables, table: usize, times: &Times) -> Verdict {
        let Some(handle) = &tables[table] else { return Ok(()) };
        let seq = self.oracle().place(self.db.snapshot().seq())?;
        Hooks::of(self.sim).allow_for(Duration::ZERO);
        // Each row is a call that has ended. All of a hashed table can take long on a spinning disk.
        let rows = || handle.iter().inspect(|_| Hooks::of(self.sim).allow_for(Duration::ZERO));
        let read = async |findings: &mut Findings| findings.walk(rows(), EVERYTHING, Walk::FORWARD);
        self.sim.block_on(self.check(table, Some((seq, times.clone())), read))
    }

    pub fn take_snapshot(&self) -> Verdict {
        let (snapshot, moment) = (self.db.snapshot(), self.moment()?);
        let tables = self.tables();
        let snapshots = &mut *self.snapshots.borrow_mut();
        snapshots.push_front(Rc::new(Held { snapshot, tables, moment }));
        snapshots.truncate(MOST_SNAPSHOTS);
        Ok(())
    }

    pub async fn read_snapshot(&self, snapshot: usize, table: usize, read: &Read) -> Verdict {
        let count = self.snapshots.borrow().len();
        let Some(held) = snapshot.checked_rem(count).map(|at| self.snapshots.borrow()[at].clone()) else {
            return Ok(());
        };
        let Some(handle) = &held.tables[table] else { return Ok(()) };
        let read = async |findings: &mut Findings| {
            findings.gather(handle, Lens::Snapshot(&held.snapshot), read).await
        };
        self.check(table, Some(held.moment.clone()), read).await
    }

    pub fn swap_iterator(&self, table: usize) -> Verdict {
        self.release()?;
        let moment = self.moment()?;
        self.iterator.set(self.table(table).map(|handle| (handle.iter(), table, moment)));
        Ok(())
    }

    /// Reads the iterator that is held to its end.
    pub fn release(&self) -> Verdict {
        let Some((iter, table, moment)) = self.iterator.take() else { return Ok(()) };
        let read = async |findings: &mut Findings| findings.walk(iter, EVERYTHING, Walk::FORWARD);
        self.sim.block_on(self.check(table, Some(moment), read))
    }
}
