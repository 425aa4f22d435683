//! Opening a typed table, and recording its encoding.

use super::{TypedTable, conversion};
use crate::{
    base::{Error, ErrorKind, Result, Value},
    db::{Db, Pending, Table, TableOptions, ValueEncoding},
    key::Key,
};

impl Db {
    /// Opens or creates a typed table, as [`table_with`](Self::table_with) does with `K`'s layout among
    /// the options. So it is an error if the table exists with another key type.
    ///
    /// A table keeps the [`ValueEncoding`] that it has. One that `table_with` made without any takes that of its
    /// first row, or CBOR if it is empty.
    pub fn typed_table<K: Key, V>(&self, name: &str, options: TableOptions) -> Result<TypedTable<K, V>> {
        let table = self.table_with(name, self.typed_options(name, with_layout::<K>(options)?)?)?;
        let encoding = table.ensure_encoding()?;
        Ok(TypedTable::new(table, encoding))
    }

    /// [`typed_table`](Self::typed_table) for async code, as [`table_with_async`](Self::table_with_async) is.
    pub fn typed_table_async<K: Key, V>(
        &self,
        name: &str,
        options: TableOptions,
    ) -> Pending<TypedTable<K, V>> {
        let (db, name, options) = (self.clone(), name.to_owned(), with_layout::<K>(options));
        Pending::new(async move {
            let table = db.table_with_async(&name, db.typed_options(&name, options?)?).await?;
            let encoding = table.ensure_encoding_async().await?;
            Ok(TypedTable::new(table, encoding))
        })
    }

    /// Gives a new table its encoding in the commit that creates it.
    fn typed_options(&self, name: &str, options: TableOptions) -> Result<TableOptions> {
        conversion::check_not_midway(self, name)?;
        let takes_default = options.given_value_encoding().is_none() && self.existing_table(name)?.is_none();
        Ok(if takes_default { options.value_encoding(ValueEncoding::Cbor) } else { options })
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

impl Table {
    pub(super) fn value_encoding(&self) -> Option<ValueEncoding> {
        self.keyspace().current_options().given_value_encoding()
    }

    /// The table's encoding, which is stored now if it has none. Its rows may come from an older release's dump.
    pub(super) fn ensure_encoding(&self) -> Result<ValueEncoding> {
        if let Some(encoding) = self.value_encoding() {
            return Ok(encoding);
        }
        let encoding = encoding_of(self.iter().next().transpose()?);
        let options = self.options().placement_only().value_encoding(encoding);
        unless_read_only(self.db().table_with(self.name(), options)).map(|()| encoding)
    }

    async fn ensure_encoding_async(&self) -> Result<ValueEncoding> {
        if let Some(encoding) = self.value_encoding() {
            return Ok(encoding);
        }
        let encoding = encoding_of(self.iter().stream().next().await.transpose()?);
        let options = self.options().placement_only().value_encoding(encoding);
        unless_read_only(self.db().table_with_async(self.name(), options).await).map(|()| encoding)
    }
}

fn encoding_of(first_row: Option<(Value, Value)>) -> ValueEncoding {
    first_row.map_or(ValueEncoding::Cbor, |(_, value)| ValueEncoding::of(&value))
}

/// A database that takes no writes cannot mix encodings, so it need not store the choice.
fn unless_read_only(stored: Result<Table>) -> Result<()> {
    match stored {
        Err(error) if error.kind() != ErrorKind::ReadOnly => Err(error),
        _ => Ok(()),
    }
}
