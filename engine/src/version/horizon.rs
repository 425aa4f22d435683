//! Which rows have expired.
//!
//! For most tables, those whose deadline has passed. A history's rows all have the deadline that its first
//! length gave them, so once the length is changed, its rows are judged by an earlier or a later time.

use crate::base::{KeyRange, TableId, Timestamp};
use std::{collections::BTreeMap, time::Duration};

/// How long a history whose length has been changed keeps its rows.
#[derive(Clone, Copy)]
pub(crate) struct HistoryLength {
    /// From a commit to its rows' deadline.
    pub row_lifetime: Duration,
    pub wanted: Duration,
    /// Rows with deadlines up to this had expired by the last change, and compactions may have dropped some.
    pub gone_through: Timestamp,
    /// When that change was made, if it was in this opening.
    pub changed_at: Timestamp,
}

impl HistoryLength {
    /// The latest deadline that has expired at `now`.
    pub fn cutoff(&self, now: Timestamp) -> Timestamp {
        now.plus(self.row_lifetime).minus(self.wanted).max(self.gone_through)
    }
}

/// For each key, the latest deadline that has expired for every reader.
#[derive(Clone, Default)]
pub(crate) struct Horizon {
    now: Timestamp,
    /// Ascending.
    histories: Vec<(KeyRange, Timestamp)>,
}

/// The least and the greatest that a [`Horizon`] is in a range.
pub(crate) struct HorizonBounds {
    pub earliest: Timestamp,
    pub latest: Timestamp,
}

impl Horizon {
    pub fn new(now: Timestamp, lengths: &BTreeMap<TableId, HistoryLength>) -> Self {
        // A reader from before a change may still go by the length before it.
        let cutoff = |length: &HistoryLength| {
            if now > length.changed_at { length.cutoff(now) } else { Timestamp::default() }
        };
        Self {
            now,
            histories: lengths.iter().map(|(table, length)| (table.range(), cutoff(length))).collect(),
        }
    }

    /// That of any table but a history.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn at(&self, key: &[u8]) -> Timestamp {
        let history = self.histories_from(key).first().filter(|(range, _)| range.contains(key));
        history.map_or(self.now, |&(_, cutoff)| cutoff)
    }

    pub fn bounds(&self, keys: &KeyRange) -> HorizonBounds {
        let histories = self.histories_from(&keys.start).iter().take_while(|(range, _)| range.overlaps(keys));
        let first = self.at(&keys.start);
        let is_one_history = histories.clone().any(|(range, _)| range.covers(keys));
        let cutoffs = histories.map(|&(_, cutoff)| cutoff).chain((!is_one_history).then_some(self.now));
        HorizonBounds {
            earliest: cutoffs.clone().fold(first, Timestamp::min),
            latest: cutoffs.fold(first, Timestamp::max),
        }
    }

    fn histories_from(&self, key: &[u8]) -> &[(KeyRange, Timestamp)] {
        &self.histories[self.histories.partition_point(|(range, _)| *range.end <= *key)..]
    }
}
