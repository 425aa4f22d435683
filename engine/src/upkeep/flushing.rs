use super::{Need, Upkeep, supply::Spares};
use crate::{
    base::{Result, Seq},
    commit::Extent,
    io::Activity,
    jobs::FlushJob,
    version::{Flushed, RangeSet, ReadState},
};
use futures_util::future::join_all;
use std::sync::Arc;

/// When idle or closing, a generation is flushed if it holds or frees at least this many bytes.
const WORTHWHILE: u64 = 2 << 20;
/// With less free space than this many generations, a flush writes so many runs for each shard.
const ROOMY: u64 = 32;
const RUNS_WHEN_CRAMPED: usize = 8;

impl Upkeep {
    /// A task: flushes each generation once it is full, or slows scans down.
    pub async fn run_flusher(&self) {
        let mut failures = 0;
        while self.commits.check_health().is_ok() {
            let chores = self.read_states.chores.listen();
            match self.flush_while(|oldest| oldest.is_frozen || oldest.is_cluttered()).await {
                Ok(()) => {
                    failures = 0;
                    chores.await;
                }
                Err(_) => {
                    self.back_off(self.lane(), failures).await;
                    failures += 1;
                }
            }
        }
    }

    /// Flushes every commit that has been admitted, and deletes the log that held them.
    pub async fn flush_all(&self) -> Result<()> {
        self.flush_through(self.commits.last()).await?;
        self.release_segments(Spares::None).await?;
        self.sweep().await
    }

    pub async fn flush_through(&self, last: Seq) -> Result<()> {
        self.flush_while(|_| {
            self.read_states.current().is_ok_and(|read_state| read_state.version.flushed < last)
        })
        .await
    }

    pub(super) async fn flush_if_worthwhile(&self) -> Result<()> {
        let (last, Some(oldest)) = (self.commits.last(), self.commits.oldest_generation()) else {
            return Ok(());
        };
        let version = self.read_states.current()?.version.clone();
        let freed = version.bytes_freed_by(&oldest.generation, self.lane()).await;
        drop((version, oldest));
        self.flush_while(|oldest| {
            let bytes = freed.max(oldest.charge.max(oldest.log_bytes) as u64);
            oldest.is_frozen || (oldest.last <= last && (bytes >= WORTHWHILE || oldest.range_tombstones > 0))
        })
        .await
    }

    async fn flush_while(&self, is_due: impl Fn(&Extent) -> bool) -> Result<()> {
        loop {
            let _alone = self.flushing.lock().await;
            if !self.commits.oldest_generation().is_some_and(|oldest| is_due(&oldest)) {
                return Ok(());
            }
            self.commits.check_health()?;
            let Some(oldest) = self.commits.begin_flush().await? else { return Ok(()) };
            if let Err(error) = self.note_outcome(self.flush(oldest).await) {
                if error.may_pass() {
                    self.commits.note_flush_has_no_space();
                }
                if error.is_no_space() && self.erase_early().await? {
                    continue;
                }
                return Err(error);
            }
            self.commits.end_flush();
            self.store.forget_demand();
            self.retry.notify();
            self.release_segments(Spares::ForRecycling).await?;
        }
    }

    async fn flush(&self, extent: Extent) -> Result<()> {
        let (version, last, shards) =
            (self.read_states.current()?.version.clone(), extent.last, self.shards.len());
        let mut pins = self.read_states.pins(version.flushed..last);
        let just_before: Vec<_> = pins.extract_if(.., |pin| pin.seq == version.flushed).collect();
        let is_cramped = self.lane().free_space(&self.store.dir).await? / ROOMY < extent.charge as u64;
        let job = FlushJob {
            store: self.store.clone(),
            generation: extent.generation.clone(),

            readers: [last].into_iter().chain(pins.iter().rev().map(|pin| pin.seq)).collect(),
            sample_spacing: version.sample_spacing(
                extent.charge as u64 / 2,
                shards,
                self.store.budget.smallest_vnode,
            ),
            deleted_later: self.read_states.deleted_for_all(last)?.0,
            runs_per_share: if is_cramped { RUNS_WHEN_CRAMPED } else { 1 },
        };
        drop(version);
        let flushed = self.write_runs(job).await?;

        let deleted: RangeSet = extent.generation.range_tombstones().deleted(last).collect();
        let mut ledger = self.ledger.lock().await;
        let (before, mut log) = (ledger.version.clone(), ledger.log.clone());
        log.trim(last, extent.log_end, extent.log_bytes as u64);
        let vnodes = before.shadowed_by(&extent.generation, self.lane()).await;
        let vnodes = before.add_generation(vnodes, last, &deleted, &flushed);
        self.commit_version(self.lane(), &mut ledger, (last, vnodes), log, Need::Routine).await?;
        self.lane().note(Activity::Flush);
        tracing::debug!(through = %last, rows = extent.rows, runs = flushed.len(), "flushed");
        just_before.iter().for_each(|pin| pin.settle(ReadState::of(before.clone())));
        if !pins.is_empty() {
            let read_state = ReadState::of(before.for_snapshots(&extent.generation, last, &flushed));
            pins.iter().for_each(|pin| pin.settle(read_state.clone()));
            self.lane().note(Activity::SnapshotSettling);
        }
        self.publish(&ledger);
        Ok(())
    }

    /// Applies the range deletes of generations that there is no room to flush, which takes nothing but
    /// a manifest and may free whole files. Says whether there were any.
    async fn erase_early(&self) -> Result<bool> {
        let mut ledger = self.ledger.lock().await;
        let (erased, through) = self.read_states.deleted_for_all(ledger.deleted_through)?;
        if erased.ranges().is_empty() {
            return Ok(false);
        }
        let (flushed, mut vnodes, log) =
            (ledger.version.flushed, ledger.version.vnodes.clone(), ledger.log.clone());
        ledger.version.add_range_tombstones(&mut vnodes, flushed, &erased);
        self.commit_version(self.lane(), &mut ledger, (flushed, vnodes), log, Need::Vital).await?;
        // The compaction that frees a shared file needs room too.
        self.note_outcome(ledger.reserves[0].spend(self.lane()).await)?;
        ledger.deleted_through = through;
        self.lane().note(Activity::EarlyErasure);
        self.publish(&ledger);
        drop(ledger);
        self.sweep().await?;
        // Journalling filesystems hand freed blocks out only once the removal has committed.
        self.note_outcome(self.lane().sync_dir(&self.store.dir).await).map(|()| true)
    }

    async fn write_runs(&self, job: FlushJob) -> Result<Vec<Flushed>> {
        let job = Arc::new(job);
        let results = job.pieces(self.shards.len()).into_iter().map(|(shard, piece)| {
            let (job, commits) = (job.clone(), self.commits.clone());
            self.shards[shard].run(async move |lane| {
                job.run(&lane, piece, |bytes| commits.note_flush_progress(bytes)).await
            })
        });
        let mut all = Vec::new();
        for result in join_all(results).await {
            all.extend(result?);
        }
        Ok(all)
    }
}
