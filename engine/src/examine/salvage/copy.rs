use super::destination::{Destination, Output};
use crate::{
    base::{KeyRange, Result, Seq, TableId},
    db::{TableOptions, commit_of},
    examine::{
        SalvagedTable,
        stack::{Stack, Values},
        survey::Survey,
        tables::{Role, Tables},
    },
    format::{
        catalog::{CATALOG, CatalogRow},
        row::{Kind, Row},
    },
    version::Slice,
};
use std::{collections::BTreeMap, path::Path};

/// Takes the original's rows in order, and writes the new database's.
pub(super) struct Copy<'a> {
    survey: &'a Survey,
    original: &'a Path,
    tables: &'a Tables,
    destination: &'a Destination<'a>,
    output: Output<'a>,
    /// The indexes and the catalog, which are not made in order.
    derived: Stack<'a>,
    rows: BTreeMap<TableId, u64>,
    /// The last commit that a history names, whose number must not be given out again.
    pub last_in_history: Seq,
}

impl<'a> Copy<'a> {
    pub fn new(
        survey: &'a Survey,
        original: &'a Path,
        tables: &'a Tables,
        destination: &'a Destination<'a>,
    ) -> Self {
        let rows = tables.entries.keys().map(|&id| (id, 0)).collect();
        Self {
            survey,
            original,
            tables,
            destination,
            output: destination.output(),
            derived: Stack::empty(survey),
            rows,
            last_in_history: Seq::default(),
        }
    }

    pub fn add(&mut self, row: Row<'_>) -> Result<()> {
        let Some(id) = TableId::of(row.key) else {
            self.survey.report(self.original, None, "there are rows of a table with no number");
            return Ok(());
        };
        match self.tables.roles.get(&id) {
            Some(Role::Catalog | Role::Index) => return Ok(()),
            Some(Role::History) => {
                self.last_in_history = self.last_in_history.max(commit_of(row).unwrap_or_default());
                return self.output.add(row);
            }
            Some(Role::Rows) | None => {}
        }
        if let Some(entry) = self.tables.entries.get(&id) {
            let Some(key) = row.key.get(entry.lead_len..) else {
                self.survey.report(
                    self.original,
                    None,
                    format!("a key of table {:?} lacks its token", entry.name),
                );
                return Ok(());
            };
            if let Some(index) = entry.index {
                let key = &[&index.prefix(), key].concat();
                self.derive(Row { key, ..row }.with_value(Kind::Put, &[], &mut Vec::new()))?;
            }
        }
        *self.rows.entry(id).or_default() += 1;
        self.output.add(row)
    }

    fn derive(&mut self, row: Row<'_>) -> Result<()> {
        self.derived.pile.push(row);
        self.destination.spill_if_full(&mut self.derived)
    }

    fn list(&mut self, name: &str, value: &[u8]) -> Result<()> {
        self.derive(Row { kind: Kind::Put, key: &[&CATALOG.prefix(), name.as_bytes()].concat(), value })
    }

    pub fn finish(mut self) -> Result<(Vec<Slice>, BTreeMap<TableId, SalvagedTable>)> {
        let (tables, mut copied) = (self.tables, BTreeMap::new());
        for (id, rows) in std::mem::take(&mut self.rows) {
            let entry = tables.entries.get(&id);
            let name = entry.map_or_else(|| stray_name(tables, id), |entry| entry.name.clone());
            let stray_row = || CatalogRow::Table(TableOptions::new().to_record(id)).encode();
            self.list(&name, &entry.map_or_else(stray_row, |entry| entry.row.clone()))?;
            copied.insert(
                id,
                SalvagedTable {
                    name,
                    is_stray: entry.is_none(),
                    rows,
                    lost: Vec::new(),
                    has_doubtful_history: false,
                },
            );
        }
        let unused = tables.roles.keys().chain(copied.keys()).map(|id| TableId(id.0.saturating_add(1)));
        self.list(
            "",
            &CatalogRow::NextId(unused.chain(tables.next_id).max().unwrap_or(TableId(1))).encode(),
        )?;

        let (mut slices, mut output) = (self.output.finish()?, self.destination.output());
        let all = [KeyRange::all()].into_iter().collect();
        if !self.derived.scan(&all, Values::Fetch, &mut |row| output.add(row))?.is_empty() {
            return Err(self.destination.unreliable());
        }
        slices.extend(output.finish()?);
        Ok((slices, copied))
    }
}

fn stray_name(tables: &Tables, id: TableId) -> String {
    let mut name = format!("salvaged-{}", id.0);
    while tables.entries.values().any(|entry| entry.name == name) {
        name.push('+');
    }
    name
}
