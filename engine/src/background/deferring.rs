//! Making the deferred file when writers want one, and removing it.

use super::owners::Owners;
use crate::{base::Result, commit::WriteMode, log::Keeper};

/// The file may take this fraction of the spare disk.
const SPARE_DIVISOR: usize = 8;

/// A task.
pub(crate) async fn run(owners: &Owners) {
    loop {
        let size = owners.deferred.wanted_size().await;
        // After a shortage, the next deferred write brings the next try.
        let _ = replace_file(owners, size).await;
    }
}

async fn replace_file(owners: &Owners, size: usize) -> Result<()> {
    let Owners { deferred, disk, read_states, lifecycle, errors, .. } = owners;
    let (lane, mut keeper) = (owners.housekeeping_lane(), deferred.keeper().await);
    lifecycle.check_writable()?;
    if errors.handle(disk.spare(lane, read_states, owners.unflushed_bytes()).await)? / SPARE_DIVISOR < size {
        return Ok(());
    }
    remove(owners, &mut keeper).await?;
    errors.handle(keeper.create(lane, size, read_states.durable()).await)
}

pub(super) async fn remove_file(owners: &Owners) -> Result<()> {
    remove(owners, &mut owners.deferred.keeper().await).await
}

async fn remove(owners: &Owners, keeper: &mut Keeper<'_>) -> Result<()> {
    let Owners { deferred, pipeline, lifecycle, .. } = owners;
    if !keeper.has_file() {
        return Ok(());
    }
    deferred.unmap();
    // Each chunk with an extent has a commit by now, and is logged as a whole.
    pipeline.request_sync(pipeline.last(), WriteMode::NonBlocking)?.outcome().await?;
    lifecycle.check_health()?;
    // Its commits are durable, so a failure puts nothing at risk.
    keeper.remove(owners.housekeeping_lane()).await
}
