//! Bringing back the commits that are only in the log, or only in the deferred file.

use super::directory::{Directory, outdated};
use crate::{
    background::Owners,
    base::Result,
    commit::{EncodedBatch, MemoryLimit, WriteMode},
    format::{Damage, Locate, deferred::Unlogged, frame::Position, log_record::LogRange, row::count_commits},
    io::Lane,
    log::{LogReader, fetch_values, room_for},
    resources::JobKind,
    version_set::Adoption,
};

/// Feeds the unflushed log through the shards, which apply and flush it as they would new commits.
/// The cut at a torn tail becomes durable with the next edit. A writer gives `adoption`.
/// Returns the commits that a reader has found in the deferred file.
pub(super) async fn recover(
    owners: &Owners,
    lane: &Lane,
    directory: &Directory,
    adoption: Option<Adoption<'_>>,
) -> Result<Option<Unlogged>> {
    let Owners { pipeline, versions, .. } = owners;
    let is_writer = adoption.is_some();
    let limit = if is_writer && !versions.is_pristine() { MemoryLimit::Budget } else { MemoryLimit::None };
    for file in &directory.manifest.head.log.feed_files {
        owners.store.logged_files.note(file.id, file.last);
    }
    let mut end = None;
    for &range in &directory.manifest.head.log.ranges {
        end = Some(replay(owners, lane, range, limit).await?);
    }
    let last = pipeline.last();
    if directory.progress.as_ref().is_some_and(|progress| progress.durable > last) {
        let Some(end) = end else { return Err(outdated(directory.location.path())) };
        return Err(Damage::LOG_ENDS_EARLY).at(owners.log.segment_path(end.segment).path(), end.offset);
    }
    pipeline.wait_until_durable(last).await?;
    versions.end_log_at(end, directory.next_segment()).await;
    versions.note_recovered(last, adoption).await;
    tracing::info!(flushed = %directory.manifest.version.flushed, %last, "replayed the log");
    if !is_writer {
        return replay_deferred(owners, lane, end).await;
    }
    if let Err(error) = log_deferred(owners, lane).await {
        // If writes have stopped, the caller is told why, since reopening would not help.
        owners.lifecycle.check_health()?;
        return Err(error);
    }
    Ok(None)
}

/// Commits again what a killed process had deferred. Each gets the number that it had, so this can be cut short and
/// done again. The file must be gone for good before any other commit is made, or its rest could follow that one.
async fn log_deferred(owners: &Owners, lane: &Lane) -> Result<()> {
    let Owners { deferred, controller, pipeline, .. } = owners;
    let Some(unlogged) = deferred.read(lane, pipeline.last()).await? else { return Ok(()) };
    for rows in &unlogged.commits {
        let mut batch = EncodedBatch::default();
        batch.extend_from_log(rows.clone()).at(deferred.path(), 0)?;
        batch.allow_on_full_disk();
        controller.submit(batch, WriteMode::NonBlocking).await?;
    }
    pipeline.request_sync(pipeline.last(), WriteMode::NonBlocking)?.outcome().await?;
    tracing::info!(
        commits = unlogged.commits.len(),
        "logged the deferred writes of an opening that was never closed"
    );
    deferred.remove_durably(lane).await
}

/// A reader can change no file, so it makes that one durable and holds its commits in memory.
async fn replay_deferred(
    owners: &Owners,
    lane: &Lane,
    log_end: Option<Position>,
) -> Result<Option<Unlogged>> {
    let Owners { deferred, controller, pipeline, .. } = owners;
    deferred.sync(lane).await?;
    let unlogged = deferred.read(lane, pipeline.last()).await?;
    let Some(unlogged) = unlogged.filter(|unlogged| !unlogged.commits.is_empty()) else { return Ok(None) };
    let mut batches = EncodedBatch::default();
    batches.extend_from_log(unlogged.commits.concat()).at(deferred.path(), 0)?;
    controller.replay(batches, 0, log_end.unwrap_or_default(), MemoryLimit::None).await?;
    pipeline.wait_until_durable(pipeline.last()).await.map(|()| Some(unlogged))
}

/// Returns where the range's last whole group ends.
async fn replay(owners: &Owners, lane: &Lane, range: LogRange, limit: MemoryLimit) -> Result<Position> {
    // Each replay holds a few groups outside the write buffers. A short one does not queue behind long ones.
    let is_short = range.end.is_some_and(|end| {
        end.segment == range.start.segment
            && end.offset <= range.start.offset + owners.store.budget.smallest_segment as u64
    });
    let _permit = if is_short {
        None
    } else {
        Some(owners.store.permit_job(owners.housekeeping_lane(), JobKind::Replay).await)
    };
    let mut reader = LogReader::new(lane, &owners.log, range).syncing();
    let (store, mut has_more) = (&owners.store, true);
    while has_more {
        // Small groups are replayed together.
        let (mut batches, mut log_bytes) = (EncodedBatch::default(), 0);
        while has_more && log_bytes < owners.store.budget.group {
            let (start, mut rows) = (reader.position(), Vec::new());
            let after = owners.pipeline.last().plus(batches.commits());
            has_more = reader.read_group(after, &mut rows).await?;
            let last = after.plus(count_commits(&rows).or_else(|damage| reader.damaged(start, damage))?);
            let rows =
                fetch_values(lane, &store.dir, rows, |file| store.logged_files.note(file, last)).await?;
            log_bytes += room_for(rows.len());
            batches.extend_from_log(rows).or_else(|damage| reader.damaged(start, damage))?;
        }
        if batches.commits() > 0 {
            owners.controller.replay(batches, log_bytes, reader.position(), limit).await?;
        }
    }
    Ok(reader.position())
}
