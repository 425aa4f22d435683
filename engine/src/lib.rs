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
//!
//! # Where to look
//!
//! | to | use |
//! |---|---|
//! | open a database | [`Db::open`], [`Options`] |
//! | read and write rows | [`Table`], and a [`Cursor`] to borrow them |
//! | change several rows at once | [`Batch`] |
//! | read at one instant | [`Snapshot`] |
//! | write what depends on a read | [`Db::transact`], [`Table::compare_and_swap`], [`Table::add`] |
//! | have tuples for keys and serde types for values | [`TypedTable`], [`key`] |
//! | hash a table's keys, expire its rows or keep its history | [`TableOptions`] |
//! | load sorted rows | [`Table::ingest`] |
//! | follow every commit | [`ChangeFeed`] |
//! | back up, check and repair | [`Db::checkpoint`], [`examine`] |
//! | see how it is running | [`Stats`], and events through `tracing` |
//! | test a program against crashes | [`sim`] |
//! | know what is refused | [`limits`], [`ErrorKind`] |
//!
//! # Async code
//!
//! A call that can wait for the disk has a twin whose name ends in `_async`, and an iterator has
//! [`stream`](Iter::stream). They need no particular runtime, and never block it. Opening a database,
//! [`Cursor`], `get_with` and [`Db::prepare_checkpoint`] have only their blocking forms.
//!
//! ```
//! async fn visit(db: ringwood::Db) -> ringwood::Result<i64> {
//!     let visits = db.table_async("visits").await?;
//!     visits.add_async("home", 1).await
//! }
//! # let (dir, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
//! # assert_eq!(runtime.block_on(visit(ringwood::Db::open(dir.path())?))?, 1);
//! # Ok::<(), ringwood::Error>(())
//! ```
//!
//! # Features
//!
//! The cargo features `examine` and `sim` each add the module of that name. Both are on by default.

#![warn(missing_docs, clippy::exhaustive_enums)]
// The lower layers have items that only `examine` or `sim` uses. The default build finds what nothing uses.
#![cfg_attr(
    not(all(feature = "examine", feature = "sim")),
    allow(dead_code, unused_imports, rustdoc::broken_intra_doc_links)
)]

// Each layer uses only those before it.
mod base;

pub mod key;
mod memory;
mod ring;

mod format;
mod io;

mod lifecycle;

mod cache;

mod resources;

mod log;
mod manifest;
mod memtable;
mod run;

mod version;

mod space;

mod error_handler;

mod cleaner;
mod commit;
mod jobs;
mod scheduler;

mod version_set;

mod segment_pool;

mod background;

mod runtime;

mod engine;

mod backend;

mod db;

pub mod device;
#[cfg(feature = "examine")]
pub mod examine;

#[cfg(feature = "sim")]
pub mod sim;

#[cfg(test)]
mod testing;

/// Keeps the manual's examples compiling.
#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/migrating.md")]
#[doc = include_str!("../docs/keys.md")]
#[doc = include_str!("../docs/transactions.md")]
#[cfg_attr(feature = "sim", doc = include_str!("../docs/faults.md"))]
struct Manual;

pub use backend::Pinning;
pub use background::{Counters, Percentiles};
#[cfg(feature = "serial-time")]
#[doc(hidden)]
pub use base::Serial;
pub use base::{Error, ErrorKind, Result, Seq, Value, limits};
pub use db::{
    Batch, Change, ChangeFeed, Commit, CommittedBatch, Cursor, Db, Ingestion, Iter, KeyBounds, MemoryStats,
    Operation, Options, PastTable, Pending, Revision, Revisions, Rows, Runtime, RuntimeOptions, RuntimeStats,
    ShardLoad, Snapshot, Stats, Table, TableOptions, TablePart, Transaction, TypedBatch, TypedIter,
    TypedReader, TypedTable, ValueEncoding, VnodeInfo,
};
pub use engine::Access;
pub use io::{Activity, IoPath};
pub use ring::{Partitioner, Token};
pub use run::PageCache;
