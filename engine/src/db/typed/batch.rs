use super::TypedReader;
use crate::{
    base::Result,
    db::{Batch, Table},
    key::{AsKey, Key, Ordered, PartRange, Prefix, prefix_bounds},
};
use serde::Serialize;
use std::{
    fmt,
    time::{Duration, SystemTime},
};

/// Adds changes to one typed table to a [`Batch`]. A key or value that cannot be encoded makes the whole
/// batch fail when it is written.
#[must_use = "it adds nothing to the batch until one of its methods is called"]
pub struct TypedBatch<'a, K, V> {
    batch: &'a mut Batch,
    table: &'a TypedReader<K, V>,
}

impl<'a, K, V> TypedBatch<'a, K, V> {
    pub(super) fn new(batch: &'a mut Batch, table: &'a TypedReader<K, V>) -> Self {
        Self { batch, table }
    }
}

impl<K: Key, V: Serialize> TypedBatch<'_, K, V> {
    /// Sets a key's value.
    pub fn put(&mut self, key: impl AsKey<K>, value: &V) {
        let row = self.encode(key, value);
        self.add(row, |batch, table, (key, value)| batch.put(table, key, value));
    }

    /// Sets a key's value for a time, as [`Batch::put_with_ttl`] does.
    pub fn put_with_ttl(&mut self, key: impl AsKey<K>, value: &V, ttl: Duration) {
        let row = self.encode(key, value);
        self.add(row, |batch, table, (key, value)| batch.put_with_ttl(table, key, value, ttl));
    }

    /// Sets a key's value until a time, or with `None` for good, as [`Batch::put_until`] does.
    pub fn put_until(&mut self, key: impl AsKey<K>, value: &V, deadline: Option<SystemTime>) {
        let row = self.encode(key, value);
        self.add(row, |batch, table, (key, value)| batch.put_until(table, key, value, deadline));
    }

    /// Removes a key, if it is there.
    pub fn delete(&mut self, key: impl AsKey<K>) {
        self.add(K::encode(key), Batch::delete);
    }

    /// Removes the rows that [`prefix`](super::TypedReader::prefix) gives, as [`Batch::delete_range`] does.
    /// The prefix `()` empties any table.
    pub fn delete_prefix(&mut self, prefix: impl Prefix<K>) {
        self.add(prefix_bounds(prefix), Batch::delete_range);
    }

    /// Removes the rows that [`range`](super::TypedReader::range) gives, as [`Batch::delete_range`] does.
    pub fn delete_range<P: Prefix<K, Next: Ordered>>(&mut self, prefix: P, range: impl PartRange<P::Next>) {
        self.add(K::range(prefix, range), Batch::delete_range);
    }

    fn encode(&self, key: impl AsKey<K>, value: &V) -> Result<(Vec<u8>, Vec<u8>)> {
        Ok((K::encode(key)?, self.table.codec().encode(value)?))
    }

    fn add<T>(&mut self, encoded: Result<T>, operation: impl FnOnce(&mut Batch, &Table, T)) {
        match encoded {
            Ok(encoded) => operation(self.batch, self.table.table(), encoded),
            Err(error) => self.batch.refuse(error),
        }
    }
}

impl<K, V> fmt::Debug for TypedBatch<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedBatch").field(&self.table.table().name()).field(&self.batch).finish()
    }
}
