//! Reads. Each is turned into claims about ranges of keys, which is all that the oracle knows of reading.

use super::{Session, session::Tables};
use crate::{
    Cursor, Iter, Result, Snapshot, Table, Value,
    base::successor,
    sim::trial::{
        Verdict,
        oracle::{CATALOG, Claim, Purpose},
        plan::{Bounds, Bytes, EVERYTHING, Move, Read, TABLES, Walk},
    },
};
use std::{
    ops::Bound::{Excluded, Included, Unbounded},
    rc::Rc,
};

const MOST_SNAPSHOTS: usize = 4;

/// A snapshot, and the tables of its time.
pub(super) struct Held {
    snapshot: Snapshot,
    tables: Tables,
    seq: u64,
}

/// What one call has shown of a table. Even a call that fails must be right until then.
struct Findings {
    table: usize,
    claims: Vec<Claim>,
}

fn copied((key, value): (impl AsRef<[u8]>, impl AsRef<[u8]>)) -> (Bytes, Bytes) {
    (Bytes::of(key), Bytes::of(value))
}

impl Findings {
    fn new(table: usize) -> Self {
        Self { table, claims: Vec::new() }
    }

    fn claim(&mut self, bounds: Bounds, rows: impl IntoIterator<Item = (Bytes, Bytes)>) {
        self.claims.push(Claim { table: self.table, bounds, rows: rows.into_iter().collect() });
    }

    fn value(&mut self, key: &Bytes, value: Option<Value>) {
        self.claim(
            (Included(key.clone()), Included(key.clone())),
            value.map(|it| (key.clone(), Bytes::of(it))),
        );
    }

    fn walk(&mut self, mut iter: Iter, (start, end): Bounds, walk: Walk) -> Result<()> {
        let (mut front, mut back, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        for turn in 0..walk.limit.unwrap_or(usize::MAX) {
            let is_from_back = walk.ends >> (turn % 8) & 1 == 1;
            let (row, side) =
                if is_from_back { (iter.next_back(), &mut back) } else { (iter.next(), &mut front) };
            match row {
                Some(Ok(row)) => side.push(copied(row)),
                Some(Err(error)) => {
                    outcome = Err(error);
                    break;
                }
                None => {
                    self.claim((start, end), front.into_iter().chain(back.into_iter().rev()));
                    return Ok(());
                }
            }
        }
        // Each end says what lies between its bound and its last row, and that the row is in bounds.
        let within = |key: &Bytes| std::ops::RangeBounds::contains(&(start.clone(), end.clone()), key);
        if let Some((key, _)) = front.last().cloned() {
            self.claim((start.clone(), if within(&key) { Included(key) } else { end.clone() }), front);
        }
        if let Some((key, _)) = back.last().cloned() {
            self.claim(
                (if within(&key) { Included(key) } else { start.clone() }, end.clone()),
                back.into_iter().rev(),
            );
        }
        outcome
    }

    fn steer(&mut self, mut cursor: Cursor, moves: &[Move]) -> Result<()> {
        // Where the next row is sought from, going forward and going backward. `None` is off that end.
        let (mut ahead, mut behind) = (Some(Unbounded), Some(Unbounded));
        for step in moves {
            let (row, from) = match step {
                Move::Seek(key) => (cursor.seek(key)?, Some(Included(key.clone()))),
                Move::Next => (cursor.next()?, ahead),
                Move::Prev => (cursor.prev()?, behind),
            };
            let (row, is_forward) = (row.map(copied), !matches!(step, Move::Prev));
            let to = row.as_ref().map_or(Unbounded, |(key, _)| Included(key.clone()));
            let nowhere = (Unbounded, Excluded(Bytes::default()));
            self.claim(
                from.map_or(nowhere, |from| if is_forward { (from, to) } else { (to, from) }),
                row.clone(),
            );
            (ahead, behind) = match row {
                Some((key, _)) => (Some(Excluded(key.clone())), Some(Excluded(key))),
                None if is_forward => (None, Some(Unbounded)),
                None => (Some(Unbounded), None),
            };
        }
        Ok(())
    }

    async fn gather(&mut self, table: &Table, snapshot: Option<&Snapshot>, read: &Read) -> Result<()> {
        /// Makes the same call on the table, or on the snapshot if there is one.
        macro_rules! call {
            ($method:ident($($argument:expr)?)) => {
                snapshot.map_or_else(|| table.$method($($argument)?), |it| it.$method(table, $($argument)?))
            };
        }
        match read {
            Read::Get(key) => self.value(key, call!(get(key))?),
            Read::GetAsync(key) => self.value(key, call!(get_async(key)).await?),
            Read::GetMany(keys) => {
                let values = call!(get_many(keys))?;
                assert_eq!(values.len(), keys.len(), "get_many answers for each key");
                keys.iter().zip(values).for_each(|(key, value)| self.value(key, value));
            }
            Read::Range(bounds, walk) => self.walk(call!(range(bounds.clone())), bounds.clone(), *walk)?,
            Read::Prefix(prefix, walk) => {
                let end = successor(prefix).map_or(Unbounded, |end| Excluded(Bytes::of(end)));
                self.walk(call!(prefix(prefix)), (Included(prefix.clone()), end), *walk)?;
            }
            Read::Cursor(moves) => self.steer(call!(cursor()), moves)?,
            Read::Parts(_) if snapshot.is_some() => self.walk(call!(iter()), EVERYTHING, Walk::FORWARD)?,
            Read::Parts(count) => {
                // All begin before any is read, and so at one commit.
                let parts: Vec<Iter> = table.split(*count)?.iter().map(|part| part.iter()).collect();
                let mut rows =
                    parts.into_iter().flatten().map(|row| row.map(copied)).collect::<Result<Vec<_>>>()?;
                rows.sort();
                self.claim(EVERYTHING, rows);
            }
        }
        Ok(())
    }
}

impl Session<'_> {
    /// Judges a read of one commit, or else of any that is visible while it runs.
    async fn check(
        &self,
        (table, seq): (usize, Option<u64>),
        read: impl AsyncFnOnce(&mut Findings) -> Result<()>,
    ) -> Verdict {
        let at = || seq.map_or_else(|| self.visible(), Ok);
        let (first, mut findings) = (at()?, Findings::new(table));
        let attempt = self.oracle().begin(Purpose::Read);
        let outcome = read(&mut findings).await;
        let last = at()?;
        self.oracle().read(&findings.claims, first..=last)?;
        outcome.or_else(|error| self.oracle().failed(attempt, &error))
    }

    pub async fn read(&self, table: usize, read: &Read) -> Verdict {
        let Some(handle) = self.table(table) else { return Ok(()) };
        self.check((table, None), async |findings| findings.gather(&handle, None, read).await).await
    }

    /// Checks the list of tables of a database that has just opened, and unless it stays cold, all rows.
    pub fn survey(&self, stays_cold: bool) -> Verdict {
        let mut findings = Findings::new(CATALOG);
        findings.claim(EVERYTHING, self.db.table_names().iter().map(|name| copied((name, ""))));
        let seq = self.visible()?;
        self.oracle().read(&findings.claims, seq..=seq)?;
        let all = Read::Range(EVERYTHING, Walk::FORWARD);
        (0..TABLES.len())
            .filter(|_| !stays_cold)
            .try_for_each(|table| self.sim.block_on(self.read(table, &all)))
    }

    pub fn take_snapshot(&self) -> Verdict {
        let snapshot = self.db.snapshot();
        let seq = self.oracle().visible(snapshot.seq())?;
        let snapshots = &mut *self.snapshots.borrow_mut();
        snapshots.push_front(Rc::new(Held { snapshot, tables: self.tables.borrow().clone(), seq }));
        snapshots.truncate(MOST_SNAPSHOTS);
        Ok(())
    }

    pub async fn read_snapshot(&self, snapshot: usize, table: usize, read: &Read) -> Verdict {
        let count = self.snapshots.borrow().len();
        let Some(held) = snapshot.checked_rem(count).map(|at| self.snapshots.borrow()[at].clone()) else {
            return Ok(());
        };
        let Some(handle) = &held.tables[table] else { return Ok(()) };
        let read = async |findings: &mut Findings| findings.gather(handle, Some(&held.snapshot), read).await;
        self.check((table, Some(held.seq)), read).await
    }

    pub fn swap_iterator(&self, table: usize) -> Verdict {
        self.release()?;
        let seq = self.visible()?;
        self.iterator.set(self.table(table).map(|handle| (handle.iter(), table, seq)));
        Ok(())
    }

    /// Reads the iterator that is held to its end.
    pub fn release(&self) -> Verdict {
        let Some((iter, table, seq)) = self.iterator.take() else { return Ok(()) };
        let read = async |findings: &mut Findings| findings.walk(iter, EVERYTHING, Walk::FORWARD);
        self.sim.block_on(self.check((table, Some(seq)), read))
    }
}
