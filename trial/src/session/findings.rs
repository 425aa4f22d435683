//! Turning what reads give into claims about ranges of keys, which is all that the oracle knows of reading.

use crate::{
    oracle::Claim,
    plan::{Bounds, Bytes, EVERYTHING, Move, Read, Wait, Walk},
};
use futures_util::FutureExt;
use ringwood::{Cursor, Iter, PastTable, Result, Snapshot, Table, Transaction, Value};
use std::ops::Bound::{Excluded, Included, Unbounded};

/// What a table is read through.
#[derive(Clone, Copy)]
pub(super) enum Lens<'a> {
    Present,
    Snapshot(&'a Snapshot),
    Transaction(&'a Transaction),
    Past(&'a PastTable),
}

/// What one call has shown of a table. Even a call that fails must be right until then.
pub(super) struct Findings {
    table: usize,
    pub claims: Vec<Claim>,
}

fn copied((key, value): (impl AsRef<[u8]>, impl AsRef<[u8]>)) -> (Bytes, Bytes) {
    (Bytes::of(key), Bytes::of(value))
}

impl Findings {
    pub fn new(table: usize) -> Self {
        Self { table, claims: Vec::new() }
    }

    pub fn claim(&mut self, bounds: Bounds, rows: impl IntoIterator<Item = (Bytes, Bytes)>) {
        self.claims.push(Claim { table: self.table, bounds, rows: rows.into_iter().collect() });
    }

    pub fn value(&mut self, key: &Bytes, value: Option<Value>) {
        self.claim(
            (Included(key.clone()), Included(key.clone())),
            value.map(|it| (key.clone(), Bytes::of(it))),
        );
    }

    pub fn walk(
        &mut self,
        mut iter: impl DoubleEndedIterator<Item = Result<(Value, Value)>>,
        bounds: Bounds,
        walk: Walk,
    ) -> Result<()> {
        let next = async |is_from_back| if is_from_back { iter.next_back() } else { iter.next() };
        self.take_rows(next, bounds, walk).now_or_never().expect("an iterator blocks, so nothing is awaited")
    }

    async fn stream(&mut self, iter: Iter, bounds: Bounds, walk: Walk) -> Result<()> {
        let (mut rows, ends) =
            if walk.ends & 1 == 1 { (iter.stream_back(), u8::MAX) } else { (iter.stream(), 0) };
        self.take_rows(async |_| rows.next().await, bounds, Walk { ends, ..walk }).await
    }

    /// Tells `next` whether to take a row from the back.
    async fn take_rows(
        &mut self,
        mut next: impl AsyncFnMut(bool) -> Option<Result<(Value, Value)>>,
        (start, end): Bounds,
        walk: Walk,
    ) -> Result<()> {
        let (mut front, mut back, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        for taken in 0..walk.limit.unwrap_or(usize::MAX) {
            let is_from_back = walk.ends >> (taken % 8) & 1 == 1;
            let side = if is_from_back { &mut back } else { &mut front };
            match next(is_from_back).await {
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

    /// A read that the lens does not offer becomes the nearest that it does.
    pub async fn gather(&mut self, table: &Table, lens: Lens<'_>, read: &Read) -> Result<()> {
        /// Makes the same call through any lens.
        macro_rules! call {
            ($method:ident($($argument:expr)?)) => {
                match lens {
                    Lens::Present => table.$method($($argument)?),
                    Lens::Snapshot(snapshot) => snapshot.$method(table, $($argument)?),
                    Lens::Transaction(transaction) => transaction.$method(table, $($argument)?),
                    Lens::Past(past) => past.$method($($argument)?),
                }
            };
        }
        match read {
            Read::Get(key) => self.value(key, call!(get(key))?),
            Read::GetAsync(key) => {
                let value = match lens {
                    Lens::Present => table.get_async(key).await,
                    Lens::Snapshot(snapshot) => snapshot.get_async(table, key).await,
                    Lens::Transaction(transaction) => transaction.get_async(table, key).await,
                    Lens::Past(past) => past.get_async(key).await,
                };
                self.value(key, value?);
            }
            Read::GetMany(wait, keys) => {
                let values = match lens {
                    Lens::Present if *wait == Wait::Async => table.get_many_async(keys.clone()).await,
                    Lens::Present => table.get_many(keys),
                    Lens::Snapshot(snapshot) => snapshot.get_many(table, keys),
                    Lens::Transaction(transaction) => transaction.get_many(table, keys),
                    Lens::Past(past) => keys.iter().map(|key| past.get(key)).collect(),
                }?;
                assert_eq!(values.len(), keys.len(), "get_many answers for each key");
                keys.iter().zip(values).for_each(|(key, value)| self.value(key, value));
            }
            Read::Range(bounds, walk) => self.walk(call!(range(bounds.clone())), bounds.clone(), *walk)?,
            Read::Stream(bounds, walk) => {
                self.stream(call!(range(bounds.clone())), bounds.clone(), *walk).await?
            }
            Read::Prefix(prefix, walk) => {
                let end = prefix.end_of_prefix().map_or(Unbounded, Excluded);
                self.walk(call!(prefix(prefix)), (Included(prefix.clone()), end), *walk)?;
            }
            Read::Cursor(moves) => match lens {
                Lens::Present => self.steer(table.cursor(), moves)?,
                Lens::Snapshot(snapshot) => self.steer(snapshot.cursor(table), moves)?,
                _ => {
                    self.walk(call!(iter()), EVERYTHING, Walk { ends: u8::MAX, limit: Some(moves.len()) })?
                }
            },
            Read::Parts(_) if !matches!(lens, Lens::Present) => {
                self.walk(call!(iter()), EVERYTHING, Walk::FORWARD)?
            }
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
