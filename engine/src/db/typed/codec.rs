use crate::{
    base::{Error, Result, Value},
    db::{Table, ValueEncoding, cbor::Doubts},
};
use serde::{Serialize, de::DeserializeOwned};
use std::{any::type_name, sync::Arc};

/// Encodes and decodes one table's values, and names the table when it cannot.
#[derive(Clone)]
pub(super) struct Codec {
    table: Arc<str>,
    pub encoding: ValueEncoding,
}

impl Codec {
    pub fn new(table: &Table, encoding: ValueEncoding) -> Self {
        Self { table: table.keyspace().name.clone(), encoding }
    }

    pub fn encode<V: Serialize>(&self, value: &V) -> Result<Vec<u8>> {
        self.encoding.write(value, Doubts::Refuse).map_err(|cause| {
            Error::invalid(format!(
                "cannot encode a {} for table {:?}: {cause}",
                type_name::<V>(),
                self.table
            ))
        })
    }

    /// A failure is not `Corrupt`: the bytes have passed their checksum, so it is the type that is wrong.
    pub fn decode<V: DeserializeOwned>(&self, bytes: &[u8]) -> Result<V> {
        self.encoding.read(bytes).map_err(|cause| {
            let (table, type_name) = (&self.table, type_name::<V>());
            Error::invalid(format!("cannot decode a value of table {table:?} as {type_name}: {cause}"))
        })
    }

    pub fn decode_found<V: DeserializeOwned>(&self, value: Option<Value>) -> Result<Option<V>> {
        value.map(|value| self.decode(&value)).transpose()
    }
}
