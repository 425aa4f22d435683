//! What `close` does.

use super::{counters::Counters, deferring, load::flush_if_worthwhile, owners::Owners};
use crate::{
    base::{ErrorKind, Result},
    format::names::LOG_OWNER,
    scheduler::{Goal, Load},
    version_set::ClosingRecord,
};
use std::time::Duration;

/// Waits for the admitted commits, and leaves the files tidy. Returns any failure since opening.
pub(crate) async fn close(owners: &Owners) -> Result<()> {
    let Owners { lifecycle, segments, versions, cleaner, errors, disk, .. } = owners;
    let lane = owners.housekeeping_lane();
    owners.store.exempt_from_throttle();
    let has_logged = segments.close().await;
    drop(lifecycle.delay_closing().await);
    if check_present(owners).await.is_ok() {
        go_on("remove the deferred file", deferring::remove_file(owners).await);
        go_on("flush", flush_if_worthwhile(owners, Load::Silent, Duration::ZERO).await);
        if has_logged {
            // Otherwise a program that only ever opens the database for a moment would add layers without end.
            go_on("compact", owners.goals.reach(Goal::Shallow).await);
        }
    }
    go_on("stop its jobs", owners.goals.stop().await);

    let progress_file = owners.progress.close().await;
    let counters = Some(Counters::of(owners)).filter(|counters| counters.commits > 0);
    let record = ClosingRecord {
        counters: counters.as_ref().map(Counters::encode),
        has_unflushed_deadlines: owners.gate.buffers().has_deadlines(),
    };
    let recorded = versions.close(lane, Some(record)).await;
    // The manifest now says all that this file does.
    if let Some(file) = progress_file.filter(|_| recorded.is_ok()) {
        cleaner.discard(file);
    }
    let has_written = has_logged || recorded.as_ref().is_ok_and(|&is_news| is_news);
    go_on("write the manifest", recorded.map(drop));
    release_memory(owners).await;

    if segments.discard_flushed().await.is_ok() {
        go_on("delete files", cleaner.sweep(lane).await);
        go_on("record what is flushed", errors.handle(segments.record_flushed(lane).await));
    }
    if has_written && lifecycle.check_health().is_ok() {
        let restored = disk.restore_reserves(lane, versions.current().logical_bytes()).await;
        go_on("restore the reserve", errors.handle(restored).map(drop));
    }
    lifecycle.check_health()
}

/// Closes a database that was opened read-only.
pub(crate) async fn close_unchanged(owners: &Owners) -> Result<()> {
    owners.versions.close(owners.housekeeping_lane(), None).await?;
    release_memory(owners).await;
    owners.lifecycle.check_health()
}

/// Every commit is durable before closing tidies anything. So a step that a shortage prevents loses nothing, and
/// any other failure has stopped writes, which `close` reports at its end.
fn go_on(step: &str, outcome: Result<()>) {
    if let Some(error) = outcome.err().filter(|error| error.kind() != ErrorKind::Closed) {
        tracing::debug!(%error, "closing could not {step}");
    }
}

/// Stops writes if the database's files have been deleted or replaced, so that closing says so.
async fn check_present(owners: &Owners) -> Result<()> {
    let lane = owners.housekeeping_lane();
    owners.versions.check_present(lane).await?;
    owners.errors.handle(lane.check_present(&owners.log.location.join(LOG_OWNER), None).await)
}

async fn release_memory(owners: &Owners) {
    owners.read_states.close();
    owners.controller.release_memory();
    while owners.store.cache.close_step() {
        owners.housekeeping_lane().yield_now().await;
    }
}
