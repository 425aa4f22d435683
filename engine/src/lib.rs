//! An embedded storage engine for Linux. Every write survives power loss by the time it returns.
//!
//! ```
//! use ringwood::{Batch, Db};
//!
//! # let dir = tempfile::tempdir()?;
//! let db = Db::open(dir.path())?;
//! let users = db.table("users")?;
//! users.put("ada", "1815")?;
//! assert_eq!(users.get("ada")?.as_deref(), Some(&b"1815"[..]));
//!
//! let mut batch = Batch::new();
//! batch.put(&users, "grace", "1906");
//! batch.delete(&users, "ada");
//! db.write(batch)?;
//!
//! for row in users.iter() {
//!     let (name, born) = row?;
//!     println!("{name:?} was born in {born:?}");
//! }
//! db.close()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Writes that are in flight together share a sync, so the way to write fast is to have many in
//! flight: from many threads, from many tasks with [`Db::write_async`], or from one with [`Db::submit`].

#![warn(missing_docs)]

// Each layer uses only those before it.
mod base;

pub mod key;
mod memory;
mod ring;

mod format;
mod io;

mod cache;
mod log;
mod memtable;
mod run;

mod tree;

mod commit;
mod jobs;

mod upkeep;

mod shard;

mod backend;

mod db;

pub mod device;
pub mod examine;

pub mod sim;

#[cfg(test)]
mod testing;

/// Keeps the manual's examples compiling.
#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#[doc = include_str!("../docs/keys.md")]
#[doc = include_str!("../docs/transactions.md")]
#[doc = include_str!("../docs/faults.md")]
struct Manual;

pub use backend::Pinning;
pub use base::{Error, ErrorKind, Result, Seq, Value, limits};
pub use db::{
    Batch, Change, ChangeFeed, Commit, CommittedBatch, Cursor, Db, Ingestion, Iter, KeyBounds, Operation,
    Options, PastTable, Pending, Revision, Revisions, Rows, ShardLoad, Snapshot, Stats, Table, TableOptions,
    TablePart, Transaction, TypedBatch, TypedIter, TypedReader, TypedTable, VnodeInfo,
};
pub use io::{Activity, IoPath};
pub use ring::{Partitioner, Token};
pub use run::PageCache;
pub use shard::Access;
pub use upkeep::{Counters, Percentiles};
