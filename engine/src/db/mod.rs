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
mod maintenance;
mod options;
mod patched;
mod placement;
mod reader;
mod snapshot;
mod stats;
mod table;
mod table_options;
mod tables;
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
pub use typed::{TypedBatch, TypedIter, TypedReader, TypedTable, ValueEncoding};

use crate::{base::Result, shard::Engine};
use catalog::Catalog;
use options::Absolute;
use std::{fmt, path::Path, sync::Arc};

/// An open database. Clones share it.
///
/// Dropping the last handle closes it. Tables, snapshots, iterators and futures count as handles.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// let db = ringwood::Db::open(dir.path())?;
/// let users = db.table("users")?;
/// std::thread::scope(|threads| {
///     let other = threads.spawn(|| users.put("ada", "1815"));
///     users.put("grace", "1906")?;
///     other.join().unwrap()
/// })?;
/// assert_eq!(users.iter().count(), 2);
/// db.close()?;
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Db(Arc<Shared>);

struct Shared {
    engine: Engine,
    catalog: Arc<Catalog>,
    absolute: Absolute,
}

impl Db {
    /// Opens the database in `dir` with default [`Options`], creating or recovering it as needed.
    ///
    /// One writer has a directory open at a time. Share the `Db`, and do not open it twice.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// let db = ringwood::Db::open(dir.path())?;
    /// assert_eq!(ringwood::Db::open(dir.path()).unwrap_err().kind(), ringwood::ErrorKind::Locked);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(dir)
    }

    fn start(engine: Engine, absolute: Absolute) -> Result<Self> {
        let db = Self(Arc::new(Shared { catalog: Arc::new(Catalog::new(&engine)), engine, absolute }));
        db.0.catalog.load(db.engine()).inspect_err(|error| db.engine().commits.fail(error))?;
        Ok(db)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// All tables as they are now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self)
    }

    /// How the database is running, and what it has done since it was opened.
    pub fn stats(&self) -> Stats {
        Stats::of(self.engine())
    }

    /// Waits for the writes that have been submitted, and releases the directory. Returns the failure
    /// that stopped writes, if one did.
    ///
    /// This closes every clone, and other calls give `Closed` afterwards. It may be called again.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// db.close()?;
    /// assert_eq!(users.get("ada").unwrap_err().kind(), ringwood::ErrorKind::Closed);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn close(&self) -> Result<()> {
        self.engine().begin_close()?;
        self.engine().closed.wait()
    }

    /// [`close`](Self::close) for async code. Once polled, closing goes on even if the future is dropped.
    pub fn close_async(&self) -> Pending<()> {
        let db = self.clone();
        Pending::new(async move {
            db.engine().begin_close()?;
            db.engine().closed.outcome().await
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Neither a forked child nor a shard, which may drop the last handle as it wakes a task, waits here.
        let _ = self.engine.begin_close().and_then(|()| self.engine.closed.wait());
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.engine().store.dir.path()).finish()
    }
}
