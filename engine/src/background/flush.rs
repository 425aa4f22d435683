//! One flush, from the generation's memtables to its edit.

use super::owners::Owners;
use crate::{
    base::{Result, Seq},
    commit::GenerationStatus,
    io::{Activity, Lane},
    jobs::FlushJob,
    resources::JobKind,
    space::{DiskEvent, ReserveUse},
    version::Flushed,
    version_set::{FlushedGeneration, VersionEdit},
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::sync::Arc;

/// With less free space than this many generations, a flush writes so many runs for each shard.
/// Vnodes that share a run can free it only together.
const GENERATIONS_WHEN_ROOMY: u64 = 32;
const RUNS_WHEN_CRAMPED: usize = 8;
/// A generation's logical bytes are about this fraction of its memory.
const LOGICAL_BYTES_DIVISOR: u64 = 2;

pub(super) struct Flusher {
    owners: Arc<Owners>,
    /// Range deletes up to this commit are in the version, though their generation may not be.
    deleted_through: Mutex<Seq>,
}

impl Flusher {
    pub fn new(owners: Arc<Owners>) -> Self {
        Self { owners, deleted_through: Mutex::default() }
    }

    pub async fn flush_oldest(&self, lane: &Lane) -> Result<()> {
        let Owners { gate, pipeline, disk, errors, store, segments, .. } = &*self.owners;
        let oldest = || gate.buffers().oldest().expect("only a flush retires a generation");
        gate.buffers().freeze_oldest();
        pipeline.wait_until_durable(oldest().last).await?;
        while let Err(error) = errors.handle(self.flush(lane, oldest()).await) {
            gate.buffers().abandon_flush();
            if error.may_pass() {
                disk.note(DiskEvent::FlushFailed);
            }
            if !(error.is_no_space() && self.delete_ranges_early(lane).await?) {
                return Err(error);
            }
        }
        disk.note(DiskEvent::FlushSucceeded);
        self.owners.claim_room_for_flushes();
        store.forget_demand();
        segments.release_flushed().await
    }

    async fn flush(&self, lane: &Lane, status: GenerationStatus) -> Result<()> {
        let Owners { versions, read_states, store, shards, .. } = &*self.owners;
        let is_cramped = lane.free_space(&store.dir).await? / GENERATIONS_WHEN_ROOMY < status.charge as u64;
        let (version, last, rows) = (versions.current(), status.last, status.rows);
        let pins = read_states.pins(version.flushed..last);
        let inside = pins.iter().rev().map(|pin| pin.seq).filter(|&seq| seq > version.flushed);
        let logical_bytes = status.charge as u64 / LOGICAL_BYTES_DIVISOR;
        let job = FlushJob {
            store: store.clone(),
            generation: status.buffer.generation.clone(),
            values: status.buffer.stored_values(),
            readers: [last].into_iter().chain(inside).collect(),
            sample_spacing: version.sample_spacing(logical_bytes, shards.len(), store.budget.smallest_vnode),
            deleted_later: read_states.deleted_for_all(last)?.ranges,
            runs_per_share: if is_cramped { RUNS_WHEN_CRAMPED } else { 1 },
        };
        // It would keep the files that compactions replace meanwhile.
        drop(version);
        let runs = self.write_runs(job).await?;
        let slices = runs.len();
        let flushed = FlushedGeneration { status, runs, pins, logged_files: store.logged_files.list() };
        versions.apply(lane, VersionEdit::Flush(flushed), ReserveUse::Forbidden).await?;
        lane.note(Activity::Flush);
        tracing::debug!(through = %last, rows, slices, "flushed");
        Ok(())
    }

    async fn write_runs(&self, job: FlushJob) -> Result<Vec<Flushed>> {
        let (job, shards) = (Arc::new(job), &self.owners.shards);
        let pieces = job.pieces(shards.len()).into_iter().map(|(shard, piece)| {
            let (job, gate) = (job.clone(), self.owners.gate.clone());
            shards[shard].flushes.run(async move |lane| {
                let kind = JobKind::Flush { bytes: job.generation.size() };
                let _permit = job.store.permit_job(&lane, kind).await;
                job.run(&lane, piece, |charge| gate.buffers().advance_flush(charge)).await
            })
        });
        let mut runs = Vec::new();
        for written in join_all(pieces).await {
            runs.extend(written?);
        }
        Ok(runs)
    }

    /// Applies the range deletes of generations that there is no room to flush, which takes nothing but an edit
    /// and may free whole files. Says whether there were any.
    async fn delete_ranges_early(&self, lane: &Lane) -> Result<bool> {
        let Owners { versions, read_states, disk, errors, cleaner, store, .. } = &*self.owners;
        let deleted = read_states.deleted_for_all(*self.deleted_through.lock())?;
        if deleted.ranges.ranges().is_empty() {
            return Ok(false);
        }
        versions.apply(lane, VersionEdit::DeleteRanges(deleted.ranges), ReserveUse::Allowed).await?;
        *self.deleted_through.lock() = deleted.through;
        lane.note(Activity::EarlyErasure);
        // The compaction that frees a shared file needs room too.
        errors.handle(disk.spend_data_reserve(lane).await)?;
        cleaner.sweep_or_retry_later(lane).await;
        // Journalling filesystems hand freed blocks out only once the removal has committed.
        errors.handle(lane.sync_dir(&store.dir).await).map(|()| true)
    }
}
