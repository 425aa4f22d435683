use super::{Batch, Cursor, Db, Iter, KeyBounds, Pending, TableOptions, keyspace::Keyspace, reader::Reader};
use crate::{
    base::{Result, Seq, Timestamp, Value},
    io::Timeline,
    shard::Via,
};
use std::{fmt, sync::Arc, time::Duration};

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
pub struct Table(Arc<(Db, Arc<Keyspace>)>);

impl Table {
    pub(super) fn new(db: &Db, keyspace: Arc<Keyspace>) -> Self {
        Self(Arc::new((db.clone(), keyspace)))
    }

    #[inline]
    pub(super) fn db(&self) -> &Db {
        &self.0.0
    }

    #[inline]
    pub(super) fn keyspace(&self) -> &Arc<Keyspace> {
        &self.0.1
    }

    #[inline]
    pub(super) fn reader(&self) -> Reader<'_> {
        Reader { table: self, read_point: None }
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

    fn batch(&self, fill: impl FnOnce(&mut Batch)) -> Batch {
        let mut batch = Batch::new();
        fill(&mut batch);
        batch
    }

    /// Sets a key's value, which is durable on return.
    ///
    /// Each call waits for a sync, which it shares with the other writes in flight. One thread with many rows
    /// to store is far faster with a [`Batch`], or with [`Db::submit`].
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// let first = users.put("ada", "1815")?;
    /// let second = users.put(7u64.to_be_bytes(), vec![1, 2, 3])?;
    /// assert!(first < second && second <= db.durable_seq());
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<Seq> {
        self.db().write(self.batch(|batch| batch.put(self, key, value)))
    }

    /// [`put`](Self::put) for async code, as [`Db::write_async`] describes.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let users = db.table_async("users").await?;
    /// users.put_async("ada", "1815").await?;
    /// assert!(users.get_async("ada").await?.is_some());
    /// # Ok::<(), ringwood::Error>(())
    /// # })?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put_async(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Pending<Seq> {
        self.db().write_async(self.batch(|batch| batch.put(self, key, value)))
    }

    /// Sets a key's value for `ttl` from now, as [`Batch::put_with_ttl`] does.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let sessions = db.table("sessions")?;
    /// sessions.put_with_ttl("7f3a", "ada", std::time::Duration::from_secs(1800))?;
    /// assert!(sessions.get("7f3a")?.is_some());
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn put_with_ttl(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>, ttl: Duration) -> Result<Seq> {
        self.db().write(self.batch(|batch| batch.put_with_ttl(self, key, value, ttl)))
    }

    /// [`put_with_ttl`](Self::put_with_ttl) for async code.
    pub fn put_with_ttl_async(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        ttl: Duration,
    ) -> Pending<Seq> {
        self.db().write_async(self.batch(|batch| batch.put_with_ttl(self, key, value, ttl)))
    }

    /// Removes a key if it is there, durably.
    pub fn delete(&self, key: impl AsRef<[u8]>) -> Result<Seq> {
        self.db().write(self.batch(|batch| batch.delete(self, key)))
    }

    /// [`delete`](Self::delete) for async code, as [`Db::write_async`] describes.
    pub fn delete_async(&self, key: impl AsRef<[u8]>) -> Pending<Seq> {
        self.db().write_async(self.batch(|batch| batch.delete(self, key)))
    }

    /// A key's value.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// users.put("ada", "")?;
    /// assert_eq!(users.get("ada")?.as_deref(), Some(&[][..])); // an empty value is not an absent one
    /// assert_eq!(users.get("grace")?, None);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    #[inline]
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Value>> {
        self.reader().get(key.as_ref())
    }

    /// Lends a key's value to `read`, which saves copying it.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let pages = ringwood::Db::open(dir.path())?.table("pages")?;
    /// pages.put("home", "<p>Hello</p>")?;
    /// assert_eq!(pages.get_with("home", |page| page.len())?, Some(12));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    #[inline]
    pub fn get_with<T>(&self, key: impl AsRef<[u8]>, read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        self.reader().get_with(key.as_ref(), read)
    }

    /// [`get`](Self::get) for async code: a shard reads whatever is not in memory.
    pub fn get_async(&self, key: impl AsRef<[u8]>) -> Pending<Option<Value>> {
        let (table, key) = (self.clone(), self.keyspace().stored_key(key.as_ref()));
        Pending::new(async move { table.reader().get_async(key).await })
    }

    /// The values of several keys at one moment, in the order asked. Their disk reads are in flight together.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// users.put("ada", "1815")?;
    /// let born = users.get_many(["grace", "ada"])?;
    /// assert_eq!((born[0].as_deref(), born[1].as_deref()), (None, Some(&b"1815"[..])));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn get_many<K: AsRef<[u8]>>(&self, keys: impl IntoIterator<Item = K>) -> Result<Vec<Option<Value>>> {
        self.reader().get_many(keys)
    }

    /// [`get_many`](Self::get_many) for async code.
    pub fn get_many_async<K: AsRef<[u8]>>(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> Pending<Vec<Option<Value>>> {
        let (table, keys): (_, Vec<Value>) =
            (self.clone(), keys.into_iter().map(|key| key.as_ref().into()).collect());
        Pending::new(async move { table.reader().get_many_via(&keys, Via::Shard).await })
    }

    /// All rows, in key order. A hashed table with no ordered index gives them in token order.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// for (name, born) in [("ada", "1815"), ("alan", "1912"), ("grace", "1906")] {
    ///     users.put(name, born)?;
    /// }
    /// let names: Vec<_> = users.iter().rev().map(|row| Ok(row?.0.to_vec())).collect::<ringwood::Result<_>>()?;
    /// assert_eq!(names, [&b"grace"[..], b"alan", b"ada"]);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn iter(&self) -> Iter {
        self.range(..)
    }

    /// The rows in a range, in key order.
    /// In a hashed table with no ordered index, a range that spans partitions is an error, but for `..`.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// for (name, born) in [("ada", "1815"), ("alan", "1912"), ("grace", "1906")] {
    ///     users.put(name, born)?;
    /// }
    /// assert_eq!(users.range("a".."b").count(), 2);
    /// let (name, _) = users.range(..="alan").next_back().unwrap()?;
    /// assert_eq!(&*name, b"alan");
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn range(&self, range: impl KeyBounds) -> Iter {
        self.reader().range(range.bounds())
    }

    /// The rows whose keys begin with `prefix`, as [`range`](Self::range) gives them.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let users = db.table("users")?;
    /// for (name, born) in [("ada", "1815"), ("alan", "1912"), ("grace", "1906")] {
    ///     users.put(name, born)?;
    /// }
    /// for row in users.prefix("a") {
    ///     let (name, born) = row?;
    ///     assert!(name.starts_with(b"a") && born.len() == 4);
    /// }
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn prefix(&self, prefix: impl AsRef<[u8]>) -> Iter {
        self.reader().prefix(prefix.as_ref())
    }

    /// A cursor over the rows that [`iter`](Self::iter) gives. In token order it cannot seek.
    pub fn cursor(&self) -> Cursor {
        self.reader().cursor()
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").field(&self.name()).finish()
    }
}
