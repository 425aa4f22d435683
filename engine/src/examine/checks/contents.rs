//! The current rows against the catalog, and each ordered index against its table.

use crate::{
    base::{KeyRange, Result, TableId},
    examine::{
        Verification,
        inventory::Inventory,
        stack::{Stack, Values},
        survey::Survey,
        tables::Tables,
    },
    format::row::Row,
};
use std::collections::{BTreeMap, BTreeSet};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Stands for a set of keys with their deadlines, in whatever order they come.
#[derive(Clone, Copy)]
struct Fingerprint {
    /// How many bytes of each stored key come before the caller's.
    lead_len: usize,
    rows: u64,
    sum: u128,
}

impl Fingerprint {
    fn new(lead_len: usize) -> Self {
        Self { lead_len, rows: 0, sum: 0 }
    }

    fn add(&mut self, row: Row<'_>) {
        let seed = row.deadline().map_or(0, |deadline| u64::from_be_bytes(deadline.to_bytes()));
        self.rows += 1;
        self.sum =
            self.sum.wrapping_add(xxh3_128_with_seed(row.key.get(self.lead_len..).unwrap_or_default(), seed));
    }
}

pub(super) fn check(
    survey: &Survey,
    inventory: &Inventory,
    stack: &Stack<'_>,
    report: &mut Verification,
) -> Result<()> {
    let tables = Tables::read(survey, &inventory.dir, stack)?;
    let complain = |problem: String| survey.report(&inventory.dir, None, problem);
    report.tables = tables.entries.len() as u64;
    let is_listed = tables.losses.is_empty();
    if is_listed && tables.roles.keys().any(|&id| id >= tables.next_id.unwrap_or(TableId(1))) {
        complain("the catalog would give out a table number that is in use".into());
    }

    let indexed = || tables.entries.iter().filter_map(|(&id, entry)| Some((id, entry.index?, entry)));
    let mut prints = BTreeMap::new();
    for (id, index, entry) in indexed() {
        prints.insert(id, Fingerprint::new(entry.lead_len));
        prints.insert(index, Fingerprint::new(index.prefix().len()));
    }
    let ranges = prints.keys().map(|id| id.range()).chain(unlisted(&tables).filter(|_| is_listed)).collect();
    // A compaction may have dropped an expired row from one side only.
    let expired =
        inventory.manifest.as_ref().map(|manifest| manifest.head.expired_through).unwrap_or_default();
    let mut strays = BTreeSet::new();
    let losses = stack.scan(&ranges, Values::Skip, &mut |row| {
        let id = TableId::of(row.key);
        match id.and_then(|id| prints.get_mut(&id)) {
            _ if row.is_dead(|| expired) => {}
            Some(print) => print.add(row),
            None => drop(strays.insert(id)),
        }
        Ok(())
    })?;

    let is_whole = |id: TableId| !losses.iter().any(|(range, _)| range.overlaps(&id.range()));
    for stray in strays.into_iter().filter(|id| id.is_none_or(is_whole)) {
        let number = stray.map_or("no number".into(), |id| format!("number {}", id.0));
        complain(format!("there are rows of a table with {number}, which the catalog does not list"));
    }
    for (id, index, entry) in indexed().filter(|&(id, index, _)| is_whole(id) && is_whole(index)) {
        let (name, rows, keys) = (&entry.name, prints[&id], prints[&index]);
        report.indexes += 1;
        if (rows.rows, rows.sum) != (keys.rows, keys.sum) {
            complain(format!(
                "the {} keys in the ordered index of table {name:?} are not those of its {} rows",
                keys.rows, rows.rows
            ));
        }
    }
    Ok(())
}

/// The stored keys that belong to no table.
fn unlisted(tables: &Tables) -> impl Iterator<Item = KeyRange> {
    let starts = tables.roles.keys().skip(1).map(|id| id.prefix()).chain([KeyRange::END.into()]);
    let between =
        tables.roles.keys().zip(starts).map(|(id, next)| KeyRange { start: id.range().end, end: next });
    between.filter(|range| !range.is_empty())
}
