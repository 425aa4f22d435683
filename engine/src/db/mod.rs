//! The public interface.
//!
//! `handle` and `table` define [`Db`] and [`Table`], which know nothing of what can be done with them.
//! Each feature's file adds its methods to them, and reaches their contents through accessors.

mod batch;
mod bounds;
mod catalog;
mod cbor;
mod cursor;
mod feed;
mod futures;
mod handle;
mod history;
mod history_rows;
mod history_table;
mod ingest;
mod iter;
mod keyspace;
mod lookups;
mod maintenance;
mod options;
mod patched;
mod placement;
mod reader;
mod reads;
mod runtime;
mod snapshot;
mod stats;
mod table;
mod table_options;
mod tables;
mod transaction;
mod typed;
mod value_encoding;
mod walk;
mod writes;

pub use batch::Batch;
pub use bounds::KeyBounds;
pub use cursor::Cursor;
pub use feed::{Change, ChangeFeed, CommittedBatch, Operation};
pub use futures::{Commit, Pending, Rows};
pub use handle::Db;
pub use history::{PastTable, Revision, Revisions};
pub(crate) use history_rows::commit_of;
pub use ingest::Ingestion;
pub use iter::Iter;
pub use options::Options;
pub use placement::{TablePart, VnodeInfo};
pub(crate) use runtime::SharedRuntimes;
pub use runtime::{MemoryStats, Runtime, RuntimeOptions, RuntimeStats};
pub use snapshot::Snapshot;
pub use stats::{ShardLoad, Stats};
pub use table::Table;
pub use table_options::TableOptions;
pub use transaction::Transaction;
pub use typed::{TypedBatch, TypedIter, TypedReader, TypedTable};
pub use value_encoding::ValueEncoding;
