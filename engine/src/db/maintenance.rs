//! Flushing, compacting and checkpoints. A shard does the work, so that it ends even if nobody waits for it.

use super::{Db, Pending};
use crate::base::{Result, Seq};
use std::path::Path;

impl Db {
    /// Writes all that has been committed out as runs, and deletes the log that held it.
    /// Durability never needs this.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let seq = db.table("users")?.put("ada", "1815")?;
    /// db.flush()?;
    /// assert_eq!(db.stats().flushed_seq, seq);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn flush(&self) -> Result<()> {
        self.engine().block_on(self.flush_async())
    }

    /// [`flush`](Self::flush) for async code. Once polled, it goes on even if the future is dropped,
    /// until the database closes.
    pub fn flush_async(&self) -> Pending<()> {
        let db = self.clone();
        Pending::new(async move { db.engine().flush().await })
    }

    /// Flushes, and compacts until no dead data is left but what snapshots and iterators hold.
    /// Most of it is removed without this, as it builds up.
    ///
    /// Afterwards no file of the database holds a value that had been deleted or replaced, but for those,
    /// histories, and the log that is kept for the change feed.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let scratch = db.table("scratch")?;
    /// scratch.ingest([("notes", [0; 100_000])])?;
    /// scratch.delete("notes")?;
    /// db.compact()?;
    /// assert!(db.stats().row_bytes < 100);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn compact(&self) -> Result<()> {
        self.engine().block_on(self.compact_async())
    }

    /// [`compact`](Self::compact) for async code. Once polled, it goes on even if the future is dropped,
    /// until the database closes.
    pub fn compact_async(&self) -> Pending<()> {
        let db = self.clone();
        Pending::new(async move { db.engine().compact().await })
    }

    /// Makes `dir` a database of its own that holds every commit so far, and returns the last. Writers go on,
    /// and a database that was opened read-only is not changed.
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
        let (db, dir) = (self.clone(), self.directory(dir.as_ref()));
        Pending::new(async move {
            db.engine().read_states.check_open()?;
            db.engine().checkpoint(dir?).await
        })
    }

    /// Takes `dir` for a [`checkpoint`](Self::checkpoint) that is to come later, such as of a database that is
    /// still being filled. Until then, even after a crash, opening it does not create an empty database.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let (staging, published) = (ringwood::Db::open(dir.path().join("staging"))?, dir.path().join("published"));
    /// staging.prepare_checkpoint(&published)?;
    /// assert!(ringwood::Db::open(&published).is_err());
    /// staging.table("users")?.put("ada", "1815")?;
    /// staging.checkpoint(&published)?;
    /// assert_eq!(ringwood::Db::open(&published)?.table_names(), ["users"]);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn prepare_checkpoint(&self, dir: impl AsRef<Path>) -> Result<()> {
        self.engine().read_states.check_open()?;
        self.engine().prepare_checkpoint(self.directory(dir.as_ref())?)
    }
}
