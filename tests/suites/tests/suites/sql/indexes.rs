//! Making, dropping, choosing and scanning secondary indexes. Writing a row keeps its entries.

use super::session::{Session, failure};
use gluesql_core::{
    ast::{IndexOperator, OrderByExpr},
    chrono::Utc,
    data::{Schema, SchemaIndex, SchemaIndexOrd, Value},
    error::{IndexError, Result},
    plan::StatementPlan,
    planner,
    store::{Index, IndexMut, Planner, RowIter, Store, StoreMut},
};
use ringwood::key::ByteBounds;
use std::ops::Bound::{Excluded, Included, Unbounded};

impl Session {
    fn reindex(&mut self, schema: &Schema) -> Result<()> {
        self.insert_schema(schema)?;
        let rows = self.scan_data(&schema.table_name)?.collect::<Result<_>>()?;
        self.insert_data(&schema.table_name, rows)
    }
}

impl IndexMut for Session {
    fn create_index(&mut self, table: &str, name: &str, column: &OrderByExpr) -> Result<()> {
        let mut schema = self.schema(table)?;
        if schema.indexes.iter().any(|index| index.name == name) {
            return Err(IndexError::IndexNameAlreadyExists(name.into()).into());
        }
        schema.indexes.push(SchemaIndex {
            name: name.into(),
            expr: column.expr.clone(),
            order: SchemaIndexOrd::Both,
            created: Utc::now().naive_utc(),
        });
        self.reindex(&schema)
    }

    fn drop_index(&mut self, table: &str, name: &str) -> Result<()> {
        let mut schema = self.schema(table)?;
        let position = schema.indexes.iter().position(|index| index.name == name);
        schema.indexes.remove(position.ok_or_else(|| IndexError::IndexNameDoesNotExist(name.into()))?);
        self.reindex(&schema)
    }
}

impl Index for Session {
    fn scan_indexed_data(
        &self,
        table: &str,
        index: &str,
        ascending: Option<bool>,
        condition: Option<(&IndexOperator, Value)>,
    ) -> Result<RowIter<'_>> {
        let entries = self.read(&self.entries).range((table, index), bounds(condition)?);
        let rows = self.read(&self.rows);
        let found = entries.map(move |entry| {
            let ((table, _, _, key), ()) = entry.map_err(failure)?;
            let row = rows.get((table, key)).map_err(failure)?;
            let row = row.ok_or(IndexError::ConflictOnEmptyIndexValueScan)?;
            Ok((row.key, row.values))
        });
        Ok(if ascending == Some(false) { Box::new(found.rev()) } else { Box::new(found) })
    }
}

fn bounds(condition: Option<(&IndexOperator, Value)>) -> Result<ByteBounds> {
    let Some((operator, value)) = condition else { return Ok((Unbounded, Unbounded)) };
    let value = value.to_cmp_be_bytes()?;
    Ok(match operator {
        IndexOperator::Eq => (Included(value.clone()), Included(value)),
        IndexOperator::Gt => (Excluded(value), Unbounded),
        IndexOperator::GtEq => (Included(value), Unbounded),
        IndexOperator::Lt => (Unbounded, Excluded(value)),
        IndexOperator::LtEq => (Unbounded, Included(value)),
    })
}

/// The default steps, with `plan_index` among them.
impl Planner for Session {
    fn plan(&self, statement: StatementPlan) -> Result<StatementPlan> {
        let schemas = planner::fetch_schema_map(self, &statement)?;
        planner::validate(&schemas, &statement)?;
        let statement = planner::plan_schemaless(&schemas, statement)?;
        let statement = planner::plan_primary_key(&schemas, statement);
        let statement = planner::plan_index(&schemas, statement);
        Ok(planner::plan_aggregate(planner::plan_hash_join(&schemas, statement)))
    }
}
