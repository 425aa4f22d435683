//! The application's rows.
//!
//! The table can hold several copies of them, each under its own key prefix. One is live, and the others
//! are snapshots on their way in. So installing a snapshot of any size is one small commit.

use futures_util::{Stream, TryStreamExt};
use ringwood::{Batch, KeyBounds, Rows, Snapshot, Table, Value};
use serde::{Deserialize, Serialize};
use std::{io, ops::Bound};

const PREFIX_LEN: usize = size_of::<u64>();

/// The longest key of an application's row, in bytes.
pub const MAX_KEY: usize = ringwood::limits::MAX_KEY - PREFIX_LEN;

/// The number of one copy of the rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CopyId(u64);

impl CopyId {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn key(self, key: &[u8]) -> Vec<u8> {
        [&self.0.to_be_bytes(), key].concat()
    }

    pub fn range(self, range: impl KeyBounds) -> (Bound<Vec<u8>>, Bound<Vec<u8>>) {
        let stored = |bound: Bound<&[u8]>, edge| match bound {
            Bound::Unbounded => edge,
            bound => bound.map(|key| self.key(key)),
        };
        let (start, end) = range.bounds();
        (stored(start, Bound::Included(self.key(&[]))), stored(end, Bound::Excluded(self.next().key(&[]))))
    }
}

/// A group's rows at one instant.
///
/// Like a [`Snapshot`], it keeps the files of that instant on disk until it is dropped.
#[derive(Clone, Debug)]
pub struct View {
    pub(crate) at: Snapshot,
    pub(crate) table: Table,
    pub(crate) copy: CopyId,
}

impl View {
    /// A key's value.
    pub async fn get(&self, key: impl AsRef<[u8]>) -> io::Result<Option<Value>> {
        self.at.get_async(&self.table, self.copy.key(key.as_ref())).await.map_err(io::Error::from)
    }

    /// The rows in a range, in key order.
    pub fn range<R: KeyBounds>(
        &self,
        range: R,
    ) -> impl Stream<Item = io::Result<(Value, Value)>> + Unpin + use<R> {
        without_prefix(self.at.range(&self.table, self.copy.range(range)).stream())
    }

    /// The rows in a range, from the last to the first.
    pub fn range_back<R: KeyBounds>(
        &self,
        range: R,
    ) -> impl Stream<Item = io::Result<(Value, Value)>> + Unpin + use<R> {
        without_prefix(self.at.range(&self.table, self.copy.range(range)).stream_back())
    }

    /// The rows whose keys begin with `prefix`, in key order.
    pub fn prefix<K: AsRef<[u8]>>(
        &self,
        prefix: K,
    ) -> impl Stream<Item = io::Result<(Value, Value)>> + Unpin + use<K> {
        without_prefix(self.at.prefix(&self.table, self.copy.key(prefix.as_ref())).stream())
    }
}

fn without_prefix(rows: Rows) -> impl Stream<Item = io::Result<(Value, Value)>> + Unpin {
    rows.map_ok(|(key, value)| (key[PREFIX_LEN..].into(), value)).err_into()
}

/// What one command writes. The changes take effect together, in the order given, when the command ends.
#[derive(Debug)]
pub struct Changes {
    pub(crate) batch: Batch,
    table: Table,
    copy: CopyId,
}

impl Changes {
    pub(crate) fn new(table: &Table, copy: CopyId) -> Self {
        Self { batch: Batch::new(), table: table.clone(), copy }
    }

    /// Sets a key's value.
    pub fn put(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.batch.put(&self.table, self.copy.key(key.as_ref()), value);
    }

    /// Removes a key, if it is there.
    pub fn delete(&mut self, key: impl AsRef<[u8]>) {
        self.batch.delete(&self.table, self.copy.key(key.as_ref()));
    }

    /// Removes the keys in a range, at a cost that does not depend on how many there are.
    pub fn delete_range(&mut self, range: impl KeyBounds) {
        self.batch.delete_range(&self.table, self.copy.range(range));
    }
}
