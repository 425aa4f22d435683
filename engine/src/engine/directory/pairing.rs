//! Finding a database's log, and checking that the two belong together.

use super::{
    Access, DirLock, Paths,
    files::{create_child, create_dirs},
    lock::in_use,
};
use crate::{
    base::{Error, ErrorKind, Result},
    format::{
        Damage,
        document::LogOwner,
        manifest::Manifest,
        names::{LOG_DIR, MANIFEST},
    },
    io::{Lane, Location, Sharing},
    log::LogDir,
    manifest::read_manifest,
};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

pub(in crate::engine) fn outdated(dir: &Path) -> Error {
    Error::corrupt(&dir.join(MANIFEST), 0, Damage::OUTDATED_MANIFEST.0)
}

/// A log inside the data directory is remembered by a relative path, so that a copy uses its own.
pub(super) fn remembered(data: &Path, log: &Path) -> Option<Vec<u8>> {
    let path = log.strip_prefix(data).unwrap_or(log);
    (path != Path::new(LOG_DIR)).then(|| path.as_os_str().as_bytes().into())
}

/// `is_new` says that this opening has made the database, and so has synced its directory's ancestors.
pub(super) async fn find_log(
    lane: &Lane,
    dir: &Location,
    paths: &Paths,
    manifest: &Manifest,
    is_new: bool,
    locks: &mut Vec<DirLock>,
) -> Result<(LogDir, Option<LogOwner>)> {
    let path = paths.log.clone().unwrap_or_else(|| manifest.head.log_path(&paths.data));
    let mut log = LogDir { location: dir.join(&path), database: manifest.head.database };
    // Until the first write there is no log to lose, and the creation may not have been finished.
    let is_unwritten = manifest.head.log.next_segment == 0;
    let missing =
        || Error::new(ErrorKind::Corrupt, format!("the database's log is missing from {}", path.display()));
    if is_unwritten && paths.access == Access::Read {
        return Ok((log, None));
    }
    log.location = if is_new && path.parent() == Some(&paths.data) {
        create_child(lane, &log.location).await?
    } else if is_unwritten {
        create_dirs(lane, &log.location).await?
    } else {
        lane.anchor(&log.location).await?.ok_or_else(missing)?
    };
    if path != paths.data {
        let lock = DirLock::take_as_anchor(lane, &log.location, paths.access.sharing()).await?;
        let is_inside = is_child_of(lane, &log.location, dir).await?;
        if !is_inside {
            check_parent_is_free(lane, &log, paths.access.sharing()).await?;
        }
        // Without a time of creation, only an open descriptor tells the directory from one that takes its place.
        let identity = lane.inspect(&log.location).await?.map(|status| status.identity);
        match identity
            .filter(|identity| is_inside && path.starts_with(&paths.data) && identity.created.is_some())
        {
            Some(identity) => log.location = dir.join(&path).anchored_as(identity),
            None => locks.push(lock),
        }
    }
    // A log inside the data directory goes wherever that is copied or moved to.
    let data_dir = (!path.starts_with(&paths.data)).then(|| paths.data.as_os_str().as_bytes().to_vec());
    let found = LogDir::owner(lane, &log.location).await?;
    let flushed = found.as_ref().map(|found| found.flushed).unwrap_or_default();
    let owner = LogOwner { database: log.database, data_dir, flushed };
    match found {
        Some(found) if found == owner => lane.sync_dir(&log.location).await?,
        Some(found) if found.database != owner.database => return Err(LogDir::foreign(&path)),
        Some(found) => {
            check_not_shared(lane, &log, &found).await?;
            if paths.access != Access::Read {
                log.claim(lane, &owner).await?;
            }
        }
        None if is_unwritten => log.claim(lane, &owner).await?,
        None => return Err(missing()),
    }
    if manifest.version.flushed < flushed {
        return Err(outdated(&paths.data));
    }
    Ok((log, Some(owner)))
}

/// A log directory that is really inside its data directory needs no descriptor: the data directory's lock guards it.
async fn is_child_of(lane: &Lane, log: &Location, data: &Location) -> Result<bool> {
    let both = lane.inspect(&log.join("..")).await?.zip(lane.inspect(data).await?);
    Ok(both.is_some_and(|(parent, data)| {
        parent.identity.device == data.identity.device && parent.identity.is_same_as(data.identity)
    }))
}

/// The log may be inside another copy of the database, which is open and has locked only that.
async fn check_parent_is_free(lane: &Lane, log: &LogDir, sharing: Sharing) -> Result<()> {
    let parent = log.location.join("..");
    let is_a_copy = read_manifest(lane, &parent)
        .await
        .ok()
        .flatten()
        .is_some_and(|found| found.head.database == log.database);
    if is_a_copy && lane.lock(&parent, sharing).await?.is_none() {
        Err(in_use(&log.location))
    } else {
        Ok(())
    }
}

/// The log last served a data directory at another path. If that is still there and still uses this log,
/// ours is a copy, and would delete segments that the original needs.
async fn check_not_shared(lane: &Lane, log: &LogDir, owner: &LogOwner) -> Result<()> {
    let Some(original) = owner.data_dir.as_ref().map(|path| Path::new(OsStr::from_bytes(path))) else {
        return Ok(());
    };
    let Some(manifest) = read_manifest(lane, &original.into()).await? else { return Ok(()) };
    // We hold our own directory's lock and the log is free, so if the other directory is locked, it is ours under another name.
    if manifest.head.database == log.database
        && manifest.head.log_path(original) == log.location.path()
        && lane.lock(&original.into(), Sharing::Nobody).await?.is_some()
    {
        let (log, original) = (log.location.display(), original.display());
        return Err(Error::invalid(format!(
            "{log} is the log of {original}; a copy of that database needs its own copy of the log"
        )));
    }
    Ok(())
}
