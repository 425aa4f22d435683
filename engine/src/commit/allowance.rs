use super::encoded::EncodedBatch;
use crate::base::TableId;
use std::sync::Arc;

/// Room that the gate has granted in advance, so that ordinary batches can be admitted without a look at its state.
/// The gate takes it back, and counts what was used, whenever it locks that state.
#[derive(Default)]
pub(super) struct Allowance {
    /// Those that may be written to, ascending. `None` if nothing is granted.
    tables: Option<Arc<Vec<TableId>>>,
    charge: u32,
    used: Used,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Used {
    pub charge: u32,
    pub rows: u32,
    pub has_deadlines: bool,
}

impl Allowance {
    pub fn new(tables: Arc<Vec<TableId>>, charge: usize) -> Self {
        Self { tables: Some(tables), charge: charge.try_into().unwrap_or(u32::MAX), used: Used::default() }
    }

    #[inline]
    pub fn covers(&self, batch: &EncodedBatch) -> bool {
        let Some(tables) = &self.tables else { return false };
        batch.charge() <= (self.charge - self.used.charge) as usize
            && batch.tables().iter().all(|table| tables.binary_search(table).is_ok())
    }

    /// It must cover the batch.
    #[inline]
    pub fn spend(&mut self, batch: &EncodedBatch) {
        self.used.charge += batch.charge() as u32;
        self.used.rows += batch.operations() as u32;
        self.used.has_deadlines |= batch.has_deadlines();
    }

    /// Leaves nothing granted, and returns what was used if any was.
    #[inline]
    pub fn revoke(&mut self) -> Option<Used> {
        Some(std::mem::take(self).used).filter(|used| used.charge > 0)
    }
}
