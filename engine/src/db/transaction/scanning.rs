//! A transaction's iterators: they show its own writes, and note how far they have read.

use super::{
    shared::Shared,
    work::{ScanProgress, value_of},
};
use crate::{
    base::{Direction, Key, KeyRange, Result, Timestamp},
    db::{
        Iter, Table,
        keyspace::Bounds,
        patched::{Patch, Patches},
    },
    engine::Via,
};
use futures_util::future::{BoxFuture, ready};
use std::sync::Arc;

struct Scanning {
    transaction: Arc<Shared>,
    /// The table, if the scan is of its index.
    indexed: Option<Table>,
    /// It shows the writes before this offset in the batch.
    writes_end: usize,
    /// Its place among the transaction's scans.
    number: usize,
}

pub(super) fn rows(transaction: &Arc<Shared>, table: &Table, bounds: Bounds<'_>) -> Iter {
    let parts = || {
        let selection = table.keyspace().select(bounds)?;
        let walk = transaction.snapshot.reader(table)?.walk(Ok(selection.clone()))?;
        let mut work = transaction.work()?;
        let (writes_end, number) = (work.end_of_writes()?, work.scans.len());
        work.scans.push(ScanProgress { whole: selection.range.clone(), unread: selection.range });
        let indexed = selection.is_in_index.then(|| table.clone());
        Ok((walk, Scanning { transaction: transaction.clone(), indexed, writes_end, number }))
    };
    Iter::patched(parts())
}

impl Scanning {
    /// The stored key of the row that a position stands for.
    fn stored_key(&self, position: &[u8]) -> Result<Key> {
        let Some(keyspace) = self.indexed.as_ref().map(Table::keyspace) else { return Ok(position.into()) };
        keyspace.stored_key(&position[keyspace.lead_len(true)..])
    }

    fn first_patch(&self, range: &KeyRange, direction: Direction) -> Result<Option<Patch>> {
        let work = self.transaction.work()?;
        let own = work.before(self.writes_end, self.transaction.snapshot.read_point.time)?;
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
        Ok(work.before(self.writes_end, self.transaction.snapshot.read_point.time)?.get(position).is_none())
    }

    fn passed(&mut self, left: &KeyRange) -> Result<()> {
        self.transaction.work().map(|mut work| work.scans[self.number].unread.clone_from(left))
    }
}
