//! Committing runs that never went through the log.

use super::{Need, Upkeep};
use crate::{
    base::{Result, Seq, TableId},
    commit::{Bypass, outcome_unknown},
    io::Lane,
    jobs::{SortedRows, write_sorted},
    version::{Flushed, RangeSet},
};

impl Upkeep {
    /// Writes one piece of an ingestion, which has come to `total` bytes with it.
    pub async fn write_ingested(&self, lane: &Lane, sorted: &SortedRows, total: u64) -> Result<Flushed> {
        if self.spare_disk(0).await? < sorted.rows.len() {
            return Err(self.disk_full());
        }
        let version = self.read_states.current()?.version.clone();
        let spacing = version.sample_spacing(total, self.shards.len(), self.store.budget.smallest_vnode);
        write_sorted(&self.store, lane, (sorted, &version), spacing).await
    }

    /// Makes runs the next commit. They must lie above every earlier commit and below every later one, so
    /// writers wait while the memtables are emptied and the manifest is written.
    pub async fn commit_ingested(&self, table: TableId, runs: Vec<Flushed>) -> Result<Seq> {
        self.commits.check_admits(table)?;
        // This leaves little for the flush that writers wait for.
        self.flush_through(self.commits.last()).await?;
        let _hold = self.commits.hold_all();
        self.flush_through(self.commits.last()).await?;

        let _no_flush = self.flushing.lock().await;
        let mut ledger = self.ledger.lock().await;
        self.commits.check_admits(table)?;
        self.prepare_first_write(&mut ledger, Need::Routine).await?;
        let (seq, mut log) = (self.commits.last().plus(1), ledger.log.clone());
        log.bypass(seq, table);
        let vnodes =
            ledger.version.add_generation(ledger.version.vnodes.clone(), seq, &RangeSet::default(), &runs);
        let committed =
            self.commit_version(self.lane(), &mut ledger, (seq, vnodes), log, Need::Routine).await;
        committed.map_err(|error| if error.may_pass() { error } else { outcome_unknown(&error) })?;
        self.commits.bypass(&ledger.version, Bypass::Ingestion)?;
        let bytes = runs.iter().map(|run| run.slice.logical_bytes()).sum();
        self.commits.count_ingested(bytes);
        tracing::info!(%seq, bytes, runs = runs.len(), "ingested rows");
        self.publish(&ledger);
        self.commits.quiet_bell.ring();
        Ok(seq)
    }
}
