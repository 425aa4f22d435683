use crate::base::{Error, ErrorKind, Result, TableId};

/// The tables that batches may write to.
#[derive(Default)]
pub(crate) struct WritableTables {
    /// Ascending.
    ids: Vec<TableId>,
}

impl WritableTables {
    pub fn allow(&mut self, table: TableId) {
        if let Err(at) = self.ids.binary_search(&table) {
            self.ids.insert(at, table);
        }
    }

    /// Refuses batches that name the table, as if it had been dropped.
    pub fn forbid(&mut self, table: TableId) {
        if let Ok(at) = self.ids.binary_search(&table) {
            self.ids.remove(at);
        }
    }

    #[inline]
    pub fn check(&self, tables: &[TableId]) -> Result<()> {
        if tables.iter().all(|table| self.ids.binary_search(table).is_ok()) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::TableDropped, "the batch writes to a table that has been dropped"))
    }
}
