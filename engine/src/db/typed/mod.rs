//! Tables with tuple keys and serde values, on top of tables of bytes.

mod batch;
mod encoding;
mod iter;
mod reader;

pub use batch::TypedBatch;
pub use encoding::ValueEncoding;
pub use iter::TypedIter;
pub use reader::TypedReader;

use super::{Batch, Db, Pending, Snapshot, Table, TableOptions, Transaction};
use crate::{
    base::{Error, Result, Seq},
    key::{AsKey, Key},
};
use reader::Source;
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
/// The key's layout is stored with the table, but the value's type is not. Values are in the
/// [`postcard`] format, which holds fields in order, with no names or types.
///
/// - It is safe to rename fields and variants, and to add variants at the end of an enum. So make `V`
///   an enum of its versions if it may have to change.
/// - Adding, removing, reordering or retyping fields needs every row to be rewritten.
/// - A value that is not exactly one `V`, with no bytes missing or left over, is an `InvalidInput` error.
///   But bytes that happen to fit both types cannot be told apart: the `u32` 2 reads as the `i32` 1.
/// - Serde's `flatten`, `untagged`, `tag` and `skip_serializing_if` need a format that describes itself,
///   and must not be used.
pub struct TypedTable<K, V>(TypedReader<K, V>);

impl Db {
    /// Opens or creates a typed table, as [`table_with`](Self::table_with) does with `K`'s layout among
    /// the options. So it is an error if the table exists with another key type.
    pub fn typed_table<K: Key, V>(&self, name: &str, options: TableOptions) -> Result<TypedTable<K, V>> {
        self.table_with(name, with_layout::<K>(options)?).map(TypedTable::new)
    }

    /// [`typed_table`](Self::typed_table) for async code, as [`table_with_async`](Self::table_with_async) is.
    pub fn typed_table_async<K: Key, V>(
        &self,
        name: &str,
        options: TableOptions,
    ) -> Pending<TypedTable<K, V>> {
        let table = with_layout::<K>(options).map(|options| self.table_with_async(name, options));
        Pending::new(async move { table?.await.map(TypedTable::new) })
    }
}

fn with_layout<K: Key>(options: TableOptions) -> Result<TableOptions> {
    let layout = K::layout();
    if let Some(other) = options.key_layout.as_ref().filter(|&other| *other != layout) {
        return Err(Error::invalid(format!(
            "the options have key layout {other}, but the key type's is {layout}"
        )));
    }
    Ok(options.key_layout(layout))
}

impl<K, V> TypedTable<K, V> {
    fn new(table: Table) -> Self {
        Self(TypedReader::new(table, Source::Latest))
    }

    /// The same table as bytes, which has its name, options, tokens and vnodes.
    pub fn raw(&self) -> &Table {
        &self.0.table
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
        TypedReader::new(self.raw().clone(), Source::Snapshot(snapshot.clone()))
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
        TypedReader::new(self.raw().clone(), Source::Transaction(transaction.share().into()))
    }
}

impl<K: Key, V: Serialize> TypedTable<K, V> {
    /// Sets a key's value, which is durable on return.
    pub fn put(&self, key: impl AsKey<K>, value: &V) -> Result<Seq> {
        self.raw().db().write(self.batch(|batch| batch.put(key, value)))
    }

    /// [`put`](Self::put) for async code, as [`Db::write_async`] describes.
    pub fn put_async(&self, key: impl AsKey<K>, value: &V) -> Pending<Seq> {
        self.raw().db().write_async(self.batch(|batch| batch.put(key, value)))
    }

    /// Removes a key if it is there, durably.
    pub fn delete(&self, key: impl AsKey<K>) -> Result<Seq> {
        self.raw().db().write(self.batch(|batch| batch.delete(key)))
    }

    /// [`delete`](Self::delete) for async code, as [`Db::write_async`] describes.
    pub fn delete_async(&self, key: impl AsKey<K>) -> Pending<Seq> {
        self.raw().db().write_async(self.batch(|batch| batch.delete(key)))
    }

    fn batch(&self, fill: impl FnOnce(&mut TypedBatch<'_, K, V>)) -> Batch {
        let mut batch = Batch::new();
        fill(&mut batch.typed(self));
        batch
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
