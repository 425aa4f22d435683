//! Parity's `kvdb`: a column is a table, and a transaction is a batch.
//!
//! One case is skipped. `test_io_stats` checks an optional tally of calls and their bytes, which the
//! adapter would have to keep itself, so it would test nothing in the engine.

use crate::fixture::{Fixture, Home};
use kvdb::{DBKeyValue, DBOp, DBTransaction, DBValue, KeyValueDB};
use ringwood::{Batch, Table, Value};
use std::{io, iter};

type Rows<'a> = Box<dyn Iterator<Item = io::Result<DBKeyValue>> + 'a>;

struct Columns {
    tables: Vec<Table>,
    fixture: Fixture,
}

impl Columns {
    fn new(home: Home, count: u32) -> io::Result<Self> {
        let fixture = Fixture::new(home);
        let tables = (0..count).map(|column| fixture.db.table(&column.to_string()));
        Ok(Self { tables: tables.collect::<Result<_, _>>()?, fixture })
    }

    fn table(&self, column: u32) -> io::Result<&Table> {
        let missing = || io::Error::new(io::ErrorKind::NotFound, format!("there is no column {column}"));
        self.tables.get(column as usize).ok_or_else(missing)
    }
}

impl KeyValueDB for Columns {
    fn get(&self, column: u32, key: &[u8]) -> io::Result<Option<DBValue>> {
        Ok(self.table(column)?.get(key)?.map(Vec::from))
    }

    fn get_by_prefix(&self, column: u32, prefix: &[u8]) -> io::Result<Option<DBValue>> {
        Ok(self.iter_with_prefix(column, prefix).next().transpose()?.map(|(_, value)| value))
    }

    fn write(&self, transaction: DBTransaction) -> io::Result<()> {
        let mut batch = Batch::new();
        for operation in transaction.ops {
            let table = self.table(operation.col())?;
            match operation {
                DBOp::Insert { key, value, .. } => batch.put(table, key, value),
                DBOp::Delete { key, .. } => batch.delete(table, key),
                DBOp::DeletePrefix { prefix, .. } => batch.delete_prefix(table, prefix),
            }
        }
        self.fixture.db.write(batch)?;
        Ok(self.fixture.move_rows_home()?)
    }

    fn iter(&self, column: u32) -> Rows<'_> {
        self.iter_with_prefix(column, &[])
    }

    fn iter_with_prefix<'a>(&'a self, column: u32, prefix: &'a [u8]) -> Rows<'a> {
        let owned = |(key, value): (Value, Value)| (key[..].into(), value.into());
        match self.table(column) {
            Ok(table) => Box::new(table.prefix(prefix).map(move |row| Ok(owned(row?)))),
            Err(error) => Box::new(iter::once(Err(error))),
        }
    }
}

macro_rules! cases {
    ($($case:ident: $columns:expr,)*) => {$(
        #[test]
        fn $case() -> io::Result<()> {
            kvdb_shared_tests::$case(&Columns::new(Home::Memtables, $columns)?)?;
            kvdb_shared_tests::$case(&Columns::new(Home::Runs, $columns)?)
        }
    )*};
}

cases! {
    test_complex: 1,
    test_delete_and_get: 1,
    test_delete_prefix: kvdb_shared_tests::DELETE_PREFIX_NUM_COLUMNS,
    test_get_fails_with_non_existing_column: 1,
    test_iter: 1,
    test_iter_with_prefix: 1,
    test_put_and_get: 1,
    test_write_clears_buffered_ops: 1,
}
