use super::{TypedBatch, TypedReader, codec::Codec, reader::Source};
use crate::{
    base::{Result, Seq},
    db::{Batch, Pending, Snapshot, Table, Transaction, ValueEncoding},
    key::{AsKey, Key},
};
use serde::Serialize;
use std::{fmt, ops::Deref};

/// A map from keys of the [key type](crate::key) `K` to values of the serde type `V`. Clones share it.
///
/// Its reads are those of [`TypedReader`]. [`Batch::typed`] changes several tables at once, and deletes
/// prefixes and ranges.
///
/// ```
/// use ringwood::key::{Desc, FixedLong, VarString};
/// use ringwood::{TableOptions, TypedTable};
///
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// // Each sensor's readings, latest first.
/// let readings: TypedTable<(VarString, Desc<FixedLong>), f64> =
///     db.typed_table("readings", TableOptions::new())?;
/// readings.put(("attic", 1), &18.5)?;
/// readings.put(("attic", 2), &19.0)?;
/// assert_eq!(readings.get(("attic", 1))?, Some(18.5));
///
/// let ((_, time), degrees) = readings.prefix(("attic",)).next().unwrap()?;
/// assert_eq!((time, degrees), (2, 19.0));
/// # Ok::<(), ringwood::Error>(())
/// ```
///
/// # Changing the value's type
///
/// Values are stored as CBOR, with the names of their fields and variants, and are matched to `V` by those names.
/// A read gives the stored value, or an `InvalidInput` error that names the table. The row is unharmed.
/// The exceptions are inside [tagged, untagged and flattened types](#tagged-untagged-and-flattened-types).
///
/// | change to `V` | an older row |
/// |---|---|
/// | reorder fields, or reorder or add variants | reads |
/// | add a field that is an `Option` or has `#[serde(default)]` | reads |
/// | wrap a type in an `Option` or a newtype | reads |
/// | change a number's type | reads if the new type holds it exactly; a float is never an integer |
/// | rename a field or variant | reads with `#[serde(alias = "old")]`, and is otherwise an error |
/// | remove a field, or mark it `skip_deserializing` | is an error, unless the field stays as `#[serde(default, skip_serializing)] old: IgnoredAny` |
/// | change a tuple's length, or a tuple to a struct | is an error |
/// | anything else | [`copy_into`](Self::copy_into) rewrites the rows as a new type |
///
/// The elements of a tuple have no names, so two that change places are noticed only if their types differ.
///
/// `serde_json::Value`, nested options, maps with any keys, and serde's `tag`, `untagged`, `flatten` and
/// `skip_serializing_if` can all be stored. A put is refused if the value is nested more than 256 levels deep, or if a
/// tagged or flattened type has a 128-bit integer or two fields of one name, since serde could not read it back.
///
/// A put sees only `V`'s `Serialize`, so it cannot tell if `Deserialize` disagrees. Such a row is stored, and gives
/// an error until the type is corrected. [`ValueEncoding::encode`] sees both, so a test can call it to find out.
///
/// | a field with | its rows | write instead |
/// |---|---|---|
/// | `skip_deserializing` | have a field that `V` does not read, like one that was removed | `skip` |
/// | `skip_serializing` or `skip_serializing_if` | lack a field that `V` needs, unless it is an `Option` | the same, and `default` |
///
/// Rows that were put with a `skip_deserializing` field read once it has `default, skip_serializing` instead.
///
/// A `Vec<u8>` is an array of numbers to serde, and takes up to two bytes for each. `serde_bytes` stores it as it is.
///
/// # Tagged, untagged and flattened types
///
/// Serde itself, and not the table, matches the contents of an enum with `tag` or `untagged`, and of a struct with a
/// `flatten` field. There it **skips a stored field that the type lacks, without an error**. So a field that is
/// removed is dropped, and one that is renamed without an `alias` reads as `None` or its default, if it has one.
///
/// To get the error, put `#[serde(deny_unknown_fields)]` on the enum or the outer struct, and on each struct inside it
/// that is not itself flattened. That leaves two gaps. A unit variant of an enum with only `tag` skips all fields, so
/// write it as `Variant {}`. A struct that flattens such an enum, an untagged one or a map cannot have the attribute.
///
/// Serde also rounds numbers there to fit a float. An untagged enum reads as its first variant that fits, and cannot
/// hold a 128-bit integer.
///
/// # Postcard
///
/// Tables made with [`ValueEncoding::Postcard`], and those made by release 0.1.0, hold fields in order with no
/// names or types. [`Db::convert_table`](crate::Db::convert_table) converts them. Until then:
///
/// - Fields and variants may be renamed, and variants added at the end of an enum. After any other change to `V`,
///   bytes that happen to fit are misread: the `u32` 2 reads as the `i32` 1.
/// - `serde_json::Value`, `tag`, `untagged`, `flatten` and `skip_serializing_if` cannot be read back.
pub struct TypedTable<K, V>(TypedReader<K, V>);

impl<K, V> TypedTable<K, V> {
    pub(super) fn new(table: Table, encoding: ValueEncoding) -> Self {
        let codec = Codec::new(&table, encoding);
        Self(TypedReader::new(table, codec, Source::Latest))
    }

    /// The same table as bytes, which has its name, options, tokens and vnodes.
    ///
    /// Its values are in the table's [`encoding`](Self::encoding), and it does not check those that it is given.
    pub fn raw(&self) -> &Table {
        self.0.table()
    }

    /// How its values are stored, which [decodes](ValueEncoding::decode) those from `raw` and the change feed.
    pub fn encoding(&self) -> ValueEncoding {
        self.0.codec().encoding
    }

    /// The table as a snapshot sees it.
    ///
    /// ```
    /// # use ringwood::{TableOptions, TypedTable, key::Str};
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let born: TypedTable<Str, u16> = db.typed_table("born", TableOptions::new())?;
    /// born.put("ada", &1815)?;
    /// let snapshot = db.snapshot();
    /// born.delete("ada")?;
    /// assert_eq!(born.at(&snapshot).get("ada")?, Some(1815));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn at(&self, snapshot: &Snapshot) -> TypedReader<K, V> {
        self.with_source(Source::Snapshot(snapshot.clone()))
    }

    /// The table as a transaction sees it. Write to it there with [`Transaction::write`].
    ///
    /// ```
    /// # use ringwood::{Batch, TableOptions, TypedTable, key::Str};
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let visits: TypedTable<Str, u32> = db.typed_table("visits", TableOptions::new())?;
    /// db.transact(|tx| {
    ///     let mut batch = Batch::new();
    ///     batch.typed(&visits).put("ada", &(visits.within(tx).get("ada")?.unwrap_or(0) + 1));
    ///     tx.write(&batch);
    ///     Ok::<_, ringwood::Error>(())
    /// })?;
    /// assert_eq!(visits.get("ada")?, Some(1));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn within(&self, transaction: &Transaction) -> TypedReader<K, V> {
        self.with_source(Source::Transaction(transaction.share().into()))
    }
}

impl<K: Key, V: Serialize> TypedTable<K, V> {
    /// Sets a key's value, which is durable on return.
    pub fn put(&self, key: impl AsKey<K>, value: &V) -> Result<Seq> {
        self.raw().db().write(self.batch(|batch| batch.put(key, value)))
    }

    /// [`put`](Self::put) for async code, as [`Db::write_async`](crate::Db::write_async) describes.
    pub fn put_async(&self, key: impl AsKey<K>, value: &V) -> Pending<Seq> {
        self.raw().db().write_async(self.batch(|batch| batch.put(key, value)))
    }

    /// Removes a key if it is there, durably.
    pub fn delete(&self, key: impl AsKey<K>) -> Result<Seq> {
        self.raw().db().write(self.batch(|batch| batch.delete(key)))
    }

    /// [`delete`](Self::delete) for async code, as [`Db::write_async`](crate::Db::write_async) describes.
    pub fn delete_async(&self, key: impl AsKey<K>) -> Pending<Seq> {
        self.raw().db().write_async(self.batch(|batch| batch.delete(key)))
    }

    fn batch(&self, fill: impl FnOnce(&mut TypedBatch<'_, K, V>)) -> Batch {
        let mut batch = Batch::new();
        fill(&mut batch.typed(self));
        batch
    }
}

impl Batch {
    /// The way to add changes to a typed table.
    ///
    /// ```
    /// use ringwood::key::{Str, VarLong};
    /// use ringwood::{Batch, TableOptions, TypedTable};
    ///
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// let names: TypedTable<VarLong, String> = db.typed_table("names", TableOptions::new())?;
    /// let ids: TypedTable<Str, i64> = db.typed_table("ids", TableOptions::new())?;
    ///
    /// let mut batch = Batch::new();
    /// batch.typed(&names).put(7, &"ada".to_owned());
    /// batch.typed(&ids).put("ada", &7);
    /// db.write(batch)?;
    /// assert_eq!(ids.get_many(["ada", "bob"])?, [Some(7), None]);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn typed<'a, K, V>(&'a mut self, table: &'a TypedTable<K, V>) -> TypedBatch<'a, K, V> {
        TypedBatch::new(self, table)
    }
}

impl<K, V> Deref for TypedTable<K, V> {
    type Target = TypedReader<K, V>;

    fn deref(&self) -> &TypedReader<K, V> {
        &self.0
    }
}

impl<K, V> Clone for TypedTable<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, V> fmt::Debug for TypedTable<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedTable").field(&self.raw().name()).finish()
    }
}
