use crate::{
    base::{Key, KeyRange},
    format::row::{Kind, Row, rows_in},
    version::RangeSet,
};
use std::collections::BTreeMap;

/// What the map spends on an entry, with its nodes two thirds full.
const ROW_OVERHEAD: usize = 112;

/// Changes held in memory, as a layer would hold them: rows over range tombstones.
#[derive(Default)]
pub(super) struct Pile {
    rows: BTreeMap<Key, (Kind, Box<[u8]>)>,
    deleted: Vec<KeyRange>,
    /// No less than the memory that it takes.
    pub size: usize,
}

impl Pile {
    /// Applies a group from the log that has been checked.
    pub fn apply(&mut self, group: &[u8]) {
        rows_in(group).for_each(|row| self.push(row));
    }

    pub fn push(&mut self, Row { kind, key, value }: Row<'_>) {
        match kind {
            Kind::Commit => return,
            Kind::RangeDelete => {
                let range = KeyRange::new(key, value);
                self.rows.extract_if(&range.start..&range.end, |_, _| true).for_each(drop);
                self.deleted.push(range);
            }
            _ => drop(self.rows.insert(key.into(), (kind, value.into()))),
        }
        self.size += ROW_OVERHEAD + key.len() + value.len();
    }

    pub fn rows(&self, range: &KeyRange) -> impl Iterator<Item = Row<'_>> + use<'_> {
        let rows = self.rows.range::<Key, _>(&range.start..&range.end);
        rows.map(|(key, (kind, value))| Row { kind: *kind, key, value })
    }

    pub fn deleted(&self) -> RangeSet {
        self.deleted.iter().cloned().collect()
    }
}
