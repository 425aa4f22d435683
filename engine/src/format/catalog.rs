//! The rows of table 0, which lists the other tables.

use super::{Damage, parse};
use crate::base::TableId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub(crate) const CATALOG: TableId = TableId(0);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum CatalogRow {
    /// Under the empty key: the first id that no table has had.
    NextId(TableId),
    /// Under the table's name.
    Table(TableRecord),
    /// Under [`dropped_key`]: a table whose commits the change feed may still have to name.
    Dropped { name: String, table: TableRecord },
}

/// Partitioners and layouts are spelled as on the command line.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    pub id: TableId,
    pub partitioner: String,
    pub key_layout: Option<String>,
    pub partition_parts: Option<u32>,
    pub ordered_index: bool,
    pub ttl: Option<Duration>,
    pub history: Option<Duration>,
}

/// No name begins with `0xff`, which is not UTF-8.
pub(crate) fn dropped_key(id: TableId) -> Vec<u8> {
    [&[0xff][..], &id.0.to_be_bytes()].concat()
}

impl CatalogRow {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("numbers and strings serialize")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        parse(bytes)
    }
}
