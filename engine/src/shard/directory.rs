//! Finding or creating a database's directories, and checking that they belong together.

use super::versions::check_versions;
use crate::{
    base::{Error, ErrorKind, Result, Seq, Timestamp},
    format::{
        DatabaseId,
        document::{Document, LogOwner},
        frame::Position,
        log_record::{LogRecord, Stretch},
        manifest::{Manifest, TreeRecord},
        names::{LOG_DIR, LOG_OWNER, MANIFEST, NEW_SEGMENT, Numbered, UNFINISHED},
    },
    io::{File, Lane, Mode, Sharing},
    log::{LogDir, LogReader},
    run::Trash,
    upkeep::{Reserve, write_manifest},
};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

/// The lock of a process that was killed can outlive it for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(300);

/// Absolute paths.
pub(crate) struct Paths {
    pub data: PathBuf,
    pub log: Option<PathBuf>,
    pub access: Access,
}

/// What an opening may do to the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Changes no file, and so works on read-only media. Any number of readers can have the database open
    /// at once, but not beside a writer. Commits that are only in the log are held in memory, whatever the budget.
    Read,
    /// Reads and writes a database that exists.
    Write,
    /// Reads and writes, and creates the database if there is none.
    Create,
}

impl Access {
    fn sharing(self) -> Sharing {
        if self == Self::Read { Sharing::Readers } else { Sharing::Nobody }
    }
}

/// A locked database directory, as it was found.
pub(super) struct Directory {
    pub locks: Vec<File>,
    pub manifest: Manifest,
    pub log: LogDir,
    /// Only a reader, of a database that has never been written to, goes on without a log.
    pub owner: Option<LogOwner>,
    pub segments: Vec<u64>,
    pub reserves: Vec<Reserve>,
    pub direct_io: bool,
    /// The runs and blob files present.
    files: Vec<(u64, Numbered)>,
}

impl Directory {
    pub async fn open(lane: &Lane, paths: &Paths) -> Result<Self> {
        let dir = &paths.data;
        if lane.list(dir).await?.is_none() {
            // A mistyped log directory must not leave an empty data directory behind.
            check_creation(lane, paths, &[]).await?;
            lane.create_dir(dir).await?;
        }
        let mut locks = vec![lock(lane, dir, paths.access.sharing()).await?];
        let files = data_files(lane, dir).await?;
        let mut manifest = match lane.read_file(&dir.join(MANIFEST)).await? {
            Some(bytes) => {
                // The last process may have died between a rename and its sync.
                lane.sync_dir(dir).await?;
                Manifest::decode(&bytes, &dir.join(MANIFEST), 0)?
            }
            None => {
                check_creation(lane, paths, &files).await?;
                create(lane, paths).await?
            }
        };
        check_versions(lane, dir).await?;
        check_versions(lane, &paths.log.clone().unwrap_or_else(|| manifest.log_path(dir))).await?;
        let (log, owner) = find_log(lane, paths, &mut manifest, &mut locks).await?;
        let segments = if owner.is_some() { log.list(lane).await? } else { Vec::new() };
        let direct_io =
            lane.try_open(log.path.join(LOG_OWNER), Mode::Read).await?.is_some_and(|file| file.is_direct);
        let mut reserves = vec![Reserve::find(lane, dir).await?];
        if manifest.log_dir.is_some() && log.path != *dir {
            reserves.push(Reserve::find(lane, &log.path).await?);
        }
        let directory = Self { locks, segments, manifest, log, owner, reserves, direct_io, files };
        directory.check_files(lane, dir).await?;
        if paths.access != Access::Read {
            let _ = lane.remove(&directory.log.path.join(NEW_SEGMENT)).await;
            for reserve in &directory.reserves {
                let _ = lane.remove(&reserve.draft()).await;
            }
        }
        Ok(directory)
    }

    fn named_files(&self) -> BTreeSet<(u64, Numbered)> {
        let tree = &self.manifest.tree;
        let runs = tree.runs.iter().map(|run| (run.id, Numbered::Run));
        runs.chain(tree.blob_files.iter().map(|file| (file.id, Numbered::Blobs))).collect()
    }

    async fn check_files(&self, lane: &Lane, dir: &Path) -> Result<()> {
        let present: BTreeSet<_> = self.files.iter().collect();
        if let Some(file) =
            self.manifest.tree.blob_files.iter().find(|file| !present.contains(&(file.id, Numbered::Blobs)))
        {
            return Err(Error::missing(&dir.join(Numbered::Blobs.name(file.id))));
        }
        // Commits past the end of the log mean that this manifest is an old copy.
        let LogRecord { stretches, next_segment, .. } = &self.manifest.log;
        let start = Position::start_of(*next_segment);
        if !self.segments.is_empty()
            && stretches.last().is_none_or(|last| last.end.is_some())
            && LogReader::new(lane, &self.log, Stretch { after: Seq::default(), start, end: None })
                .holds_frame_from(start)
                .await?
        {
            return Err(outdated(dir));
        }
        Ok(())
    }

    /// Files that a crash left unfinished or undeleted.
    pub fn orphans(&self) -> impl Iterator<Item = Trash> {
        let named = self.named_files();
        self.files.iter().filter(move |file| !named.contains(file)).map(|&(id, kind)| Trash::orphan(id, kind))
    }

    pub fn next_file(&self) -> u64 {
        self.files.iter().map(|&(id, _)| id + 1).fold(self.manifest.next_file, u64::max)
    }

    pub fn next_segment(&self) -> u64 {
        self.segments.last().map_or(1, |last| last + 1).max(self.manifest.log.next_segment)
    }
}

fn outdated(dir: &Path) -> Error {
    Error::corrupt(&dir.join(MANIFEST), 0, "it is older than the log")
}

/// The runs and blob files in a directory.
pub(super) async fn data_files(lane: &Lane, dir: &Path) -> Result<Vec<(u64, Numbered)>> {
    let names = lane.list(dir).await?.unwrap_or_default();
    let parse = |name: &String| {
        [Numbered::Run, Numbered::Blobs].into_iter().find_map(|kind| Some((kind.parse(name)?, kind)))
    };
    Ok(names.iter().filter_map(parse).collect())
}

pub(super) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// With no manifest, any other trace of a database means that the manifest has been lost.
pub(super) async fn check_creation(lane: &Lane, paths: &Paths, files: &[(u64, Numbered)]) -> Result<()> {
    if lane.try_open(paths.data.join(UNFINISHED), Mode::Read).await?.is_some() {
        return Err(invalid(format!(
            "{} is a checkpoint or a salvage that was never finished",
            paths.data.display()
        )));
    }
    if !files.is_empty() || LogDir::owner(lane, &paths.data.join(LOG_DIR)).await?.is_some() {
        return Err(Error::missing(&paths.data.join(MANIFEST)));
    }
    if Reserve::find(lane, &paths.data).await?.exists() {
        return Err(Error::missing(&paths.data.join(MANIFEST)));
    }
    if paths.access != Access::Create {
        return Err(invalid(format!("there is no database in {}", paths.data.display())));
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
async fn create(lane: &Lane, paths: &Paths) -> Result<Manifest> {
    create_dirs(lane, &paths.data).await?;
    let manifest = Manifest {
        database: DatabaseId(lane.platform().random()?),
        log_dir: paths.log.as_ref().and_then(|log| remembered(&paths.data, log)),
        log: LogRecord::default(),
        next_file: 1,
        expired_through: Timestamp::default(),
        checkpoint_of: None,
        last_writer: Vec::new(),
        tree: TreeRecord::default(),
    };
    write_manifest(lane, &paths.data, &manifest).await.map(|()| manifest)
}

/// A log inside the data directory is remembered by a relative path, so that a copy uses its own.
fn remembered(data: &Path, log: &Path) -> Option<Vec<u8>> {
    let path = log.strip_prefix(data).unwrap_or(log);
    (path != Path::new(LOG_DIR)).then(|| path.as_os_str().as_bytes().into())
}

async fn find_log(
    lane: &Lane,
    paths: &Paths,
    manifest: &mut Manifest,
    locks: &mut Vec<File>,
) -> Result<(LogDir, Option<LogOwner>)> {
    let known = manifest.log_path(&paths.data);
    let log =
        LogDir { path: paths.log.clone().unwrap_or_else(|| known.clone()), database: manifest.database };
    // Until the first write there is no log to lose, and the creation may not have been finished.
    let is_unwritten = manifest.log.next_segment == 0;
    let missing = || {
        Error::new(ErrorKind::Corrupt, format!("the database's log is missing from {}", log.path.display()))
    };
    if is_unwritten && paths.access == Access::Read {
        return Ok((log, None));
    }
    if is_unwritten {
        create_dirs(lane, &log.path).await?;
    }
    lane.list(&log.path).await?.ok_or_else(missing)?;
    if log.path != paths.data {
        locks.push(lock(lane, &log.path, paths.access.sharing()).await?);
    }
    // A log inside the data directory goes wherever that is copied or moved to.
    let data_dir = (!log.path.starts_with(&paths.data)).then(|| paths.data.as_os_str().as_bytes().to_vec());
    let found = LogDir::owner(lane, &log.path).await?;
    let flushed = found.as_ref().map(|found| found.flushed).unwrap_or_default();
    let owner = LogOwner { database: log.database, data_dir, flushed };
    match found {
        Some(found) if found == owner => lane.sync_dir(&log.path).await?,
        Some(found) if found.database != owner.database => return Err(LogDir::foreign(&log.path)),
        Some(found) => {
            check_not_shared(lane, &log, &found).await?;
            if paths.access != Access::Read {
                log.claim(lane, &owner).await?;
            }
        }
        None if is_unwritten => log.claim(lane, &owner).await?,
        None => return Err(missing()),
    }
    if manifest.tree.flushed < flushed {
        return Err(outdated(&paths.data));
    }
    if log.path != known && paths.access != Access::Read {
        manifest.log_dir = remembered(&paths.data, &log.path);
        write_manifest(lane, &paths.data, manifest).await?;
    }
    Ok((log, Some(owner)))
}

/// The log last served a data directory at another path. If that is still there and still uses this log,
/// ours is a copy, and would delete segments that the original needs.
async fn check_not_shared(lane: &Lane, log: &LogDir, owner: &LogOwner) -> Result<()> {
    let Some(original) = owner.data_dir.as_ref().map(|path| Path::new(OsStr::from_bytes(path))) else {
        return Ok(());
    };
    let Some(bytes) = lane.read_file(&original.join(MANIFEST)).await? else { return Ok(()) };
    let manifest = Manifest::decode(&bytes, &original.join(MANIFEST), 0)?;
    // We hold the log's lock, so if the other directory is locked, it is ours under another name.
    if manifest.database == log.database
        && manifest.log_path(original) == log.path
        && lane.lock(original, Sharing::Nobody).await?.is_some()
    {
        let (log, original) = (log.path.display(), original.display());
        return Err(invalid(format!(
            "{log} is the log of {original}; a copy of that database needs its own copy of the log"
        )));
    }
    Ok(())
}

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
