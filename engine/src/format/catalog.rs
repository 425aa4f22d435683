//! The rows of table 0, which lists the other tables.
//!
//! A row is rewritten only when its table changes, so those of format version 1 are read for ever.

use super::{Damage, parse};
use crate::base::{TableId, Timestamp};
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, mem::discriminant, time::Duration};

pub(crate) const CATALOG: TableId = TableId(0);

#[derive(Debug)]
pub(crate) enum CatalogRow {
    /// Under the empty key: the first id that no table has had.
    NextId(TableId),
    /// Under the table's name.
    Table(TableRecord),
    /// Under [`dropped_key`]: a table whose commits the change feed may still have to name.
    Dropped { name: String, table: TableRecord },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    pub id: TableId,
    /// At most one of each kind. One that is absent has its default.
    pub settings: Vec<Setting>,
}

/// One of a table's options. A new kind goes at the end, and leaves stored rows as they are. An earlier release
/// takes it for damage, so the manifest must require a feature for it before a row has it.
/// Partitioners, layouts and encodings are spelled as on the command line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Setting {
    Partitioner(String),
    KeyLayout(String),
    PartitionParts(u32),
    OrderedIndex,
    Ttl(Duration),
    History(Duration),
    ValueEncoding(String),
    /// The history's length has been changed.
    HistoryChange {
        /// The length that gives its rows their deadlines.
        row_lifetime: Duration,
        /// Rows with deadlines up to this had expired by then.
        gone_through: Timestamp,
    },
}

#[derive(Serialize, Deserialize)]
enum StoredRow {
    NextId(TableId),
    #[serde(skip_serializing)]
    TableV1(TableRecordV1),
    #[serde(skip_serializing)]
    DroppedV1 {
        name: String,
        table: TableRecordV1,
    },
    Table(TableRecord),
    Dropped {
        name: String,
        table: TableRecord,
    },
}

#[derive(Deserialize)]
struct TableRecordV1 {
    id: TableId,
    partitioner: String,
    key_layout: Option<String>,
    partition_parts: Option<u32>,
    ordered_index: bool,
    ttl: Option<Duration>,
    history: Option<Duration>,
}

impl From<TableRecordV1> for TableRecord {
    fn from(old: TableRecordV1) -> Self {
        // Format version 1 does not say which tables are typed. Any with a key layout may be, and then holds postcard.
        let encoding = old.key_layout.is_some().then(|| Setting::ValueEncoding("postcard".into()));
        let settings = [
            Some(Setting::Partitioner(old.partitioner)),
            old.key_layout.map(Setting::KeyLayout),
            old.partition_parts.map(Setting::PartitionParts),
            old.ordered_index.then_some(Setting::OrderedIndex),
            old.ttl.map(Setting::Ttl),
            old.history.map(Setting::History),
            encoding,
        ];
        Self { id: old.id, settings: settings.into_iter().flatten().collect() }
    }
}

impl TableRecord {
    fn checked(self) -> Result<Self, Damage> {
        let kinds: HashSet<_> = self.settings.iter().map(discriminant).collect();
        if kinds.len() == self.settings.len() { Ok(self) } else { Err(Damage::MALFORMED) }
    }
}

/// No name begins with `0xff`, which is not UTF-8.
pub(crate) fn dropped_key(id: TableId) -> Vec<u8> {
    [&[0xff][..], &id.0.to_be_bytes()].concat()
}

impl CatalogRow {
    pub fn encode(&self) -> Vec<u8> {
        let stored = match self {
            Self::NextId(id) => StoredRow::NextId(*id),
            Self::Table(table) => StoredRow::Table(table.clone()),
            Self::Dropped { name, table } => StoredRow::Dropped { name: name.clone(), table: table.clone() },
        };
        postcard::to_allocvec(&stored).expect("numbers and strings serialize")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        Ok(match parse(bytes)? {
            StoredRow::NextId(id) => Self::NextId(id),
            StoredRow::TableV1(table) => Self::Table(table.into()),
            StoredRow::DroppedV1 { name, table } => Self::Dropped { name, table: table.into() },
            StoredRow::Table(table) => Self::Table(table.checked()?),
            StoredRow::Dropped { name, table } => Self::Dropped { name, table: table.checked()? },
        })
    }
}
