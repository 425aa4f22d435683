//! A transaction's iterators: they show its own writes, and note how far they have read.

use super::{Transaction, value_of};
use crate::{
    base::{Direction, Key, KeyRange, Result, Timestamp},
    db::{
        Iter, Table,
        keyspace::Bounds,
        patched::{Patch, Patches},
    },
    shard::Via,
};

use futures_util::future::{BoxFuture, ready};

struct Scanning {
    transaction: Transaction,
    /// The table, if the scan is of its index.
    indexed: Option<Table>,
    mark: usize,
    /// Its place among the transaction's scans.
    number: usize,
}

impl Transaction {
    pub(super) fn rows(&self, table: &Table, bounds: Bounds<'_>) -> Iter {
        let parts = || {
            let selection = table.keyspace().select(bounds)?;
            let walk = self.snapshot().reader(table)?.walk(Ok(selection.clone()))?;
            let mut work = self.work()?;
            let (mark, number) = (work.mark()?, work.scans.len());
            work.scans.push((selection.range.clone(), selection.range));
            let indexed = selection.is_in_index.then(|| table.clone());
            Ok((walk, Scanning { transaction: self.share(), indexed, mark, number }))
        };
        Iter::patched(parts())
    }
}

impl Scanning {
    /// The stored key of the row that a position stands for.
    fn stored_key(&self, position: &[u8]) -> Result<Key> {
        let Some(keyspace) = self.indexed.as_ref().map(Table::keyspace) else { return Ok(position.into()) };
        keyspace.stored_key(&position[keyspace.lead_len(true)..])
    }

    fn first_patch(&self, range: &KeyRange, direction: Direction) -> Result<Option<Patch>> {
        let work = self.transaction.work()?;
        let own = work.before(self.mark, self.transaction.snapshot().read_point.time)?;
        let Some(position) = own.first(range, direction) else { return Ok(None) };
        let value = own.get(&self.stored_key(&position)?).map(value_of);
        Ok(Some((position, value)))
    }
}

impl Patches for Scanning {
    fn first<'a>(
        &'a mut self,
        range: &'a KeyRange,
        direction: Direction,
        _: Via,
    ) -> BoxFuture<'a, Result<Option<Patch>>> {
        Box::pin(ready(self.first_patch(range, direction)))
    }

    fn shows(&mut self, position: &[u8], deadline: Option<Timestamp>) -> Result<bool> {
        let mut work = self.transaction.work()?;
        work.reads.note_deadline(deadline);
        if self.indexed.is_some() {
            // The index's own row is the same whatever the value.
            work.reads.keys.push(self.stored_key(position)?);
        }
        Ok(work.before(self.mark, self.transaction.snapshot().read_point.time)?.get(position).is_none())
    }

    fn passed(&mut self, left: &KeyRange) -> Result<()> {
        self.transaction.work().map(|mut work| work.scans[self.number].1.clone_from(left))
    }
}
