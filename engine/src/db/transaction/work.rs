//! What a transaction has written and read so far.

use crate::{
    base::{Direction, Key, KeyRange, Result, Timestamp, Value},
    commit::ReadSet,
    db::Batch,
    format::row::{Kind, Row},
    memtable::{RangeTombstone, RangeTombstones, WriteOrder},
};
use smallvec::SmallVec;
use std::{collections::BTreeMap, ops::Bound};

/// A key's value and deadline, if it has a live row.
pub(in crate::db) type Found = Option<(Value, Option<Timestamp>)>;

pub(super) fn value_of(found: Found) -> Option<Value> {
    found.map(|(value, _)| value)
}

/// How far one of the transaction's iterators has got.
pub(super) struct ScanProgress {
    pub whole: KeyRange,
    pub unread: KeyRange,
}

#[derive(Default)]
pub(super) struct Work {
    pub batch: Batch,
    /// All but its scans.
    pub reads: ReadSet,
    pub scans: Vec<ScanProgress>,
    /// The offsets in the batch of each stored key's rows, and of the range deletes. They are found only
    /// when a read follows a write.
    offsets: BTreeMap<Key, SmallVec<[usize; 1]>>,
    range_tombstones: RangeTombstones,
    indexed: usize,
}

/// The writes before some point, so that an iterator does not meet those that are made while it runs.
#[derive(Clone, Copy)]
pub(super) struct OwnWrites<'a> {
    work: &'a Work,
    rows: &'a [u8],
    time: Timestamp,
}

/// Orders operations as if each were a commit, which the writes before any later offset include.
fn order(offset: usize) -> WriteOrder {
    WriteOrder { seq: (offset as u64 + 1).into(), step: 0 }
}

impl Work {
    /// The point after all that has been written.
    pub fn end_of_writes(&mut self) -> Result<usize> {
        let rows = self.batch.rows()?;
        let mut rest = &rows[self.indexed..];
        while let Ok(row) = Row::take(&mut rest) {
            let offset = std::mem::replace(&mut self.indexed, rows.len() - rest.len());
            match row.kind {
                Kind::RangeDelete => self
                    .range_tombstones
                    .push(RangeTombstone { range: KeyRange::new(row.key, row.value), order: order(offset) }),
                _ => self.offsets.entry(row.key.into()).or_default().push(offset),
            }
        }
        Ok(self.indexed)
    }

    pub fn before(&self, offset: usize, time: Timestamp) -> Result<OwnWrites<'_>> {
        Ok(OwnWrites { work: self, rows: &self.batch.rows()?[..offset], time })
    }

    /// What all the writes so far leave of a stored key, if they touch it.
    pub fn own(&mut self, key: &[u8], time: Timestamp) -> Result<Option<Found>> {
        let offset = self.end_of_writes()?;
        Ok(self.before(offset, time)?.get(key))
    }

    pub fn into_parts(self) -> (Batch, ReadSet) {
        let passed = |ScanProgress { whole, unread }| {
            [
                KeyRange { start: whole.start, end: unread.start },
                KeyRange { start: unread.end, end: whole.end },
            ]
        };
        (self.batch, ReadSet { ranges: self.scans.into_iter().flat_map(passed).collect(), ..self.reads })
    }
}

impl OwnWrites<'_> {
    fn visible<'a>(&self, offsets: &'a [usize]) -> &'a [usize] {
        &offsets[..offsets.partition_point(|&offset| offset < self.rows.len())]
    }

    /// What the writes leave of a stored key, if they touch it.
    pub fn get(&self, key: &[u8]) -> Option<Found> {
        let written = self.work.offsets.get(key).and_then(|offsets| self.visible(offsets).last());
        let deleted = self.work.range_tombstones.covering(key, (self.rows.len() as u64).into());
        let Some(&offset) = written.filter(|&&offset| Some(order(offset)) > deleted) else {
            return deleted.map(|_| None);
        };
        let row = Row::at(self.rows, offset);
        Some((!row.is_dead(|| self.time)).then(|| (row.plain().value.into(), row.deadline())))
    }

    /// The first stored key in `range` that has been put or deleted.
    pub fn first(&self, range: &KeyRange, direction: Direction) -> Option<Key> {
        let inside = self
            .work
            .offsets
            .range::<[u8], _>((Bound::Included(&*range.start), Bound::Excluded(&*range.end)));
        let mut keys =
            inside.filter(|(_, offsets)| !self.visible(offsets).is_empty()).map(|(key, _)| key.clone());
        if direction == Direction::Forward { keys.next() } else { keys.next_back() }
    }
}
