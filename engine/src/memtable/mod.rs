//! Commits that are in the log but not yet in runs.

mod arena;
mod cursor;
mod generation;
mod index;
mod node;
mod range_tombstones;
mod room;
mod spare;

pub(crate) use arena::{Entry, WriteOrder};
pub(crate) use cursor::MemtableCursor;
pub(crate) use generation::Generation;
pub(crate) use index::Memtable;
pub(crate) use range_tombstones::{RangeTombstone, RangeTombstones};
pub(crate) use room::{Level, Room};
pub(crate) use spare::SpareArena;

/// What a row takes in a memtable beyond its key and value: its header and its share of the index.
pub(crate) const ROW_OVERHEAD: usize = 72;

/// What a range tombstone takes in a generation beyond its keys: its record, and its two edges in the index.
pub(crate) const RANGE_TOMBSTONE_OVERHEAD: usize = 256;

#[cfg(test)]
mod tests;
