//! Reads of the present, and through snapshots and iterators that are held.

use super::{
    Session,
    findings::{Findings, Lens, copied},
    session::Tables,
};
use crate::{
    Result, Snapshot,
    sim::trial::{
        Verdict,
        oracle::{CATALOG, Purpose, Times},
        plan::{EVERYTHING, Read, TABLES, Walk},
    },
};
use std::rc::Rc;

const MOST_SNAPSHOTS: usize = 4;

/// The commit that a read is of, and its time.
pub(super) type Instant = (u64, Times);

/// A snapshot, and the tables of its time.
pub(super) struct Held {
    snapshot: Snapshot,
    tables: Tables,
    instant: Instant,
}

impl Session<'_> {
    /// Judges a read of one instant, or else of any that is visible while it runs.
    pub async fn check(
        &self,
        (table, instant): (usize, Option<Instant>),
        read: impl AsyncFnOnce(&mut Findings) -> Result<()>,
    ) -> Verdict {
        let (seq, times) = instant.unzip();
        let (at, start) = (|| seq.map_or_else(|| self.visible(), Ok), self.sim.wall_clock());
        let (first, mut findings) = (at()?, Findings::new(table));
        let attempt = self.oracle().begin(Purpose::Read);
        let outcome = read(&mut findings).await;
        let last = at()?;
        let times = times.unwrap_or_else(|| self.oracle().times_since(start));
        self.oracle().read(&findings.claims, first..=last, &times)?;
        outcome.or_else(|error| self.oracle().failed(attempt, &error))
    }

    /// The commit and the time that a read would see now.
    pub fn instant(&self) -> Verdict<Instant> {
        Ok((self.visible()?, self.oracle().times_since(self.sim.wall_clock())))
    }

    pub async fn read(&self, table: usize, read: &Read) -> Verdict {
        let Some(handle) = self.table(table) else { return Ok(()) };
        self.check((table, None), async |findings| findings.gather(&handle, Lens::Present, read).await).await
    }

    /// Checks the list of tables of a database that has just opened, and unless it stays cold, all rows.
    pub fn survey(&self, stays_cold: bool) -> Verdict {
        let (seq, start) = (self.db.snapshot().seq().into(), self.sim.wall_clock());
        let mut findings = Findings::new(CATALOG);
        findings.claim(EVERYTHING, self.db.table_names().iter().map(|name| copied((name, ""))));
        let times = self.oracle().times_since(start);
        self.oracle().read(&findings.claims, seq..=seq, &times)?;
        for table in (0..TABLES.len()).filter(|_| !stays_cold) {
            let Some(handle) = self.table(table) else { continue };
            let read =
                async |findings: &mut Findings| findings.walk(handle.iter(), EVERYTHING, Walk::FORWARD);
            let times = self.oracle().times_since(self.sim.wall_clock());
            self.sim.block_on(self.check((table, Some((seq, times))), read))?;
        }
        Ok(())
    }

    pub fn take_snapshot(&self) -> Verdict {
        let (snapshot, instant) = (self.db.snapshot(), self.instant()?);
        let snapshots = &mut *self.snapshots.borrow_mut();
        snapshots.push_front(Rc::new(Held { snapshot, tables: self.tables.borrow().clone(), instant }));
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
        self.check((table, Some(held.instant.clone())), read).await
    }

    pub fn swap_iterator(&self, table: usize) -> Verdict {
        self.release()?;
        let instant = self.instant()?;
        self.iterator.set(self.table(table).map(|handle| (handle.iter(), table, instant)));
        Ok(())
    }

    /// Reads the iterator that is held to its end.
    pub fn release(&self) -> Verdict {
        let Some((iter, table, instant)) = self.iterator.take() else { return Ok(()) };
        let read = async |findings: &mut Findings| findings.walk(iter, EVERYTHING, Walk::FORWARD);
        self.sim.block_on(self.check((table, Some(instant)), read))
    }
}
