//! What the tables hold after each commit.

use crate::sim::trial::plan::{Bounds, Bytes, Change, TABLES};
use std::{collections::BTreeMap, ops::Bound};

/// The list of tables is modelled as one more, with a row for each.
pub(in crate::sim) const CATALOG: usize = TABLES.len();

/// What a read says: that within some bounds, a table has these rows and no others.
#[derive(Debug)]
pub(in crate::sim) struct Claim {
    pub table: usize,
    pub bounds: Bounds,
    pub rows: Vec<(Bytes, Bytes)>,
}

/// Each commit that changed a key, oldest first, and the value that it left.
type Versions = Vec<(u64, Option<Bytes>)>;

#[derive(Default)]
pub(super) struct Model {
    tables: [BTreeMap<Bytes, Versions>; TABLES.len() + 1],
    pub last: u64,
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

impl Model {
    pub fn commit(&mut self, changes: &[Change]) -> u64 {
        self.last += 1;
        for change in changes {
            let rows = &mut self.tables[change.table()];
            match change {
                Change::Put(_, key, value) => {
                    rows.entry(key.clone()).or_default().push((self.last, Some(value.clone())))
                }
                Change::Delete(_, key) => rows.entry(key.clone()).or_default().push((self.last, None)),
                Change::DeleteRange(_, bounds) if is_empty(bounds) => {}
                Change::DeleteRange(_, bounds) => {
                    rows.range_mut(bounds.clone()).for_each(|(_, versions)| versions.push((self.last, None)))
                }
            }
        }
        self.last
    }

    /// Forgets the commits after `last`.
    pub fn cut(&mut self, last: u64) {
        if last < self.last {
            self.last = last;
            let keys = self.tables.iter_mut().flat_map(BTreeMap::values_mut);
            keys.for_each(|versions| versions.retain(|&(seq, _)| seq <= last));
        }
    }

    fn rows(&self, table: usize, bounds: &Bounds, seq: u64) -> impl Iterator<Item = (&Bytes, &Bytes)> {
        let keys = (!is_empty(bounds)).then(|| self.tables[table].range(bounds.clone()));
        keys.into_iter().flatten().filter_map(move |(key, versions)| {
            Some((key, versions.iter().rfind(|(written, _)| *written <= seq)?.1.as_ref()?))
        })
    }

    /// The first way in which a claim is untrue after commit `seq`.
    pub fn refute(&self, claim: &Claim, seq: u64) -> Option<String> {
        let mut expected = self.rows(claim.table, &claim.bounds, seq);
        let mut found = claim.rows.iter().map(|(key, value)| (key, value));
        loop {
            match (expected.next(), found.next()) {
                (None, None) => return None,
                (expected, found) if expected == found => {}
                (expected, found) => {
                    let table = TABLES.get(claim.table).unwrap_or(&"the list of tables");
                    return Some(format!("{table} gave {found:?} where commit {seq} has {expected:?}"));
                }
            }
        }
    }
}
