use super::{Db, TableOptions, keyspace::Keyspace};
use crate::{base::Timestamp, io::Timeline};
use std::{fmt, sync::Arc};

/// A map from keys to values, both of them bytes. Clones share it.
///
/// Reads run on the caller's thread. One that finds its data in memory takes no lock.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// let users = db.table("users")?;
/// users.put("ada", "1815")?;
/// assert_eq!(users.get("ada")?.as_deref(), Some(&b"1815"[..]));
/// users.delete("ada")?;
/// assert_eq!(users.get("ada")?, None);
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Table(Arc<Shared>);

struct Shared {
    db: Db,
    keyspace: Arc<Keyspace>,
}

impl Table {
    pub(super) fn new(db: &Db, keyspace: Arc<Keyspace>) -> Self {
        Self(Arc::new(Shared { db: db.clone(), keyspace }))
    }

    #[inline]
    pub(super) fn db(&self) -> &Db {
        &self.0.db
    }

    #[inline]
    pub(super) fn keyspace(&self) -> &Arc<Keyspace> {
        &self.0.keyspace
    }

    /// The table's name.
    pub fn name(&self) -> &str {
        &self.keyspace().name
    }

    /// Its options.
    pub fn options(&self) -> TableOptions {
        TableOptions::clone(&self.keyspace().current_options())
    }

    #[inline]
    pub(super) fn default_deadline(&self) -> Option<Timestamp> {
        self.keyspace().default_deadline(&self.db().engine().caller)
    }

    pub(super) fn timeline(&self) -> &Timeline {
        self.db().engine().caller.timeline()
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").field(&self.name()).finish()
    }
}
