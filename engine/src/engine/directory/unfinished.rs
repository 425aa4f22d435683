//! The file that flags a copy that has no manifest yet. Without it, what a crash leaves of one would look like
//! a database that has lost its manifest, or like none at all.

use crate::{
    base::Result,
    format::{
        document::{Document, Unfinished},
        names::UNFINISHED,
    },
    io::{Lane, Location, Mode, Padding},
};

pub(crate) async fn flag(lane: &Lane, dir: &Location) -> Result<()> {
    let path = dir.join(UNFINISHED);
    lane.replace(&path.with_extension("new"), &path, &Unfinished.encode(), Padding::None).await.map(drop)
}

pub(crate) async fn is_flagged(lane: &Lane, dir: &Location) -> Result<bool> {
    Ok(lane.try_open(&dir.join(UNFINISHED), Mode::Read).await?.is_some())
}

/// Durably, or a whole copy that later lost its manifest would pass for leftovers that may be deleted.
pub(crate) async fn unflag(lane: &Lane, dir: &Location) -> Result<()> {
    lane.remove(&dir.join(UNFINISHED)).await?;
    lane.sync_dir(dir).await
}

/// For a directory with a manifest, whose copier may have crashed just after naming it.
pub(super) async fn clear_stale_flag(lane: &Lane, dir: &Location) -> Result<()> {
    if is_flagged(lane, dir).await? {
        lane.sync_dir(dir).await?;
        unflag(lane, dir).await?;
    }
    Ok(())
}
