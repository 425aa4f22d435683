//! The records that are JSON. A field that this release does not know is refused, and not dropped.

use std::time::Duration;

use anyhow::Result;
use ringwood::{Table, TableOptions};
use serde::{Deserialize, Serialize};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    value_encoding: Option<String>,
}

impl TableHeading {
    pub fn of(table: &Table) -> Self {
        let TableOptions { partitioner, key_layout, partition_parts, ordered_index, ttl, history, .. } =
            table.options();
        let (name, partitioner) = (table.name().to_owned(), partitioner.to_string());
        let key_types = key_layout.map(|layout| layout.to_string());
        let value_encoding = table.options().given_value_encoding().map(|encoding| encoding.to_string());
        Self { name, partitioner, key_types, partition_parts, ordered_index, ttl, history, value_encoding }
    }

    pub fn options(&self) -> Result<TableOptions> {
        let mut options =
            TableOptions::new().partitioner(self.partitioner.parse()?).ordered_index(self.ordered_index);
        options.key_layout = self.key_types.as_deref().map(str::parse).transpose()?;
        (options.partition_parts, options.ttl, options.history) =
            (self.partition_parts, self.ttl, self.history);
        if let Some(encoding) = &self.value_encoding {
            options = options.value_encoding(encoding.parse()?);
        }
        Ok(options)
    }
}
