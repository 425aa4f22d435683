//! The public interface.

mod batch;
mod bounds;
mod catalog;
mod cursor;
mod feed;
mod futures;
mod history;
mod ingest;
mod iter;
mod keyspace;
mod lookups;
mod options;
mod patched;
mod placement;
mod reader;
mod snapshot;
mod stats;
mod table;
mod table_options;
mod transaction;
mod typed;
mod walk;
mod writes;

pub use batch::Batch;
pub use bounds::KeyBounds;
pub use cursor::Cursor;
pub use feed::{Change, ChangeFeed, CommittedBatch, Operation};
pub use futures::{Commit, Pending, Rows};
pub(crate) use history::commit_of;
pub use history::{PastTable, Revision, Revisions};
pub use ingest::Ingestion;
pub use iter::Iter;
pub use options::Options;
pub use placement::{TablePart, VnodeInfo};
pub use snapshot::Snapshot;
pub use stats::{ShardLoad, Stats};
pub use table::Table;
pub use table_options::TableOptions;
pub use transaction::Transaction;
pub use typed::{TypedBatch, TypedIter, TypedReader, TypedTable};

use crate::{
    base::{Result, Seq},
    shard::Engine,
};
use catalog::Catalog;
use options::{Absolute, directory};
use std::{fmt, path::Path, sync::Arc};

/// An open database. Clones share it.
///
/// Dropping the last handle closes it. Tables, snapshots, iterators and futures count as handles.
#[derive(Clone)]
pub struct Db(Arc<Shared>);

struct Shared {
    engine: Engine,
    catalog: Catalog,
    absolute: Absolute,
}

impl Db {
    /// Opens the database in `dir` with default [`Options`], creating or recovering it as needed.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(dir)
    }

    fn start(engine: Engine, absolute: Absolute) -> Result<Self> {
        let db = Self(Arc::new(Shared { engine, catalog: Catalog::new(), absolute }));
        db.0.catalog.load(db.engine()).inspect_err(|error| db.engine().commits.fail(error))?;
        Ok(db)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Opens a table with the options that it has, or creates a byte-ordered one.
    pub fn table(&self, name: &str) -> Result<Table> {
        Ok(Table::new(self, self.0.catalog.open(self.engine(), name, None)?))
    }

    /// Opens or creates a table. An existing one is given the times to live and of history in `options`;
    /// it is an error if it differs in anything else.
    pub fn table_with(&self, name: &str, options: TableOptions) -> Result<Table> {
        Ok(Table::new(self, self.0.catalog.open(self.engine(), name, Some(options))?))
    }

    /// Opens a table only if it exists.
    pub fn existing_table(&self, name: &str) -> Result<Option<Table>> {
        self.engine().views.check_open()?;
        Ok(self.0.catalog.find(name).map(|keyspace| Table::new(self, keyspace)))
    }

    /// The names of the tables, in order.
    pub fn table_names(&self) -> Vec<String> {
        self.0.catalog.names()
    }

    /// Durably removes a table and its rows, and says whether it existed. The cost does not depend on
    /// the number of rows. Its handles give `TableDropped` from then on, except through older snapshots.
    pub fn drop_table(&self, name: &str) -> Result<bool> {
        self.0.catalog.remove(self.engine(), name)
    }

    /// All tables as they are now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self)
    }

    /// Writes all that has been committed out as runs, and deletes the log that held it.
    /// Durability never needs this.
    pub fn flush(&self) -> Result<()> {
        self.engine().commits.check_writable()?;
        self.engine().block_on(self.engine().upkeep.flush_all())
    }

    /// Flushes, and merges until no dead data is left but what snapshots and iterators hold.
    pub fn compact(&self) -> Result<()> {
        self.engine().commits.check_writable()?;
        self.engine().block_on(self.engine().upkeep.compact())
    }

    /// Makes `dir` a database of its own that holds every commit so far, and returns the last. Writers go on.
    ///
    /// Files are hard-linked where the filesystem allows, and copied where not. If `dir` is an earlier
    /// checkpoint of this database that has not been written to, only the new files are added, and a crash
    /// leaves the earlier checkpoint or this one. Any other database there is an `InvalidInput` error.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let (db, backup) = (ringwood::Db::open(dir.path().join("data"))?, dir.path().join("backup"));
    /// db.table("users")?.put("ada", "1815")?;
    /// db.checkpoint(&backup)?;
    /// assert!(ringwood::Db::open(&backup)?.table("users")?.get("ada")?.is_some());
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn checkpoint(&self, dir: impl AsRef<Path>) -> Result<Seq> {
        self.engine().block_on(self.checkpoint_async(dir))
    }

    /// [`checkpoint`](Self::checkpoint) for async code. Once polled, it goes on even if the future is dropped,
    /// until the database closes.
    pub fn checkpoint_async(&self, dir: impl AsRef<Path>) -> Pending<Seq> {
        let (db, dir) = (self.clone(), directory(self.0.absolute, dir.as_ref()));
        Pending::new(async move {
            db.engine().views.check_open()?;
            db.engine().checkpoint(dir?).await
        })
    }

    /// How the database is running, and what it has done since it was opened.
    pub fn stats(&self) -> Stats {
        Stats::of(self.engine())
    }

    /// Waits for the writes that have been submitted, and releases the directory. Returns the failure
    /// that stopped writes, if one did.
    ///
    /// This closes every clone, and other calls give `Closed` afterwards. It may be called again.
    pub fn close(&self) -> Result<()> {
        self.engine().begin_close();
        self.engine().closed.wait()
    }

    /// [`close`](Self::close) for async code. Once polled, closing goes on even if the future is dropped.
    pub fn close_async(&self) -> Pending<()> {
        let db = self.clone();
        Pending::new(async move {
            db.engine().begin_close();
            db.engine().closed.outcome().await
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.engine.begin_close();
        // Waking a task can drop it, and with it the last handle, on the very shard that has to close.
        if !self.engine.caller.platform().on_shard() {
            let _ = self.engine.closed.wait();
        }
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.engine().store.dir).finish()
    }
}
