//! Making, locking and listing a directory.

use crate::{
    base::{Error, ErrorKind, Result},
    format::{
        document::Document,
        manifest::Manifest,
        names::{MANIFEST, Numbered},
    },
    io::{File, Lane, Sharing},
};
use std::{path::Path, time::Duration};

/// The lock of a process that was killed can outlive it for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(300);

/// Creates a directory and any missing parents, durably. Even a parent that exists may have been made
/// by an earlier attempt that died before syncing it.
pub(crate) async fn create_dirs(lane: &Lane, dir: &Path) -> Result<()> {
    lane.create_dir(dir).await?;
    for parent in dir.ancestors().skip(1) {
        lane.sync_dir(parent).await?;
    }
    Ok(())
}

pub(crate) async fn lock(lane: &Lane, dir: &Path, sharing: Sharing) -> Result<File> {
    let deadline = lane.now() + LOCK_PATIENCE;
    loop {
        match lane.lock(dir, sharing).await? {
            Some(lock) => return Ok(lock),
            None if lane.now() < deadline => lane.sleep_until(lane.now() + LOCK_PATIENCE / 30).await,
            None => {
                let message =
                    format!("{} is in use: the database is open in this process or another", dir.display());
                return Err(Error::new(ErrorKind::Locked, message));
            }
        }
    }
}

/// The runs and blob files in a directory.
pub(in crate::shard) async fn data_files(lane: &Lane, dir: &Path) -> Result<Vec<(u64, Numbered)>> {
    let names = lane.list(dir).await?.unwrap_or_default();
    let parse = |name: &String| {
        [Numbered::Run, Numbered::Blobs].into_iter().find_map(|kind| Some((kind.parse(name)?, kind)))
    };
    Ok(names.iter().filter_map(parse).collect())
}

pub(super) async fn read_manifest(lane: &Lane, dir: &Path) -> Result<Option<Manifest>> {
    let path = dir.join(MANIFEST);
    lane.read_file(&path).await?.map(|bytes| Manifest::decode(&bytes, &path, 0)).transpose()
}

/// The manifest, made durable: its writer may have died between a rename and its sync.
pub(in crate::shard) async fn settled_manifest(lane: &Lane, dir: &Path) -> Result<Option<Manifest>> {
    let Some(manifest) = read_manifest(lane, dir).await? else { return Ok(None) };
    lane.sync_dir(dir).await?;
    Ok(Some(manifest))
}
