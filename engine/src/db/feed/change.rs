//! Turning a commit's stored rows back into what the caller wrote.

use crate::{
    base::{Seq, TableId, Value},
    db::{TableOptions, catalog::Catalog, keyspace::Keyspace},
    format::{
        Damage,
        catalog::{CATALOG, CatalogRow},
        row::{Kind, Row},
    },
    io::Timeline,
};
use std::{ops::Bound, sync::Arc, time::SystemTime};

/// One commit, as the change feed gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommittedBatch {
    /// Its position. The feed leaves no commit out, so this is one more than the last, but for the
    /// jump that a restored database makes at its first write.
    pub seq: Seq,
    /// Its operations, in order.
    pub changes: Vec<Change>,
}

impl CommittedBatch {
    pub(super) fn has_deadline(&self) -> bool {
        self.changes.iter().any(|change| matches!(change.operation, Operation::Put { deadline: Some(_), .. }))
    }
}

/// One operation of a commit. A transaction or an `add` appears as the puts and deletes that it came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The table's name.
    pub table: Arc<str>,
    /// What was done to it.
    pub operation: Operation,
}

/// What a [`Change`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// Sets a key's value.
    Put {
        /// The key.
        key: Value,
        /// The value.
        value: Value,
        /// When the row expires. That is not a change of its own.
        deadline: Option<SystemTime>,
    },
    /// Removes a key.
    Delete(Value),
    /// Removes the keys in a range, whose bounds may be spelled otherwise than they were given.
    DeleteRange((Bound<Value>, Bound<Value>)),
    /// Creates the table, or changes its options.
    Define(Box<TableOptions>),
    /// Drops the table.
    Drop,
    /// [Ingests](crate::Table::ingest) rows. They never go through the log, so they must be read from the table.
    Ingest,
}

pub(super) struct Decoder<'a> {
    catalog: &'a Catalog,
    timeline: &'a Timeline,
    /// The table of the last row.
    recent: Option<Arc<Keyspace>>,
    changes: Vec<Change>,
}

impl<'a> Decoder<'a> {
    pub fn new(catalog: &'a Catalog, timeline: &'a Timeline) -> Self {
        Self { catalog, timeline, recent: None, changes: Vec::new() }
    }

    pub fn finish(&mut self, seq: Seq) -> CommittedBatch {
        // The next commit is likely to be as long.
        let next = Vec::with_capacity(self.changes.len());
        CommittedBatch { seq, changes: std::mem::replace(&mut self.changes, next) }
    }

    fn owner_of(&mut self, id: TableId) -> Result<&Keyspace, Damage> {
        if self.recent.as_ref().is_none_or(|recent| recent.id != id) {
            self.recent = self.catalog.owner_of(id);
        }
        self.recent.as_deref().ok_or(Damage("a commit writes to an unknown table"))
    }

    pub fn add_ingestion(&mut self, id: TableId) -> Result<(), Damage> {
        let table = self.owner_of(id)?.name.clone();
        self.changes.push(Change { table, operation: Operation::Ingest });
        Ok(())
    }

    pub fn add(&mut self, row: Row<'_>) -> Result<(), Damage> {
        // The rest of the commit that drops a table is the engine's own tidying.
        if self.changes.last().is_some_and(|last| last.operation == Operation::Drop) {
            return Ok(());
        }
        let timeline = self.timeline;
        let change = match TableId::of(row.key).ok_or(Damage::MALFORMED)? {
            CATALOG => catalog_change(row)?,
            // Indexes and histories follow from the table's own rows.
            id => {
                let owner = self.owner_of(id)?;
                (owner.id == id).then(|| row_change(owner, row, timeline))
            }
        };
        self.changes.extend(change);
        Ok(())
    }
}

fn row_change(keyspace: &Keyspace, row: Row<'_>, timeline: &Timeline) -> Change {
    let key = || keyspace.own_key(row.key).into();
    let operation = match row.kind {
        Kind::Delete => Operation::Delete(key()),
        Kind::RangeDelete => {
            let (start, end) = keyspace.deleted_bounds(row.key, row.value);
            Operation::DeleteRange((start.map(Value::from), end.map(Value::from)))
        }
        Kind::Put | Kind::Expiring => Operation::Put {
            key: key(),
            value: row.plain().value.into(),
            deadline: row.deadline().map(|deadline| timeline.show_deadline(deadline)),
        },
        Kind::Commit | Kind::Blob | Kind::ExpiringBlob | Kind::SnapshotRows => {
            unreachable!(
                "a logged batch has been checked, has its values in place, and is split at its commit rows"
            )
        }
    };
    Change { table: keyspace.name.clone(), operation }
}

fn catalog_change(row: Row<'_>) -> Result<Option<Change>, Damage> {
    let operation = match (row.kind != Kind::Delete).then(|| CatalogRow::decode(row.value)).transpose()? {
        None => Operation::Drop,
        Some(CatalogRow::Table(table)) => Operation::Define(Box::new(TableOptions::from_record(&table)?)),
        Some(_) => return Ok(None),
    };
    Ok(Some(Change {
        table: str::from_utf8(&row.key[1..]).map_err(|_| Damage::MALFORMED)?.into(),
        operation,
    }))
}
