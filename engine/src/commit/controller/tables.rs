use crate::base::{Error, ErrorKind, Result, TableId};
use std::sync::Arc;

/// The tables that batches may write to.
#[derive(Default)]
pub(crate) struct WritableTables {
    /// Ascending.
    ids: Arc<Vec<TableId>>,
}

impl WritableTables {
    pub fn allow(&mut self, table: TableId) {
        if let Err(at) = self.ids.binary_search(&table) {
            Arc::make_mut(&mut self.ids).insert(at, table);
        }
    }

    /// Refuses batches that name the table, as if it had been dropped.
    pub fn forbid(&mut self, table: TableId) {
        if let Ok(at) = self.ids.binary_search(&table) {
            Arc::make_mut(&mut self.ids).remove(at);
        }
    }

    pub(super) fn ids(&self) -> Arc<Vec<TableId>> {
        self.ids.clone()
    }

    #[inline]
    pub fn check(&self, tables: &[TableId]) -> Result<()> {
        if tables.iter().all(|table| self.ids.binary_search(table).is_ok()) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::TableDropped, "the batch writes to a table that has been dropped"))
    }
}
