use super::Upkeep;
use crate::base::Result;

impl Upkeep {
    /// Flushes, and merges until nothing that was dead when it began is left on disk. Only one may run at a time.
    pub async fn compact(&self) -> Result<()> {
        self.flush_all().await?;
        let failures = self.failed_merges().await;
        self.retry_unreadable().await;
        let compacted = async {
            // The first pass drops dead rows, which shows the second which blob files have dead values.
            for _pass in 0..2 {
                let before = self.store.next_file();
                self.ledger.lock().await.compacting_before = Some(before);
                self.merge_until(failures, |ledger| {
                    ledger.version.is_compact(before, &self.expiry_horizon(ledger))
                })
                .await?;
            }
            self.sweep().await?;
            // This comes last, because it gives up prepared segments, which on a full disk are all that deletes have.
            let first_new_segment = self.restart_log().await?;
            self.flush_through(self.commits.last()).await?;
            self.delete_log_before(first_new_segment).await?;
            self.sweep().await
        };
        let compacted = compacted.await;
        self.ledger.lock().await.compacting_before = None;
        self.read_states.chores.notify();
        compacted
    }
}
