//! The handle of an open database. Each feature adds its methods in its own file.

use super::{Pending, catalog::Catalog};
use crate::{
    base::{Error, Result},
    engine::Engine,
};
use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

/// How the platform makes a path absolute.
pub(super) type Absolute = fn(&Path) -> io::Result<PathBuf>;

/// An absolute path, for a directory that the caller has named.
pub(super) fn directory(absolute: Absolute, path: &Path) -> Result<PathBuf> {
    absolute(path).map_err(|cause| Error::invalid(format!("cannot use {path:?} as a directory: {cause}")))
}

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
    pub(super) fn start(engine: Engine, absolute: Absolute) -> Result<Self> {
        let db = Self(Arc::new(Shared { catalog: Arc::new(Catalog::new(&engine)), engine, absolute }));
        db.0.catalog.load(db.engine()).inspect_err(|error| db.engine().lifecycle.fail(error))?;
        Ok(db)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub(super) fn catalog(&self) -> &Arc<Catalog> {
        &self.0.catalog
    }

    pub(super) fn directory(&self, path: &Path) -> Result<PathBuf> {
        directory(self.0.absolute, path)
    }

    pub(super) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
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
