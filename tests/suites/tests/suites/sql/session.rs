//! One connection: the tables that hold everything, and the transaction in progress.

use crate::fixture::Fixture;
use gluesql_core::{
    chrono::NaiveDateTime,
    data::{Key, Schema, Value},
    error::{Error, Result},
    store::{self, AlterTable, CustomFunction, CustomFunctionMut},
};
use ringwood::{
    Batch, TableOptions, Transaction, TypedReader, TypedTable,
    key::{Blob, Str, TerminatedBlob, VarString},
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub schema: Schema,
    pub created: NaiveDateTime,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    /// GlueSQL can turn a key into sortable bytes, but not back.
    pub key: Key,
    pub values: Vec<Value>,
    /// Each index's name and the row's place in it, which an altered schema could no longer work out.
    pub entries: Vec<(String, Vec<u8>)>,
}

/// A SQL table is a prefix of these tables, so that a rollback undoes `CREATE`, `ALTER` and `DROP` too.
pub struct Session {
    /// By table.
    pub definitions: TypedTable<Str, Definition>,
    /// By table and key.
    pub rows: TypedTable<(VarString, Blob), Row>,
    /// By table, index, indexed value and key.
    pub entries: TypedTable<(VarString, VarString, TerminatedBlob, Blob), ()>,
    transaction: Option<Transaction>,
    fixture: Fixture,
}

impl Session {
    pub fn new(fixture: Fixture) -> ringwood::Result<Self> {
        Ok(Self {
            definitions: fixture.db.typed_table("definitions", TableOptions::new())?,
            rows: fixture.db.typed_table("rows", TableOptions::new())?,
            entries: fixture.db.typed_table("entries", TableOptions::new())?,
            transaction: None,
            fixture,
        })
    }

    /// GlueSQL plans a statement before it begins the statement's transaction.
    pub fn read<K, V>(&self, table: &TypedTable<K, V>) -> TypedReader<K, V> {
        self.transaction.as_ref().map_or_else(|| TypedReader::clone(table), |open| table.within(open))
    }

    pub fn write(&self, fill: impl FnOnce(&mut Batch)) -> Result<()> {
        let mut batch = Batch::new();
        fill(&mut batch);
        self.transaction.as_ref().map(|open| open.write(&batch)).ok_or_else(no_transaction)
    }
}

impl store::Transaction for Session {
    /// Says whether the statement must end the transaction.
    fn begin(&mut self, autocommit: bool) -> Result<bool> {
        if self.transaction.is_none() {
            self.transaction = Some(self.fixture.db.begin());
            return Ok(autocommit);
        }
        if autocommit { Ok(false) } else { Err(failure("transactions cannot be nested")) }
    }

    fn rollback(&mut self) -> Result<()> {
        self.transaction.take().map(drop).ok_or_else(no_transaction)
    }

    fn commit(&mut self) -> Result<()> {
        self.transaction.take().ok_or_else(no_transaction)?.commit().map_err(failure)?;
        self.fixture.move_rows_home().map_err(failure)
    }
}

impl AlterTable for Session {}
impl CustomFunction for Session {}
impl CustomFunctionMut for Session {}

pub fn failure(cause: impl ToString) -> Error {
    Error::StorageMsg(cause.to_string())
}

fn no_transaction() -> Error {
    failure("no transaction is in progress")
}
