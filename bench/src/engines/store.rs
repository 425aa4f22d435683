//! The calls beyond [`Engine`] that Ringwood and RocksDB both have, or have something near.

use std::path::Path;

use anyhow::Result;

use super::{Engine, OnRow, OnValue};
use crate::dataset::{Key, Rows};

/// What a [`Store`] needs to be opened with, beyond one plain table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Plain,
    /// Commits can be read back, by [`Store::changes`].
    Followed,
    /// Ringwood's table is hashed and has an ordered index. RocksDB's is plain.
    Indexed,
    /// This many more tables, for [`Store::tables`].
    Tables(usize),
}

/// One durable change. RocksDB has a plain put for each kind of put.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Put(&'a [u8], &'a [u8]),
    PutAsync(&'a [u8], &'a [u8]),
    PutWithTtl(&'a [u8], &'a [u8]),
    /// A deferred write and then a sync.
    PutThenSync(&'a [u8], &'a [u8]),
    Delete(&'a [u8]),
    DeleteRange(&'a [u8], &'a [u8]),
}

/// The rows that [`Store::delete_and_put`] deletes.
#[derive(Clone, Copy)]
pub enum Deletion<'a> {
    Key(&'a [u8]),
    Prefix(&'a [u8]),
}

/// A way to get several keys.
#[derive(Clone, Copy)]
pub enum Get {
    Owned,
    Async,
    Many,
    /// All from one new snapshot.
    Snapshot,
}

/// A way to visit rows, each time with a new iterator.
#[derive(Clone, Copy)]
pub enum Walk<'a> {
    Iter,
    Stream,
    Snapshot,
    Cursor,
    Range(&'a [u8], &'a [u8]),
    Prefix(&'a [u8]),
    Reversed,
    CursorBack,
    /// Backwards from a key that is present.
    BackFrom(&'a [u8]),
}

/// RocksDB has no call for `compare_and_swap` or `add`, so it reads and then writes, for one thread only.
pub trait Store: Engine {
    fn change(&self, change: Change) -> Result<()>;

    /// One commit, as durable as the settings say.
    fn delete_and_put(&self, deletion: Deletion, rows: &Rows) -> Result<()>;

    fn compare_and_swap(&self, key: &[u8], expected: Option<&[u8]>, new: &[u8]) -> Result<bool>;

    /// Returns the new total.
    fn add(&self, key: &[u8], amount: i64) -> Result<i64>;

    /// Lends the value of a key of any length.
    fn lend(&self, key: &[u8], on_value: &mut dyn FnMut(Option<&[u8]>) -> Result<()>) -> Result<()>;

    fn get_each(&self, how: Get, keys: &[Key], on_value: OnValue) -> Result<()>;

    /// Visits up to `limit` rows.
    fn walk(&self, how: Walk, limit: usize, on_row: OnRow) -> Result<()>;

    /// Takes a snapshot and releases it. Returns its place in the order of commits.
    fn position(&self) -> u64;

    /// Visits the rows that were put after a [`position`](Self::position).
    fn changes(&self, after: u64, on_row: OnRow) -> Result<()>;

    /// The size of the engine's main files, from its statistics.
    fn file_bytes(&self) -> Result<u64>;

    fn compact(&self) -> Result<()>;

    fn checkpoint(&self, dir: &Path) -> Result<()>;

    fn create_table(&mut self, name: &str) -> Result<()>;

    fn drop_table(&mut self, name: &str) -> Result<()>;

    /// The tables of [`Layout::Tables`].
    fn tables(&self, count: usize) -> Result<Box<dyn Tables + '_>>;
}

/// Many tables, with each row in the one that its key picks.
pub trait Tables {
    fn write(&self, rows: &Rows) -> Result<()>;

    fn get(&self, key: &Key, on_value: OnValue) -> Result<()>;

    fn flush(&self) -> Result<()>;
}

impl Layout {
    pub(super) fn table_names(self) -> impl Iterator<Item = String> {
        (0..if let Self::Tables(count) = self { count } else { 0 }).map(|number| format!("table-{number}"))
    }
}

/// The table that a key belongs in.
pub(super) fn pick<'a, T>(tables: &'a [T], key: &[u8]) -> &'a T {
    &tables[key.last_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes)) as usize % tables.len()]
}
