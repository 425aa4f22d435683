use super::{Cursor, Db, Iter, KeyBounds, Pending, Table, TablePart, reader::Reader};
use crate::{
    base::{Error, Result, Seq, Value},
    version::ReadPoint,
};
use std::fmt;

/// All tables as they were at one instant. Its reads are those of [`Table`].
///
/// Rows that expire later do not expire in it. It holds no memtable,
/// but it keeps the files of that instant on disk until its last clone is dropped.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// let users = db.table("users")?;
/// users.put("ada", "1815")?;
/// let snapshot = db.snapshot();
/// users.delete("ada")?;
/// assert!(snapshot.get(&users, "ada")?.is_some());
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    pub(super) read_point: ReadPoint,
    pub(super) db: Db,
}

impl Db {
    /// All tables as they are now.
    pub fn snapshot(&self) -> Snapshot {
        let read_point = self.engine().read_states.read_point(None, &self.engine().caller);
        Snapshot { read_point, db: self.clone() }
    }
}

impl Snapshot {
    /// The last commit that it sees.
    pub fn seq(&self) -> Seq {
        self.read_point.pin.seq
    }

    pub(super) fn reader<'a>(&'a self, table: &'a Table) -> Result<Reader<'a>> {
        if !self.db.is_clone_of(table.db()) {
            return Err(Error::invalid(format!("table {:?} is from another database", table.name())));
        }
        Ok(Reader { table, read_point: Some(&self.read_point) })
    }

    fn rows(&self, table: &Table, select: impl FnOnce(Reader<'_>) -> Iter) -> Iter {
        self.reader(table).map_or_else(|error| Iter::new(Err(error)), select)
    }

    /// As [`Table::get`].
    pub fn get(&self, table: &Table, key: impl AsRef<[u8]>) -> Result<Option<Value>> {
        self.reader(table)?.get(key.as_ref())
    }

    /// As [`Table::get_with`].
    pub fn get_with<T>(
        &self,
        table: &Table,
        key: impl AsRef<[u8]>,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<Option<T>> {
        self.reader(table)?.get_with(key.as_ref(), read)
    }

    /// As [`Table::get_async`].
    pub fn get_async(&self, table: &Table, key: impl AsRef<[u8]>) -> Pending<Option<Value>> {
        let (snapshot, table, key) = (self.clone(), table.clone(), table.keyspace().stored_key(key.as_ref()));
        Pending::new(async move { snapshot.reader(&table)?.get_async(key).await })
    }

    /// As [`Table::get_many`].
    pub fn get_many<K: AsRef<[u8]>>(
        &self,
        table: &Table,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Option<Value>>> {
        self.reader(table)?.get_many(keys)
    }

    /// As [`Table::iter`].
    pub fn iter(&self, table: &Table) -> Iter {
        self.range(table, ..)
    }

    /// As [`Table::range`].
    pub fn range(&self, table: &Table, range: impl KeyBounds) -> Iter {
        self.rows(table, |reader| reader.range(range.bounds()))
    }

    /// As [`Table::prefix`].
    pub fn prefix(&self, table: &Table, prefix: impl AsRef<[u8]>) -> Iter {
        self.rows(table, |reader| reader.prefix(prefix.as_ref()))
    }

    /// As [`TablePart::iter`]. Scanning every part through one snapshot gives one instant of the table.
    pub fn part(&self, part: &TablePart) -> Iter {
        self.rows(part.table(), |reader| part.rows_through(reader))
    }

    /// As [`Table::cursor`].
    pub fn cursor(&self, table: &Table) -> Cursor {
        self.reader(table).map_or_else(|error| Cursor::new(Err(error)), |reader| reader.cursor())
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snapshot").field(&self.seq()).finish()
    }
}
