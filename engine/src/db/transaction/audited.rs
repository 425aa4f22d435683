use super::contest::{Contest, Sight, Try};
use crate::{
    base::Result,
    commit::{Admitted, Manner, Reads},
    db::{Batch, Db},
    io::Lane,
};
use std::future::ready;

impl Db {
    /// A batch that writes to a table with history depends on what it replaces, as a transaction does.
    pub(in crate::db) async fn submit_audited(
        &self,
        batch: Batch,
        manner: Manner,
        lane: &Lane,
    ) -> Result<Admitted> {
        let attempt = |_| ready(Ok(Try { batch: batch.clone(), reads: Reads::default(), outcome: () }));
        Ok(Contest::new(self, manner).run(Sight::Admitted, lane, attempt).await?.0)
    }
}
