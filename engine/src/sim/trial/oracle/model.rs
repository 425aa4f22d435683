//! What the tables hold after each commit.

use crate::sim::trial::plan::{Bounds, Bytes, Change, TABLES};
use std::{
    collections::BTreeMap,
    ops::{Bound, RangeInclusive},
    time::SystemTime,
};

/// The list of tables is modelled as one more, with a row for each.
pub(in crate::sim) const CATALOG: usize = TABLES.len();

/// What a read says: that within some bounds, a table has these rows and no others.
#[derive(Debug)]
pub(in crate::sim) struct Claim {
    pub table: usize,
    pub bounds: Bounds,
    pub rows: Vec<(Bytes, Bytes)>,
}

struct Row {
    value: Bytes,
    deadline: Option<SystemTime>,
}

/// Each commit that changed a key, oldest first, and the row that it left.
type Versions = Vec<(u64, Option<Row>)>;

/// The wall clock during a read. A row is absent if its deadline is up to the start, and present if it
/// is past the end: the latest that the clock has ever shown, since a merge may have dropped it then.
pub(in crate::sim) type Times = RangeInclusive<SystemTime>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::sim) enum Commit {
    Batch(Vec<Change>),
    Ingestion(Vec<Change>),
}

#[derive(Default)]
pub(super) struct Model {
    tables: [BTreeMap<Bytes, Versions>; TABLES.len() + 1],
    pub commits: Vec<Commit>,
    /// When the call that made each commit began.
    starts: Vec<SystemTime>,
    pub has_deadlines: bool,
}

fn is_empty(bounds: &Bounds) -> bool {
    match bounds {
        (Bound::Included(start), Bound::Included(end)) => start > end,
        (Bound::Included(start) | Bound::Excluded(start), Bound::Included(end) | Bound::Excluded(end)) => {
            start >= end
        }
        _ => false,
    }
}

fn row_at(versions: &Versions, seq: u64) -> Option<&Row> {
    versions.iter().rfind(|(written, _)| *written <= seq)?.1.as_ref()
}

impl Model {
    pub fn last(&self) -> u64 {
        self.commits.len() as u64
    }

    pub fn commit(&mut self, commit: Commit, start: SystemTime) -> u64 {
        let (seq, Commit::Batch(changes) | Commit::Ingestion(changes)) = (self.last() + 1, &commit);
        for change in changes {
            let rows = &mut self.tables[change.table()];
            let mut set = |key: &Bytes, row| rows.entry(key.clone()).or_default().push((seq, row));
            match change {
                Change::Put(_, key, value) => set(key, Some(Row { value: value.clone(), deadline: None })),
                Change::PutUntil(_, key, value, deadline) => {
                    self.has_deadlines = true;
                    set(key, Some(Row { value: value.clone(), deadline: Some(*deadline) }));
                }
                Change::PutFor(..) => unreachable!("the driver works the deadline out"),
                Change::Delete(_, key) => set(key, None),
                Change::DeleteRange(_, bounds) if is_empty(bounds) => {}
                Change::DeleteRange(_, bounds) => {
                    rows.range_mut(bounds.clone()).for_each(|(_, versions)| versions.push((seq, None)))
                }
            }
        }
        self.commits.push(commit);
        self.starts.push(start);
        seq
    }

    /// Forgets the commits after `last`.
    pub fn cut(&mut self, last: u64) {
        if last < self.last() {
            self.commits.truncate(last as usize);
            self.starts.truncate(last as usize);
            let keys = self.tables.iter_mut().flat_map(BTreeMap::values_mut);
            keys.for_each(|versions| versions.retain(|&(seq, _)| seq <= last));
        }
    }

    /// A key's value after a commit, whether or not it has expired.
    pub fn value(&self, table: usize, key: &[u8], seq: u64) -> Option<&Bytes> {
        Some(&row_at(self.tables[table].get(key)?, seq)?.value)
    }

    /// The deadline of a key's row after a commit.
    pub fn deadline(&self, table: usize, key: &[u8], seq: u64) -> Option<SystemTime> {
        row_at(self.tables[table].get(key)?, seq)?.deadline
    }

    /// The last commit to a table that can have been made by `time`, or zero.
    pub fn last_change_by(&self, table: usize, time: SystemTime) -> u64 {
        let is_it = |(Commit::Batch(changes) | Commit::Ingestion(changes), start): (&Commit, &SystemTime)| {
            *start <= time && changes.iter().any(|change| change.table() == table)
        };
        self.commits.iter().zip(&self.starts).rposition(is_it).map_or(0, |index| index as u64 + 1)
    }

    /// The commit that created or dropped a table last.
    pub fn birth(&self, table: usize) -> u64 {
        let versions = self.tables[CATALOG].get(TABLES[table].as_bytes());
        versions.and_then(|versions| versions.last()).map_or(0, |(seq, _)| *seq)
    }

    /// The first way in which a claim is untrue after commit `seq`.
    pub fn refute(&self, claim: &Claim, seq: u64, times: &Times) -> Option<String> {
        let keys = (!is_empty(&claim.bounds)).then(|| self.tables[claim.table].range(claim.bounds.clone()));
        let rows =
            keys.into_iter().flatten().filter_map(|(key, versions)| Some((key, row_at(versions, seq)?)));
        let mut found = claim.rows.iter().map(|(key, value)| (key, value)).peekable();
        let mut missed = None;
        for (key, row) in rows {
            let is_over = |time| row.deadline.is_some_and(|deadline| deadline <= time);
            if !is_over(*times.start())
                && found.next_if_eq(&(key, &row.value)).is_none()
                && !is_over(*times.end())
            {
                missed = Some((key, &row.value));
                break;
            }
        }
        let (table, found) = (TABLES.get(claim.table).unwrap_or(&"the list of tables"), found.next());
        missed.or(found).map(|_| format!("{table} gave {found:?} where commit {seq} has {missed:?}"))
    }
}
