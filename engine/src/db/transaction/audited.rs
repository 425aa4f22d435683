use super::retry_loop::{ReadView, RetryLoop, Try};
use crate::{
    base::Result,
    commit::{Admitted, ReadSet, WriteMode},
    db::{Batch, Db},
    io::Lane,
};
use std::future::ready;

impl Db {
    /// A batch that writes to a table with history depends on what it replaces, as a transaction does.
    pub(in crate::db) async fn submit_audited(
        &self,
        batch: Batch,
        mode: WriteMode,
        lane: &Lane,
    ) -> Result<Admitted> {
        let attempt = |_| ready(Ok(Try { batch: batch.clone(), reads: ReadSet::default(), outcome: () }));
        Ok(RetryLoop::new(self, mode).run(ReadView::Admitted, lane, attempt).await?.0)
    }
}
