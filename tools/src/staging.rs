//! A database that is filled inside its directory, which becomes a database only by a checkpoint of it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ringwood::{Db, Options};
use rustix::fs::{Mode, OFlags};

use crate::permissions::{self, Audience, PRIVATE_DIR};

const STAGING_DIR: &str = "unfinished-restore";
const COPY_DIR: &str = "rows";
/// What `Db::prepare_checkpoint` puts in a directory. Other files there are not ours.
const MARKERS: [&str; 2] = ["UNFINISHED", "LOCK"];

/// Dropping it removes the staged database. Unless it was published, that leaves the directory as it was found.
pub struct Staging<'a> {
    dir: &'a Path,
    path: PathBuf,
    new_markers: Vec<PathBuf>,
    is_dir_new: bool,
}

impl<'a> Staging<'a> {
    /// With no `audience`, a new directory is private, and an existing one decides by its own mode.
    pub fn claim(dir: &'a Path, audience: Option<&Audience>) -> Result<Self> {
        let (path, shown) = (dir.join(STAGING_DIR), dir.display());
        let unusable = || format!("Cannot use {shown}");
        ensure!(!dir.join("MANIFEST").exists(), "{shown} is not empty: it holds a database.");
        let is_dir_new = create_dir(dir, audience).with_context(unusable)?;
        match DirBuilder::new().mode(PRIVATE_DIR).create(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!(
                    "{shown} holds a restore that has not finished. If it has stopped, remove {}.",
                    path.display()
                )
            }
            outcome => outcome.with_context(unusable)?,
        }
        let staging = Self { dir, path, new_markers: Vec::new(), is_dir_new };
        staging.take_after_dir(audience).with_context(unusable)?;
        Ok(staging)
    }

    /// The engine gives a new database's files the owner and mode of its directory, and a checkpoint links them.
    fn take_after_dir(&self, audience: Option<&Audience>) -> io::Result<()> {
        let (staging, dir) = (open_dir(&self.path)?, fs::metadata(self.dir)?);
        // Only root may give a file away, and others only to a group of theirs. The mode follows the outcome.
        // A sandbox may kill for the call, so it is not made without need.
        let made = staging.metadata()?;
        if (made.uid(), made.gid()) != (dir.uid(), dir.gid()) {
            let owner = rustix::process::geteuid().is_root().then_some(dir.uid());
            let _ = fchown(&staging, owner, Some(dir.gid()));
        }
        // A directory that all may write to, such as /tmp, does not ask for a database that all may change.
        let mode = PRIVATE_DIR | permissions::mode_of(&dir) & !Mode::WOTH.bits();
        match audience {
            Some(audience) => audience.limit(&staging, mode),
            None => Audience::of_file(&dir).limit(&staging, mode),
        }
    }

    /// Opens the database to fill. Until it is published, the directory refuses to open.
    pub fn open(&mut self, options: Options) -> Result<Db> {
        // Filling a copy makes the commit numbers jump, so no follower of the dump's source can take them for its own.
        let (empty, copy) = (options.open(&self.path)?, self.path.join(COPY_DIR));
        empty.checkpoint(&copy)?;
        empty.close()?;
        let db = options.open(&copy)?;
        let absent = MARKERS.iter().map(|name| self.dir.join(name)).filter(|path| !path.exists()).collect();
        db.prepare_checkpoint(self.dir)?;
        self.new_markers = absent;
        Ok(db)
    }

    pub fn publish(&mut self, db: &Db) -> Result<()> {
        // What a failed checkpoint leaves must stay marked as unfinished.
        self.new_markers.clear();
        db.checkpoint(self.dir)?;
        Ok(())
    }
}

impl Drop for Staging<'_> {
    /// Failures are harmless: what stays is named when the directory is next used.
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
        for marker in &self.new_markers {
            let _ = fs::remove_file(marker);
        }
        if self.is_dir_new {
            let _ = fs::remove_dir(self.dir);
        }
    }
}

/// Tells whether the directory had to be created.
fn create_dir(dir: &Path, audience: Option<&Audience>) -> io::Result<bool> {
    if dir.is_dir() {
        return Ok(false);
    }
    if let Some(parent) = dir.parent() {
        fs::create_dir_all(parent)?;
    }
    DirBuilder::new().mode(PRIVATE_DIR).create(dir)?;
    if let Some(audience) = audience {
        let created = open_dir(dir)?;
        // It may have inherited the set-group-id bit.
        let mode =
            created.metadata()?.permissions().mode() & Mode::SGID.bits() | permissions::under_umask(0o777);
        audience.limit(&created, mode)?;
    }
    Ok(true)
}

/// Opens a directory that was just made, and not a link that the owner of its parent has put in its place.
fn open_dir(path: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?.into())
}
