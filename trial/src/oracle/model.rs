//! What the tables hold after each commit.

use super::{CATALOG, Edit, Proposal, ProposalKind, Span, clock::Skew};
use crate::plan::{Bounds, Bytes, TABLES};
use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::{Bound, RangeInclusive},
    time::SystemTime,
};

/// What a read says: that within some bounds, a table has these rows and no others.
#[derive(Debug)]
pub(crate) struct Claim {
    pub table: usize,
    pub bounds: Bounds,
    pub rows: Vec<(Bytes, Bytes)>,
}

struct Row {
    value: Bytes,
    deadline: Option<Span>,
    /// When it was seen to have expired, which says more than a deadline that is uncertain.
    gone_by: Cell<Option<SystemTime>>,
}

/// Each commit that changed a key, oldest first, and the row that it left.
type Changes = Vec<(u64, Option<Row>)>;

/// The true time during a read. A row is absent if it has expired by the start, and present unless it
/// may have by the end.
pub(crate) type Times = RangeInclusive<SystemTime>;

pub(super) struct Commit {
    /// Only puts and deletes.
    pub edits: Vec<Edit>,
    pub is_ingestion: bool,
    /// Whether it has given a row a new deadline.
    pub sets_deadline: bool,
    pub time: Span,
}

#[derive(Default)]
pub(super) struct Model {
    tables: [BTreeMap<Bytes, Changes>; TABLES.len() + 1],
    commits: Vec<Commit>,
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

fn row_at(changes: &Changes, seq: u64) -> Option<&Row> {
    changes.iter().rfind(|(written, _)| *written <= seq)?.1.as_ref()
}

impl Row {
    fn has_expired(&self, time: SystemTime) -> bool {
        self.deadline.is_some_and(|deadline| deadline.latest <= time)
            || self.gone_by.get().is_some_and(|gone_by| gone_by < time)
    }

    fn may_have_expired(&self, time: SystemTime) -> bool {
        self.deadline.is_some_and(|deadline| deadline.earliest <= time)
    }
}

impl Model {
    pub fn last(&self) -> u64 {
        self.commits.len() as u64
    }

    pub fn commit(&self, seq: u64) -> Option<&Commit> {
        self.commits.get(seq.checked_sub(1)? as usize)
    }

    /// With their numbers.
    pub fn commits_to(&self, table: usize) -> impl DoubleEndedIterator<Item = (u64, &Commit)> {
        let numbered = self.commits.iter().enumerate().map(|(index, commit)| (index as u64 + 1, commit));
        numbered.filter(move |(_, commit)| commit.edits.iter().any(|edit| edit.table() == table))
    }

    /// The put that an update in place comes to.
    fn resolve(&self, edit: &Edit) -> Edit {
        match edit.clone() {
            Edit::Replace(table, key, value) => {
                let deadline = self.deadline(table, &key, self.last());
                Edit::Put(table, key, value, deadline)
            }
            Edit::Add(table, key, amount) => {
                let total = self.counter(table, &key, self.last()) + amount;
                Edit::Put(table, key, Bytes::of(total.to_le_bytes()), None)
            }
            edit => edit,
        }
    }

    pub fn add(&mut self, proposal: &Proposal, latest: SystemTime) -> u64 {
        let seq = self.last() + 1;
        let edits: Vec<Edit> = proposal.edits.iter().map(|edit| self.resolve(edit)).collect();
        for edit in &edits {
            let rows = &mut self.tables[edit.table()];
            let mut set = |key: &Bytes, row| rows.entry(key.clone()).or_default().push((seq, row));
            match edit {
                Edit::Put(_, key, value, deadline) => {
                    self.has_deadlines |= deadline.is_some();
                    set(
                        key,
                        Some(Row { value: value.clone(), deadline: *deadline, gone_by: Cell::new(None) }),
                    );
                }
                Edit::Replace(..) | Edit::Add(..) => unreachable!("it has been resolved"),
                Edit::Delete(_, key) => set(key, None),
                Edit::DeleteRange(_, bounds) if is_empty(bounds) => {}
                Edit::DeleteRange(_, bounds) => {
                    rows.range_mut(bounds.clone()).for_each(|(_, changes)| changes.push((seq, None)))
                }
            }
        }
        let sets_deadline = proposal.edits.iter().any(|edit| matches!(edit, Edit::Put(.., Some(_))));
        let time = Span::between(proposal.start, latest);
        self.commits.push(Commit {
            edits,
            is_ingestion: proposal.kind == ProposalKind::Ingestion,
            sets_deadline,
            time,
        });
        seq
    }

    /// Forgets the commits after `last`.
    pub fn cut(&mut self, last: u64) {
        if last < self.last() {
            self.commits.truncate(last as usize);
            let keys = self.tables.iter_mut().flat_map(BTreeMap::values_mut);
            keys.for_each(|changes| changes.retain(|&(seq, _)| seq <= last));
        }
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.tables.iter_mut().flat_map(BTreeMap::values_mut).flatten().filter_map(|(_, row)| row.as_mut())
    }

    /// Makes every time less certain.
    pub fn widen(&mut self, skew: Skew) {
        for commit in &mut self.commits {
            commit.time.widen(skew);
            for edit in &mut commit.edits {
                if let Edit::Put(.., Some(deadline)) = edit {
                    deadline.widen(skew);
                }
            }
        }
        self.rows_mut().filter_map(|row| row.deadline.as_mut()).for_each(|deadline| deadline.widen(skew));
    }

    pub fn forget_expiries(&mut self) {
        self.rows_mut().for_each(|row| row.gone_by.set(None));
    }

    /// A key's value after a commit, whether or not it has expired.
    pub fn value(&self, table: usize, key: &[u8], seq: u64) -> Option<&Bytes> {
        Some(&row_at(self.tables[table].get(key)?, seq)?.value)
    }

    pub fn counter(&self, table: usize, key: &[u8], seq: u64) -> i64 {
        self.value(table, key, seq).and_then(|value| (**value).try_into().ok()).map_or(0, i64::from_le_bytes)
    }

    /// The deadline of a key's row after a commit.
    pub fn deadline(&self, table: usize, key: &[u8], seq: u64) -> Option<Span> {
        row_at(self.tables[table].get(key)?, seq)?.deadline
    }

    /// Whether a commit after `seq` has dropped a table.
    pub fn has_drop_after(&self, seq: u64) -> bool {
        self.tables[CATALOG].values().flatten().any(|(written, row)| *written > seq && row.is_none())
    }

    /// The commit that created a table, if that exists after commit `seq`.
    pub fn birth(&self, table: usize, seq: u64) -> Option<u64> {
        let changes = self.tables[CATALOG].get(TABLES[table].as_bytes())?.iter().rev();
        let life = changes.skip_while(|(written, _)| *written > seq).take_while(|(_, row)| row.is_some());
        life.last().map(|(written, _)| *written)
    }

    fn rows(&self, claim: &Claim, seq: u64) -> impl Iterator<Item = (&Bytes, &Row)> {
        let keys = (!is_empty(&claim.bounds)).then(|| self.tables[claim.table].range(claim.bounds.clone()));
        keys.into_iter().flatten().filter_map(move |(key, changes)| Some((key, row_at(changes, seq)?)))
    }

    /// The first way in which a claim is untrue after commit `seq`.
    pub fn refute(&self, claim: &Claim, seq: u64, times: &Times) -> Option<String> {
        let mut found = claim.rows.iter().map(|(key, value)| (key, value)).peekable();
        let missed = self.rows(claim, seq).find(|(key, row)| {
            !row.has_expired(*times.start())
                && found.next_if_eq(&(key, &row.value)).is_none()
                && !row.may_have_expired(*times.end())
        });
        let missed = missed.map(|(key, row)| (key, &row.value));
        let (table, found) = (TABLES.get(claim.table).unwrap_or(&"the list of tables"), found.next());
        missed.or(found).map(|_| format!("{table} gave {found:?} where commit {seq} has {missed:?}"))
    }

    /// Notes the rows that a true claim has shown to have expired by `time`.
    pub fn note_expiries(&self, claim: &Claim, seq: u64, time: SystemTime) {
        for (key, row) in self.rows(claim, seq).filter(|(_, row)| !row.has_expired(time)) {
            if claim.rows.binary_search_by_key(&key, |(key, _)| key).is_err() {
                row.gone_by.set(Some(time));
            }
        }
    }
}
