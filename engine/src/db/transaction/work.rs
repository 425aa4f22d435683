//! What a transaction has written and read so far.

use super::Found;
use crate::{
    base::{Direction, Key, KeyRange, Result, Timestamp},
    commit::ReadSet,
    db::Batch,
    format::row::{Kind, Row},
    memtable::{RangeTombstone, RangeTombstones, WriteOrder},
};
use smallvec::SmallVec;
use std::{collections::BTreeMap, ops::Bound};

#[derive(Default)]
pub(super) struct Work {
    pub batch: Batch,
    /// All but its scans.
    pub reads: ReadSet,
    /// For each iterator: its range, and the part that it has not reached.
    pub scans: Vec<(KeyRange, KeyRange)>,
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
    pub fn mark(&mut self) -> Result<usize> {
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

    pub fn before(&self, mark: usize, time: Timestamp) -> Result<OwnWrites<'_>> {
        Ok(OwnWrites { work: self, rows: &self.batch.rows()?[..mark], time })
    }

    /// What all the writes so far leave of a stored key, if they touch it.
    pub fn own(&mut self, key: &[u8], time: Timestamp) -> Result<Option<Found>> {
        let mark = self.mark()?;
        Ok(self.before(mark, time)?.get(key))
    }

    pub fn into_parts(self) -> (Batch, ReadSet) {
        let passed = |(whole, left): (KeyRange, KeyRange)| {
            [KeyRange { start: whole.start, end: left.start }, KeyRange { start: left.end, end: whole.end }]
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
        let erased = self.work.range_tombstones.covering(key, (self.rows.len() as u64).into());
        let Some(&offset) = written.filter(|&&offset| Some(order(offset)) > erased) else {
            return erased.map(|_| None);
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
