use super::{Ledger, Need, Upkeep, supply::Spares};
use crate::{
    base::Result,
    format::{frame::Position, names::LOG_OWNER},
    version::MOST_LAYERS,
};
use futures_util::lock::MutexGuard;
use std::sync::atomic::Ordering::SeqCst;

impl Upkeep {
    /// Waits for the admitted commits, and leaves the files tidy. Returns any failure since opening.
    /// Everything is durable beforehand, so a full disk is no failure here.
    pub async fn close(&self) -> Result<()> {
        let end = self.commits.end_log().await;
        drop(self.delay_close().await);
        if self.check_present().await.is_ok() {
            let _ = self.flush_if_worthwhile().await;
            let failures = self.failed_merges().await;
            self.retry_unreadable().await;
            // Otherwise a program that only ever opens the database for a moment would add layers without end.
            let _ = self
                .merge_until(failures, |ledger| end.is_none() || ledger.version.depth() <= MOST_LAYERS)
                .await;
        }
        self.end_merges().await;
        let _no_flush = self.flushing.lock().await;
        let has_written = self.record_end(end).await || end.is_some();
        self.read_states.close();
        self.commits.release_memory();
        if self.release_segments(Spares::None).await.is_ok() {
            let _ = self.sweep().await;
        }
        let _ = self.note_flushed().await;
        if has_written {
            let _ = self.restore_reserves(&mut *self.ledger.lock().await).await;
        }
        self.ledger.lock().await.manifest_file.close();
        self.commits.check_health()
    }

    /// Keeps the shards running. A job that they dropped would give `Closed`, which says that nothing was written.
    pub async fn delay_close(&self) -> MutexGuard<'_, ()> {
        self.committing.lock().await
    }

    /// Stops writes if the database's files have been deleted or replaced, so that closing says so.
    async fn check_present(&self) -> Result<()> {
        self.commits.check_health()?;
        let log_owner = self.supply.lock().await.dir.location.join(LOG_OWNER);
        self.note_outcome(self.lane().check_present(&log_owner, None).await)?;
        self.check_manifest_present(self.lane(), &*self.ledger.lock().await).await
    }

    /// Closes a database that was opened read-only.
    pub async fn close_unchanged(&self) -> Result<()> {
        self.ledger.lock().await.manifest_file.close();
        self.read_states.close();
        self.commits.release_memory();
        self.commits.check_health()
    }

    async fn end_merges(&self) {
        self.stop_merging.0.store(true, SeqCst);
        self.stop_merging.1.notify();
        self.read_states.chores.notify();
        self.pause_merges().await;
    }

    /// With the log's end in the manifest, damage to even its last group cannot pass for a torn tail.
    /// Says whether there was anything to record.
    async fn record_end(&self, end: Option<Position>) -> bool {
        let progress = self.progress.lock().await.close();
        let supply = self.supply.lock().await;
        let mut ledger = self.ledger.lock().await;
        let (version, mut log) = (ledger.version.clone(), ledger.log.clone());
        end.into_iter().for_each(|end| log.end_at(end));
        log.next_segment = log.next_segment.max(supply.next_id);
        let counters = Some(self.counters()).filter(|counters| counters.commits > 0);
        counters.iter().for_each(|counters| ledger.manifest.head.last_writer = counters.encode());
        let is_news = counters.is_some()
            || (&log.ranges, &log.feed) != (&ledger.manifest.head.log.ranges, &ledger.manifest.head.log.feed);
        ledger.room = crate::manifest::Room::None;
        let is_recorded = if is_news || self.has_unrecorded_expiry(&ledger) {
            self.persist(self.lane(), &mut ledger, version, log, Need::Vital).await.is_ok()
        } else {
            self.commits.check_health().is_ok()
        };
        if let Some(progress) = progress.filter(|_| is_recorded) {
            self.store.delete(self.lane(), progress).await;
        }
        ledger.is_closed = true;
        is_news
    }

    /// Whether a row may have expired that the next opening would revive, if the clock was set back before it.
    fn has_unrecorded_expiry(&self, ledger: &Ledger) -> bool {
        let manifest = &ledger.manifest;
        let may_change = manifest.format_version > 1 && manifest.head.checkpoint_of.is_none();
        may_change
            && (self.commits.has_unflushed_deadlines()
                || ledger
                    .version
                    .has_deadline_between(manifest.head.clock.time, self.lane().timeline().now()))
    }
}
