//! The records that are JSON. A field that this release does not know is refused, and not dropped.

use std::time::Duration;

use anyhow::Result;
use ringwood::{Table, TableOptions, ValueEncoding};
use serde::{Deserialize, Serialize};

/// The value encoding of a table with key types that has never been opened as a typed table.
const UNDECIDED: &str = "undecided";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatabaseHeading {
    pub change_retention: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableHeading {
    pub name: String,
    partitioner: String,
    key_types: Option<String>,
    partition_parts: Option<usize>,
    ordered_index: bool,
    ttl: Option<Duration>,
    history: Option<Duration>,
    /// Left out for postcard, which is what a table with key types has in a dump from release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value_encoding: Option<String>,
}

impl TableHeading {
    pub fn of(table: &Table) -> Self {
        let options = table.options();
        let value_encoding = match options.given_value_encoding() {
            Some(ValueEncoding::Postcard) => None,
            Some(encoding) => Some(encoding.to_string()),
            None => options.key_layout.is_some().then(|| UNDECIDED.to_owned()),
        };
        let TableOptions { partitioner, key_layout, partition_parts, ordered_index, ttl, history, .. } =
            options;
        let (name, partitioner) = (table.name().to_owned(), partitioner.to_string());
        let key_types = key_layout.map(|layout| layout.to_string());
        Self { name, partitioner, key_types, partition_parts, ordered_index, ttl, history, value_encoding }
    }

    pub fn options(&self) -> Result<TableOptions> {
        let mut options =
            TableOptions::new().partitioner(self.partitioner.parse()?).ordered_index(self.ordered_index);
        options.key_layout = self.key_types.as_deref().map(str::parse).transpose()?;
        (options.partition_parts, options.ttl, options.history) =
            (self.partition_parts, self.ttl, self.history);
        Ok(match self.value_encoding.as_deref() {
            None if self.key_types.is_some() => options.value_encoding(ValueEncoding::Postcard),
            None | Some(UNDECIDED) => options,
            Some(name) => options.value_encoding(name.parse()?),
        })
    }
}
