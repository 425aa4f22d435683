//! Keeping other openings out of a directory.

use crate::{
    base::{Error, ErrorKind, Result},
    format::names::LOCK,
    io::{File, Lane, Location, Reply, Request, Sharing},
};
use std::time::Duration;

/// The lock of a process that was killed can outlive it for a moment.
const PATIENCE: Duration = Duration::from_millis(300);
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// A lock on the directory itself, which is all that 0.1.0 takes, and one on its `LOCK` file, which
/// reaches the other mounts of a network or FUSE filesystem.
pub(crate) struct DirLock {
    // Released first, so that whoever gets the directory finds the file free.
    file: Option<File>,
    dir: File,
}

impl DirLock {
    /// Changes nothing, so it locks the file only if that exists.
    pub async fn take(lane: &Lane, dir: &Location, sharing: Sharing) -> Result<Self> {
        let deadline = lane.now() + PATIENCE;
        loop {
            if let Some(lock) = Self::try_take(lane, dir, sharing).await? {
                return Ok(lock);
            }
            if lane.now() >= deadline {
                return Err(in_use(dir));
            }
            lane.sleep_until(lane.now() + RETRY_INTERVAL).await;
        }
    }

    /// As [`take`](Self::take) for a directory that is an anchor, whose files are then reached through the lock.
    pub async fn take_as_anchor(lane: &Lane, dir: &Location, sharing: Sharing) -> Result<Self> {
        Self::take(lane, dir, sharing).await.inspect(|lock| dir.replace_anchor(lock.dir.clone()))
    }

    async fn try_take(lane: &Lane, dir: &Location, sharing: Sharing) -> Result<Option<Self>> {
        let Some(locked) = lane.lock(dir, sharing).await? else { return Ok(None) };
        let request = || Request::LockFile { path: dir.join(LOCK), sharing, creates: false };
        Ok(match lane.start_opening(request).await? {
            Reply::Busy => None,
            Reply::File(file) => Some(Self { file: Some(file), dir: locked }),
            _ => Some(Self { file: None, dir: locked }),
        })
    }

    /// Makes and locks the file if there was none. A writer calls this once it knows that the directory is its to change.
    pub async fn complete(&mut self, lane: &Lane, dir: &Location) -> Result<()> {
        if self.file.is_some() {
            return Ok(());
        }
        let request = || Request::LockFile { path: dir.join(LOCK), sharing: Sharing::Nobody, creates: true };
        match lane.start_opening(request).await {
            Ok(Reply::Busy) => return Err(in_use(dir)),
            Ok(Reply::File(file)) => self.file = Some(file),
            // A database on a full disk must still open, so that rows can be deleted.
            Err(error) if !error.is_no_space() => return Err(error),
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn in_use(dir: &Location) -> Error {
    let message = format!("{} is in use: the database is open in this process or another", dir.display());
    Error::new(ErrorKind::Locked, message)
}
