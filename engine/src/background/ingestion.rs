//! Writing and committing runs that never go through the log.

use super::owners::Owners;
use crate::{
    base::{ErrorKind, Result, Seq, TableId},
    commit::outcome_unknown,
    io::Lane,
    jobs::{SortedRows, write_sorted},
    resources::JobKind,
    scheduler::Goal,
    space::ReserveUse,
    version::Flushed,
    version_set::VersionEdit,
};

/// Writes one piece of an ingestion, which has come to `total` bytes with it.
pub(crate) async fn write_piece(
    owners: &Owners,
    lane: &Lane,
    sorted: &SortedRows,
    total: u64,
) -> Result<Flushed> {
    let _permit = owners.store.permit_job(lane, JobKind::Ingestion).await;
    if owners.disk.spare(lane, &owners.read_states, owners.unflushed_bytes()).await? < sorted.rows.len() {
        return Err(owners.disk.full());
    }
    let version = owners.read_states.current()?.version.clone();
    let spacing = version.sample_spacing(total, owners.shards.len(), owners.store.budget.smallest_vnode);
    write_sorted(&owners.store, lane, (sorted, &version), spacing).await
}

/// Makes runs the next commit. They must lie above every earlier commit and below every later one, so
/// writers wait while the memtables are emptied and the edit is written.
pub(crate) async fn commit(owners: &Owners, table: TableId, runs: Vec<Flushed>) -> Result<Seq> {
    let Owners { controller, pipeline, goals, .. } = owners;
    controller.check_admits(table)?;
    // This leaves little for the flush that writers wait for.
    goals.reach(Goal::Flushed(pipeline.last())).await?;
    let _open = owners.lifecycle.delay_closing().await;
    let _paused = controller.pause().await;
    goals.reach(Goal::Flushed(pipeline.last())).await?;
    controller.check_admits(table)?;

    let (slices, bytes) = (runs.len(), runs.iter().map(|run| run.slice.logical_bytes()).sum::<u64>());
    let edit = VersionEdit::Ingestion { table, runs };
    let seq = match owners.versions.apply(owners.housekeeping_lane(), edit, ReserveUse::Forbidden).await {
        Ok(seq) => seq,
        Err(error) if error.may_pass() || error.kind() == ErrorKind::Closed => return Err(error),
        Err(error) => return Err(outcome_unknown(&error)),
    };
    tracing::info!(%seq, bytes, slices, "ingested rows");
    Ok(seq)
}
