//! Reading a table as it is now.

use super::{Cursor, Iter, KeyBounds, Pending, Table};
use crate::{
    base::{Result, Value},
    engine::Via,
};

impl Table {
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
        let table = self.clone();
        let keys: Vec<Value> = keys.into_iter().map(|key| key.as_ref().into()).collect();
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
