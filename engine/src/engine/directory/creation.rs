//! How a directory becomes a database: empty, or as a copy.

use super::{
    Access, DirLock, Paths,
    files::{create_dirs, data_files, sync_ancestors},
    pairing::remembered,
    unfinished,
};
use crate::{
    base::{Error, Result},
    format::{
        DatabaseId,
        log_record::Numbering,
        manifest::{Manifest, ManifestHead, VersionRecord},
        names::{DURABLE, LOG_DIR, MANIFEST},
    },
    io::{Lane, Location, Sharing},
    log::LogDir,
    manifest::write_manifest,
    run::Store,
    space::Reserve,
};
use std::os::unix::ffi::OsStrExt;

/// Whether a directory with no manifest holds any other trace of a database.
pub(crate) async fn has_remains(lane: &Lane, dir: &Location) -> Result<bool> {
    Ok(!data_files(lane, dir).await?.is_empty()
        || LogDir::owner(lane, &dir.join(LOG_DIR)).await?.is_some()
        || lane.inspect(&dir.join(DURABLE)).await?.is_some()
        || Reserve::find(lane, dir).await?.exists())
}

/// Whether a database may be made in `dir`, which has no manifest. Any remains mean that one has been lost.
pub(super) async fn check_creation(lane: &Lane, dir: &Location, paths: &Paths) -> Result<()> {
    let lost_manifest = || Error::missing(dir.join(MANIFEST).path());
    if unfinished::is_flagged(lane, dir).await? {
        return Err(Error::invalid(format!(
            "{} is a checkpoint, salvage or restore that was never finished",
            dir.display()
        )));
    }
    if has_remains(lane, dir).await? {
        return Err(lost_manifest());
    }
    if paths.access != Access::Create {
        return Err(Error::invalid(format!("there is no database in {}", dir.display())));
    }
    let Some(log) = &paths.log else { return Ok(()) };
    match LogDir::owner(lane, &dir.join(log)).await? {
        Some(owner) if owner.data_dir.as_deref() == Some(paths.data.as_os_str().as_bytes()) => {
            Err(lost_manifest())
        }
        Some(_) => Err(LogDir::foreign(log)),
        None => Ok(()),
    }
}

/// The manifest comes first, so that a crash leaves either no database or one that can be finished.
pub(super) async fn create(lane: &Lane, dir: &Location, paths: &Paths) -> Result<()> {
    sync_ancestors(lane, dir).await?;
    let log_dir = paths.log.as_ref().and_then(|log| remembered(&paths.data, log));
    let head = ManifestHead { log_dir, ..ManifestHead::new(DatabaseId(lane.platform().random()?)) };
    write_manifest(lane, dir, &Manifest::new(head, VersionRecord::default())).await
}

/// Makes, anchors and locks the directory of a copy, whose location has the permissions of its source.
pub(crate) async fn lock_copy(lane: &Lane, dir: &Location) -> Result<(Location, DirLock)> {
    let dir = create_dirs(lane, dir).await?;
    let lock = DirLock::take(lane, &dir, Sharing::Nobody).await?;
    Ok((dir, lock))
}

/// The manifest of a copy that is all in `version`. Its first opening gives it a log, and its change feed begins there.
pub(crate) fn manifest_of_copy(
    database: DatabaseId,
    version: VersionRecord,
    store: &Store,
    retention: u64,
) -> Manifest {
    let (next_file, expired_through) = (store.next_file(), store.expired_through());
    let mut head = ManifestHead { next_file, expired_through, ..ManifestHead::new(database) };
    head.log.numbering = Numbering::Inherited;
    head.log.set_retention(retention, version.flushed);
    Manifest::new(head, version)
}
