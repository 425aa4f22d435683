//! How a directory becomes a database: empty, or as a copy.

use super::{Access, Paths, create_dirs, pairing::remembered, unfinished};
use crate::{
    base::{Error, Result},
    format::{
        DatabaseId,
        manifest::{Manifest, TreeRecord},
        names::{LOG_DIR, MANIFEST, Numbered},
    },
    io::Lane,
    log::LogDir,
    run::Store,
    upkeep::{Reserve, write_manifest},
};
use std::os::unix::ffi::OsStrExt;

/// With no manifest, any other trace of a database means that the manifest has been lost.
pub(in crate::shard) async fn check_creation(
    lane: &Lane,
    paths: &Paths,
    files: &[(u64, Numbered)],
) -> Result<()> {
    if unfinished::is_marked(lane, &paths.data).await? {
        return Err(Error::invalid(format!(
            "{} is a checkpoint, salvage or restore that was never finished",
            paths.data.display()
        )));
    }
    if !files.is_empty()
        || LogDir::owner(lane, &paths.data.join(LOG_DIR)).await?.is_some()
        || Reserve::find(lane, &paths.data).await?.exists()
    {
        return Err(Error::missing(&paths.data.join(MANIFEST)));
    }
    if paths.access != Access::Create {
        return Err(Error::invalid(format!("there is no database in {}", paths.data.display())));
    }
    let Some(log) = &paths.log else { return Ok(()) };
    match LogDir::owner(lane, log).await? {
        Some(owner) if owner.data_dir.as_deref() == Some(paths.data.as_os_str().as_bytes()) => {
            Err(Error::missing(&paths.data.join(MANIFEST)))
        }
        Some(_) => Err(LogDir::foreign(log)),
        None => Ok(()),
    }
}

/// The manifest comes first, so that a crash leaves either no database or one that can be finished.
pub(super) async fn create(lane: &Lane, paths: &Paths) -> Result<Manifest> {
    create_dirs(lane, &paths.data).await?;
    let log_dir = paths.log.as_ref().and_then(|log| remembered(&paths.data, log));
    let manifest = Manifest { log_dir, ..Manifest::empty(DatabaseId(lane.platform().random()?)) };
    write_manifest(lane, &paths.data, &manifest).await.map(|()| manifest)
}

/// The manifest of a copy that is all in `tree`. Its first opening gives it a log, and its change feed begins there.
pub(crate) fn manifest_of_copy(
    database: DatabaseId,
    tree: TreeRecord,
    store: &Store,
    retention: u64,
) -> Manifest {
    let (next_file, expired_through) = (store.next_file(), store.expired_through());
    let mut manifest = Manifest { next_file, expired_through, tree, ..Manifest::empty(database) };
    manifest.log.set_retention(retention, manifest.tree.flushed);
    manifest
}
