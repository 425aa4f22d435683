//! Commits that are in the log but not yet in runs.

mod arena;
mod cursor;
mod fragments;
mod generation;
mod index;
mod link;
mod node;
mod range_tombstones;
mod secured;
mod spare;

pub(crate) use arena::{Entry, ROW_OVERHEAD, WriteOrder};
pub(crate) use cursor::MemtableCursor;
pub(crate) use fragments::RangeTombstone;
pub(crate) use generation::Generation;
pub(crate) use index::Memtable;
pub(crate) use range_tombstones::{RANGE_TOMBSTONE_OVERHEAD, RangeTombstones};
pub(crate) use secured::{Level, SecuredMemory};
pub(crate) use spare::SpareArena;

#[cfg(test)]
mod tests;
