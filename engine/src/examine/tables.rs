//! The catalog, as far as it can be read.

use super::{
    stack::{Losses, Stack, Values},
    survey::Survey,
};
use crate::{
    base::{KeyRange, Result, TableId, after},
    db::TableOptions,
    format::{
        catalog::{CATALOG, CatalogRow, TableRecord},
        row::Row,
    },
};
use std::{collections::BTreeMap, path::Path};

pub(super) struct Entry {
    pub name: String,
    /// How many bytes of a stored key come before the caller's.
    pub lead_len: usize,
    pub index: Option<TableId>,
    pub history: Option<TableId>,
    /// As it is stored.
    pub row: Vec<u8>,
}

/// What the rows under one table number are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Catalog,
    Rows,
    Index,
    History,
}

pub(super) struct Tables {
    pub entries: BTreeMap<TableId, Entry>,
    pub roles: BTreeMap<TableId, Role>,
    pub next_id: Option<TableId>,
    pub losses: Losses,
}

impl Tables {
    pub fn read(survey: &Survey, dir: &Path, stack: &Stack<'_>) -> Result<Self> {
        let roles = [(CATALOG, Role::Catalog)].into();
        let mut tables = Self { entries: BTreeMap::new(), roles, next_id: None, losses: Vec::new() };
        let losses = stack.scan(&[CATALOG.range()].into_iter().collect(), Values::Fetch, &mut |row| {
            if tables.add(row).is_none() {
                let name = row.key[1..].escape_ascii();
                survey.report(dir, None, format!("the catalog's entry for \"{name}\" is malformed"));
                tables.losses.push((KeyRange::new(row.key, &after(row.key)), super::Loss::Missing));
            }
            Ok(())
        })?;
        tables.losses.extend(losses);
        Ok(tables)
    }

    /// `None` if the row is malformed, or claims a number that is taken.
    fn add(&mut self, row: Row<'_>) -> Option<()> {
        let (key, value) = (&row.key[1..], row.plain().value);
        match CatalogRow::decode(value).ok()? {
            CatalogRow::NextId(id) if key.is_empty() => self.next_id = Some(id),
            CatalogRow::Table(record) if !key.is_empty() => {
                self.add_table(str::from_utf8(key).ok()?, &record, value)?
            }
            CatalogRow::Dropped { table, .. } => drop(TableOptions::from_record(&table).ok()?),
            _ => return None,
        }
        Some(())
    }

    fn add_table(&mut self, name: &str, record: &TableRecord, row: &[u8]) -> Option<()> {
        let (id, options) = (record.id, TableOptions::from_record(record).ok()?);
        let (index, history) = (options.index_id(id), options.history_id(id));
        let roles = [(Some(id), Role::Rows), (index, Role::Index), (history, Role::History)];
        let roles = roles.into_iter().filter_map(|(id, role)| Some((id?, role)));
        if roles.clone().any(|(id, _)| self.roles.contains_key(&id)) {
            return None;
        }
        self.roles.extend(roles);
        let lead_len = id.prefix().len() + options.partitioner.prefix_len();
        self.entries.insert(id, Entry { name: name.into(), lead_len, index, history, row: row.into() });
        Some(())
    }
}
