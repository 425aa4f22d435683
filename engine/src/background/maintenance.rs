//! What `flush` and `compact` do.

use super::{deferring, owners::Owners};
use crate::{
    base::Result, format::log_record::LogRecord, scheduler::Goal, space::ReserveUse, version_set::VersionEdit,
};
use std::sync::Arc;

/// The first pass drops dead rows, which shows the second which blob files have dead values.
const COMPACTION_PASSES: usize = 2;

/// Flushes every commit that has been admitted, and deletes the log that held them.
pub(crate) async fn flush(owners: &Owners) -> Result<()> {
    owners.goals.reach(Goal::Flushed(owners.pipeline.last())).await?;
    delete_unneeded_files(owners).await
}

/// Flushes, and compacts until nothing that was dead when it began is left on disk.
pub(crate) async fn compact(owners: &Owners) -> Result<()> {
    flush(owners).await?;
    for _ in 0..COMPACTION_PASSES {
        owners.goals.reach(Goal::Compacted { before: owners.store.next_file() }).await?;
    }
    owners.cleaner.sweep(owners.housekeeping_lane()).await?;
    // This comes last, because it gives up prepared segments, which on a full disk are all that deletes have.
    flush_and_replace_log(owners).await
}

/// Leaves no log until the next commit.
pub(super) async fn flush_and_replace_log(owners: &Owners) -> Result<()> {
    replace_log(owners).await?;
    deferring::remove_file(owners).await?;
    delete_unneeded_files(owners).await
}

/// Moves the log to new segments, since the old ones may hold deleted values.
async fn replace_log(owners: &Owners) -> Result<()> {
    let Owners { disk, errors, versions, segments, .. } = owners;
    let lane = owners.housekeeping_lane();
    // Deletes must be able to get a segment even if another program then fills the disk.
    if segments.has_begun().await
        && !errors.handle(disk.restore_reserves(lane, versions.current().logical_bytes()).await)?
    {
        return Err(disk.full());
    }
    let paused = owners.controller.pause().await;
    let first_new_segment = segments.restart_log().await?;
    drop(paused);
    owners.claim_room_for_flushes();
    owners.goals.reach(Goal::Flushed(owners.pipeline.last())).await?;
    let names_old_segments =
        |log: Arc<LogRecord>| log.ranges.iter().any(|range| range.start.segment < first_new_segment);
    if versions.durable_log().is_none_or(names_old_segments) {
        versions.apply(lane, VersionEdit::ForgetLogBefore(first_new_segment), ReserveUse::Forbidden).await?;
    }
    Ok(())
}

async fn delete_unneeded_files(owners: &Owners) -> Result<()> {
    owners.segments.discard_flushed().await?;
    owners.cleaner.sweep(owners.housekeeping_lane()).await
}
