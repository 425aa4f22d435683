use super::{TypedIter, codec::Codec};
use crate::{
    base::{Result, Value},
    db::{Iter, Pending, Snapshot, Table, Transaction},
    engine::Via,
    io::at_once,
    key::{AsKey, ByteBounds, Key, Ordered, PartRange, Prefix, prefix_bounds},
};
use serde::de::DeserializeOwned;
use std::{fmt, marker::PhantomData, ops::Bound, sync::Arc, time::SystemTime};

/// The reads of a [`TypedTable`](super::TypedTable): of its latest rows, or [`at`](super::TypedTable::at)
/// a snapshot, or [`within`](super::TypedTable::within) a transaction.
pub struct TypedReader<K, V> {
    table: Table,
    codec: Codec,
    source: Source,
    types: PhantomData<fn(K) -> V>,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Latest,
    Snapshot(Snapshot),
    Transaction(Arc<Transaction>),
}

impl<K, V> TypedReader<K, V> {
    pub(super) fn new(table: Table, codec: Codec, source: Source) -> Self {
        Self { table, codec, source, types: PhantomData }
    }

    pub(super) fn with_source(&self, source: Source) -> Self {
        Self::new(self.table.clone(), self.codec.clone(), source)
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    pub(super) fn codec(&self) -> &Codec {
        &self.codec
    }
}

impl<K: Key, V: DeserializeOwned> TypedReader<K, V> {
    /// A key's value.
    pub fn get(&self, key: impl AsKey<K>) -> Result<Option<V>> {
        let key = K::encode(key)?;
        self.codec.decode_found(match &self.source {
            Source::Snapshot(snapshot) => snapshot.get(&self.table, key)?,
            Source::Transaction(transaction) => transaction.get(&self.table, key)?,
            Source::Latest => self.table.get(key)?,
        })
    }

    /// [`get`](Self::get) for async code: a shard reads whatever is not in memory.
    pub fn get_async(&self, key: impl AsKey<K>) -> Pending<Option<V>> {
        let lookup: Result<Pending<Option<Value>>> = K::encode(key).map(|key| match &self.source {
            Source::Snapshot(snapshot) => snapshot.get_async(&self.table, key),
            Source::Transaction(transaction) => transaction.get_async(&self.table, key),
            Source::Latest => self.table.get_async(key),
        });
        let codec = self.codec.clone();
        Pending::new(async move { codec.decode_found(lookup?.await?) })
    }

    /// A key's value, and when it expires if it ever does. [`TypedBatch::put_until`](super::TypedBatch::put_until)
    /// can then keep that deadline.
    pub fn get_with_deadline(&self, key: impl AsKey<K>) -> Result<Option<(V, Option<SystemTime>)>> {
        at_once(self.read_with_deadline(&K::encode(key)?, Via::Caller))
    }

    /// [`get_with_deadline`](Self::get_with_deadline) for async code.
    pub fn get_with_deadline_async(&self, key: impl AsKey<K>) -> Pending<Option<(V, Option<SystemTime>)>>
    where
        K: 'static,
        V: 'static,
    {
        let (reader, key) = (self.clone(), K::encode(key));
        Pending::new(async move { reader.read_with_deadline(&key?, Via::Shard).await })
    }

    async fn read_with_deadline(&self, key: &[u8], via: Via) -> Result<Option<(V, Option<SystemTime>)>> {
        let (key, lane) = (self.table.keyspace().stored_key(key)?, self.table.db().engine().lane(via));
        let found = match &self.source {
            Source::Snapshot(snapshot) => snapshot.reader(&self.table)?.row(lane, &key).await?,
            Source::Transaction(transaction) => transaction.read(&self.table, Ok(key), via).await?,
            Source::Latest => self.table.reader().row(lane, &key).await?,
        };
        let found = self.table.with_system_time(found);
        found.map(|(value, deadline)| Ok((self.codec.decode(&value)?, deadline))).transpose()
    }

    /// The values of several keys at one moment, in the order asked. Their disk reads are in flight together.
    pub fn get_many(&self, keys: impl IntoIterator<Item: AsKey<K>>) -> Result<Vec<Option<V>>> {
        let keys: Vec<Vec<u8>> = keys.into_iter().map(K::encode).collect::<Result<_>>()?;
        let values = match &self.source {
            Source::Snapshot(snapshot) => snapshot.get_many(&self.table, keys)?,
            Source::Transaction(transaction) => transaction.get_many(&self.table, keys)?,
            Source::Latest => self.table.get_many(keys)?,
        };
        values.into_iter().map(|value| self.codec.decode_found(value)).collect()
    }

    /// All rows, in key order. A hashed table with no ordered index gives them in token order.
    pub fn iter(&self) -> TypedIter<K, V> {
        self.rows(Ok((Bound::Unbounded, Bound::Unbounded)))
    }

    /// The rows whose keys begin with these values, in key order.
    /// In a hashed table with no ordered index, a prefix that spans partitions is an error.
    pub fn prefix(&self, prefix: impl Prefix<K>) -> TypedIter<K, V> {
        self.rows(prefix_bounds(prefix))
    }

    /// The rows of a [`prefix`](Self::prefix) whose next part is in `range`, which goes from the least
    /// value to the greatest even if the part is descending.
    ///
    /// ```
    /// # use ringwood::{TableOptions, TypedTable, key::{FixedLong, VarString}};
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let steps: TypedTable<(VarString, FixedLong), u32> = db.typed_table("steps", TableOptions::new())?;
    /// for (day, count) in [(1, 9000), (2, 4000), (3, 7000)] {
    ///     steps.put(("ada", day), &count)?;
    /// }
    /// let ((_, day), count) = steps.range(("ada",), ..3).next_back().unwrap()?;
    /// assert_eq!((day, count), (2, 4000));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    ///
    /// It does not compile unless that part is [`Ordered`]:
    ///
    /// ```compile_fail,E0277
    /// # use ringwood::{TypedTable, key::{FixedLongLe, VarString}};
    /// fn early(steps: &TypedTable<(VarString, FixedLongLe), u32>) -> usize {
    ///     steps.range(("ada",), ..3).count()
    /// }
    /// ```
    pub fn range<P: Prefix<K, Next: Ordered>>(
        &self,
        prefix: P,
        range: impl PartRange<P::Next>,
    ) -> TypedIter<K, V> {
        self.rows(K::range(prefix, range))
    }

    fn rows(&self, bounds: Result<ByteBounds>) -> TypedIter<K, V> {
        let rows = match (bounds, &self.source) {
            (Ok(bounds), Source::Transaction(transaction)) => transaction.range(&self.table, bounds),
            (Ok(bounds), Source::Snapshot(snapshot)) => snapshot.range(&self.table, bounds),
            (Ok(bounds), Source::Latest) => self.table.range(bounds),
            (Err(error), _) => Iter::new(Err(error)),
        };
        TypedIter::new(rows, self.codec.clone())
    }
}

impl<K, V> Clone for TypedReader<K, V> {
    fn clone(&self) -> Self {
        self.with_source(self.source.clone())
    }
}

impl<K, V> fmt::Debug for TypedReader<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedReader").field(&self.table.name()).field(&self.source).finish()
    }
}
