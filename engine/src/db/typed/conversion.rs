//! Rewriting a typed table's rows, in another encoding or as another type.
//!
//! A conversion is made of ordinary commits, so followers and snapshots need know nothing of it:
//!
//! 1. The rows are converted into a staging table, which is given its encoding once it has them all.
//! 2. The original is dropped. Until then, a conversion that was interrupted begins again.
//! 3. The rows are copied back under the original's name, and the staging table is dropped.

use super::{TypedTable, codec::Codec};
use crate::{
    base::{Direction, Error, Result},
    db::{Batch, Db, Table, ValueEncoding},
    key::Key,
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use std::ops::Bound::Unbounded;

/// A copy commits once it has this many bytes or rows, which bounds its memory.
const COMMIT_BYTES: usize = 1 << 20;
const COMMIT_ROWS: usize = 10_000;

/// Two conversions of one table would each take the other's staging table for one that a crash had left.
static CONVERTING: Mutex<()> = Mutex::new(());

impl Db {
    /// Converts a typed table of `V`s from postcard, which release 0.1.0 wrote, to CBOR. It keeps its name, options
    /// and deadlines. A table that is absent or already converted is left alone, so call this at every start.
    ///
    /// ```
    /// # use ringwood::{TableOptions, TypedTable, ValueEncoding, key::Str};
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = ringwood::Db::open(dir.path())?;
    /// # let compact = TableOptions::new().value_encoding(ValueEncoding::Postcard);
    /// # db.typed_table::<Str, u16>("born", compact)?.put("ada", &1815)?;
    /// db.convert_table::<u16>("born")?;
    /// let born: TypedTable<Str, u16> = db.typed_table("born", TableOptions::new())?;
    /// assert_eq!(born.get("ada")?, Some(1815));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    ///
    /// It copies the rows twice, through a table named `"NAME (converting)"`. Handles opened earlier give
    /// `TableDropped`: for writes at once, and for reads once the first copy is made. If a row is not a `V`, the
    /// table stays as it was. After a crash, `typed_table` gives all the rows, or an error until this is called again.
    ///
    /// A table that keeps its history is refused, since that cannot be copied. See [`TypedTable::copy_into`].
    pub fn convert_table<V: Serialize + DeserializeOwned>(&self, name: &str) -> Result<()> {
        let _alone = CONVERTING.lock();
        if let Some(original) = self.existing_table(name)?
            && original.ensure_encoding()? == ValueEncoding::Postcard
        {
            replace_with_staging::<V>(&original)?;
        }
        let Some(staging) = full_staging_table(self, name)? else { return Ok(()) };
        let converted = self.table_with(name, staging.options())?;
        copy_rows(&staging, &converted, |value| Ok(value.to_vec()))?;
        self.drop_table(staging.name()).map(drop)
    }
}

impl<K: Key, V: DeserializeOwned> TypedTable<K, V> {
    /// Puts each row into another table, with its deadline and the value that `change` makes of its own.
    ///
    /// It copies the table as it is at the call, in many commits, and changes nothing in it. So a copy that was
    /// interrupted can be made again. Drop this table once it has returned.
    pub fn copy_into<W: Serialize>(
        &self,
        target: &TypedTable<K, W>,
        mut change: impl FnMut(V) -> W,
    ) -> Result<()> {
        let (from, to) = (self.codec(), target.codec());
        copy_rows(self.raw(), target.raw(), |value| to.encode(&change(from.decode(value)?)))
    }
}

fn staging_name(name: &str) -> String {
    format!("{name} (converting)")
}

fn full_staging_table(db: &Db, name: &str) -> Result<Option<Table>> {
    Ok(db.existing_table(&staging_name(name))?.filter(|staging| staging.value_encoding().is_some()))
}

/// Refuses a table whose rows are not all back from its staging table.
pub(super) fn check_not_midway(db: &Db, name: &str) -> Result<()> {
    let encoding = db.existing_table(name)?.and_then(|table| table.value_encoding());
    if encoding == Some(ValueEncoding::Postcard) || full_staging_table(db, name)?.is_none() {
        return Ok(());
    }
    Err(Error::invalid(format!("table {name:?} is partly converted: `Db::convert_table` finishes that")))
}

fn replace_with_staging<V: Serialize + DeserializeOwned>(original: &Table) -> Result<()> {
    let (db, name) = (original.db(), original.name());
    if original.options().history.is_some() {
        return Err(Error::invalid(format!(
            "table {name:?} keeps its history, which converting it would lose"
        )));
    }
    // A write that came after the copy began would be lost. Those already admitted commit before the staging table.
    let (gate, id) = (&db.engine().gate, original.keyspace().id);
    gate.tables().forbid(id);
    if let Err(error) = fill_staging::<V>(original) {
        gate.tables().allow(id);
        // The first error is the one to tell, and the next conversion drops what this leaves.
        let _ = db.drop_table(&staging_name(name));
        return Err(error);
    }
    db.drop_table(name).map(drop)
}

fn fill_staging<V: Serialize + DeserializeOwned>(original: &Table) -> Result<()> {
    let (db, name) = (original.db(), staging_name(original.name()));
    let mut options = original.options().placement_only();
    options.ttl = original.options().ttl;
    db.drop_table(&name)?;
    let staging = db.table_with(&name, options.clone())?;

    let (from, to) =
        (Codec::new(original, ValueEncoding::Postcard), Codec::new(original, ValueEncoding::Cbor));
    copy_rows(original, &staging, |value| {
        let converted = to.encode(&from.decode::<V>(value)?)?;
        // The original is about to go, so each row must be known to be readable.
        to.decode::<V>(&converted)?;
        Ok(converted)
    })?;
    db.table_with(&name, options.value_encoding(ValueEncoding::Cbor)).map(drop)
}

fn copy_rows(from: &Table, to: &Table, mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
    let mut walk = from.reader().walk(from.keyspace().select((Unbounded, Unbounded)))?;
    let mut batch = Batch::new();
    walk.rewind(Direction::Forward);
    while walk.advance()? {
        let (key, value) = walk.row();
        batch.put_row(to, key, &change(value)?, walk.deadline());
        if batch.size() >= COMMIT_BYTES || batch.len() >= COMMIT_ROWS {
            to.db().write(std::mem::take(&mut batch))?;
        }
    }
    to.db().write(batch).map(drop)
}
