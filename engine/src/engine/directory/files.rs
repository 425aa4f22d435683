//! Making and listing a directory.

use crate::{
    base::{Error, Result},
    format::names::{MANIFEST, Numbered},
    io::{Lane, Location, Mode, Permissions},
};

/// Creates a directory and any missing parents, durably, and anchors it.
pub(crate) async fn create_dirs(lane: &Lane, dir: &Location) -> Result<Location> {
    lane.create_dir(dir).await?;
    let dir = anchor(lane, dir).await?;
    sync_ancestors(lane, &dir).await.map(|()| dir)
}

/// As [`create_dirs`], in a parent that is durable.
pub(super) async fn create_child(lane: &Lane, dir: &Location) -> Result<Location> {
    lane.create_dir(dir).await?;
    lane.sync_dir(&dir.parent()).await?;
    anchor(lane, dir).await
}

pub(super) async fn anchor(lane: &Lane, dir: &Location) -> Result<Location> {
    lane.anchor(dir).await?.ok_or_else(|| Error::missing(dir.path()))
}

/// Even a parent that exists may have been made by an earlier attempt that died before syncing it.
pub(super) async fn sync_ancestors(lane: &Lane, dir: &Location) -> Result<()> {
    let mut parent = dir.clone();
    for _ in dir.path().ancestors().skip(1) {
        parent = parent.parent();
        match lane.try_open(&parent, Mode::Directory).await {
            Ok(opened) => lane.sync_open_dir(opened).await?,
            // Landlock, or a mode such as 1733, lets a process make a directory in one that it cannot open.
            Err(error) if error.is_denied() => return lane.sync_filesystem(dir).await,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The owner and modes of the database in `dir`, or of the one that is to be made there.
pub(crate) async fn permissions_of(lane: &Lane, dir: &Location) -> Result<Permissions> {
    let status = lane.inspect(dir).await?.ok_or_else(|| Error::missing(dir.path()))?;
    Ok(Permissions::of_database(status, lane.inspect(&dir.join(MANIFEST)).await?))
}

/// The runs and blob files in a directory.
pub(in crate::engine) async fn data_files(lane: &Lane, dir: &Location) -> Result<Vec<(u64, Numbered)>> {
    let names = lane.list(dir).await?.unwrap_or_default();
    let parse = |name: &String| {
        [Numbered::Run, Numbered::Blobs].into_iter().find_map(|kind| Some((kind.parse(name)?, kind)))
    };
    Ok(names.iter().filter_map(parse).collect())
}
