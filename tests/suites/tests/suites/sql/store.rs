//! Schemas and rows.

use super::session::{Definition, Row, Session, failure};
use gluesql_core::{
    chrono::Utc,
    data::{Key, Schema, SchemaIndex, Value},
    error::{IndexError, Result},
    executor::{RowContext, evaluate_stateless},
    plan::plan_scalar_expr,
    store::{MetaIter, Metadata, RowIter, Store, StoreMut},
};

impl Session {
    pub fn schema(&self, table: &str) -> Result<Schema> {
        Ok(self.fetch_schema(table)?.ok_or_else(|| IndexError::TableNotFound(table.into()))?)
    }

    fn row(&self, table: &str, key: &Key) -> Result<Option<Row>> {
        self.read(&self.rows).get((table, key.to_cmp_be_bytes()?)).map_err(failure)
    }

    fn remove(&self, table: &str, key: &Key) -> Result<()> {
        let Some(row) = self.row(table, key)? else { return Ok(()) };
        let key = key.to_cmp_be_bytes()?;
        self.write(|batch| {
            batch.typed(&self.rows).delete((table, &key));
            for (index, value) in &row.entries {
                batch.typed(&self.entries).delete((table, index, value, &key));
            }
        })
    }

    fn add(&self, table: &str, row: &Row) -> Result<()> {
        let key = row.key.to_cmp_be_bytes()?;
        self.write(|batch| {
            batch.typed(&self.rows).put((table, &key), row);
            for (index, value) in &row.entries {
                batch.typed(&self.entries).put((table, index, value, &key), &());
            }
        })
    }
}

impl Store for Session {
    fn fetch_schema(&self, table: &str) -> Result<Option<Schema>> {
        Ok(self.read(&self.definitions).get(table).map_err(failure)?.map(|found| found.schema))
    }

    fn fetch_all_schemas(&self) -> Result<Vec<Schema>> {
        self.read(&self.definitions).iter().map(|found| Ok(found.map_err(failure)?.1.schema)).collect()
    }

    fn fetch_data(&self, table: &str, key: &Key) -> Result<Option<Vec<Value>>> {
        Ok(self.row(table, key)?.map(|row| row.values))
    }

    fn scan_data(&self, table: &str) -> Result<RowIter<'_>> {
        let rows = self.read(&self.rows).prefix((table,));
        Ok(Box::new(rows.map(|found| found.map(|(_, row)| (row.key, row.values)).map_err(failure))))
    }
}

impl StoreMut for Session {
    fn insert_schema(&mut self, schema: &Schema) -> Result<()> {
        let earlier = self.read(&self.definitions).get(&schema.table_name).map_err(failure)?;
        let created = earlier.map_or_else(|| Utc::now().naive_utc(), |earlier| earlier.created);
        let definition = Definition { schema: schema.clone(), created };
        self.write(|batch| batch.typed(&self.definitions).put(&schema.table_name, &definition))
    }

    fn delete_schema(&mut self, table: &str) -> Result<()> {
        self.write(|batch| {
            batch.typed(&self.definitions).delete(table);
            batch.typed(&self.rows).delete_prefix((table,));
            batch.typed(&self.entries).delete_prefix((table,));
        })
    }

    /// The rows of a table with no primary key are numbered.
    fn append_data(&mut self, table: &str, rows: Vec<Vec<Value>>) -> Result<()> {
        let last = self.read(&self.rows).prefix((table,)).next_back().transpose().map_err(failure)?;
        let first = match last.map(|(_, row)| row.key) {
            None => 0,
            Some(Key::I64(last)) => last + 1,
            Some(_) => return Err(failure(format!("the rows of {table} are not numbered"))),
        };
        self.insert_data(table, (first..).map(Key::I64).zip(rows).collect())
    }

    fn insert_data(&mut self, table: &str, rows: Vec<(Key, Vec<Value>)>) -> Result<()> {
        let schema = self.schema(table)?;
        rows.into_iter().try_for_each(|(key, values)| {
            self.remove(table, &key)?;
            self.add(table, &Row { key, entries: entries(&schema, &values)?, values })
        })
    }

    fn delete_data(&mut self, table: &str, keys: Vec<Key>) -> Result<()> {
        keys.iter().try_for_each(|key| self.remove(table, key))
    }
}

impl Metadata for Session {
    fn scan_table_meta(&self) -> Result<MetaIter> {
        Ok(Box::new(self.read(&self.definitions).iter().map(|found| {
            let (table, definition) = found.map_err(failure)?;
            Ok((table, [("CREATED".into(), Value::Timestamp(definition.created))].into()))
        })))
    }
}

/// Where a row belongs in each of its table's indexes.
fn entries(schema: &Schema, values: &[Value]) -> Result<Vec<(String, Vec<u8>)>> {
    let columns: Vec<String> =
        schema.column_defs.iter().flatten().map(|column| column.name.clone()).collect();
    let entry = |index: &SchemaIndex| {
        let row = RowContext::RefVecData { columns: &columns, values };
        let value: Value =
            evaluate_stateless(Some(row), &plan_scalar_expr(index.expr.clone()))?.try_into()?;
        Ok((index.name.clone(), value.to_cmp_be_bytes()?))
    };
    schema.indexes.iter().map(entry).collect()
}
