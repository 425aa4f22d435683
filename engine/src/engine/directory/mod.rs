//! Finding or creating a database's directories, and checking what is in them.

mod access;
mod creation;
mod files;
mod formats;
mod lock;
mod pairing;
pub(crate) mod unfinished;

pub use access::Access;
pub(crate) use access::Paths;
pub(crate) use creation::{has_remains, lock_copy, manifest_of_copy};
pub(super) use files::data_files;
pub(crate) use files::permissions_of;
pub(crate) use lock::DirLock;
pub(super) use pairing::outdated;

use crate::{
    background::ProgressFile,
    base::{Error, Result, Seq},
    format::{
        clock::ClockRecord,
        document::LogOwner,
        frame::Position,
        log_record::{LogRange, LogRecord},
        manifest::Manifest,
        names::{LOG_OWNER, MANIFEST, NEW_SEGMENT, Numbered},
        progress::Progress,
    },
    io::{Disks, Lane, Location, Mode},
    log::{LogDir, LogReader},
    manifest::{ManifestFile, write_manifest},
    space::Reserve,
};
use creation::{check_creation, create};
use formats::check_formats;
use pairing::{find_log, remembered};
use std::collections::BTreeSet;

/// A locked database directory, as it was found.
pub(super) struct Directory {
    pub location: Location,
    /// The data directory's, and then the log's if it needs its own.
    pub locks: Vec<DirLock>,
    pub manifest: Manifest,
    /// Until the engine takes it.
    pub manifest_file: Option<ManifestFile>,
    pub progress: Option<Progress>,
    pub log: LogDir,
    /// Only a reader, of a database that has never been written to, goes on without a log.
    pub owner: Option<LogOwner>,
    pub segments: Vec<u64>,
    pub reserves: Vec<Reserve>,
    pub direct_io: bool,
    pub disks: Disks,
    /// The runs and blob files present.
    files: Vec<(u64, Numbered)>,
}

impl Directory {
    pub async fn open(lane: &Lane, paths: &Paths) -> Result<Self> {
        let dir = anchor_or_create(lane, paths).await?;
        let mut locks = vec![DirLock::take_as_anchor(lane, &dir, paths.access.sharing()).await?];
        let permissions = permissions_of(lane, &dir).await?;
        let dir = dir.with_permissions(Some(permissions));
        let files = data_files(lane, &dir).await?;
        let found = ManifestFile::open(lane, &dir).await?;
        let is_new = found.is_none();
        let (mut manifest_file, mut manifest) = match found {
            Some(found) => found,
            None => {
                check_creation(lane, &dir, paths).await?;
                locks[0].complete(lane, &dir).await?;
                create(lane, &dir, paths).await?;
                open_written_manifest(lane, &dir).await?
            }
        };
        check_formats(lane, &dir).await?;
        // Finding the log may write to it and to the manifest, so this file's format is checked first.
        let progress = ProgressFile::read(lane, &dir, manifest.head.database).await?;
        let log_path = paths.log.clone().unwrap_or_else(|| manifest.head.log_path(&paths.data));
        check_formats(lane, &dir.join(&log_path)).await?;
        let (log, owner) = find_log(lane, &dir, paths, &manifest, is_new, &mut locks).await?;
        if log_path != manifest.head.log_path(&paths.data) && paths.access != Access::Read {
            manifest.head.log_dir = remembered(&paths.data, &log_path);
            write_manifest(lane, &dir, &manifest).await?;
            (manifest_file, manifest) = open_written_manifest(lane, &dir).await?;
        }
        let segments = if owner.is_some() { log.list(lane).await? } else { Vec::new() };
        let owner_file = lane.try_open(&log.location.join(LOG_OWNER), Mode::Read).await?;
        let direct_io = owner_file.as_ref().is_some_and(|file| file.is_direct);
        let data = manifest_file.device();
        let log_device = owner_file.map_or(data, |file| file.identity.device);
        let disks = Disks { data, log: log_device, is_elsewhere: false };
        let mut reserves = vec![Reserve::find(lane, &dir).await?];
        if manifest.head.log_dir.is_some() && log_path != paths.data {
            reserves.push(Reserve::find(lane, &log.location).await?);
        }
        let directory = Self {
            manifest_file: Some(manifest_file),
            progress,
            location: dir,
            locks,
            segments,
            manifest,
            log,
            owner,
            reserves,
            direct_io,
            disks,
            files,
        };
        directory.check_files(lane).await.map(|()| directory)
    }

    /// Takes the directory for writing, once every file is known to be of a format that this release reads.
    pub async fn claim(&mut self, lane: &Lane) -> Result<()> {
        self.locks[0].complete(lane, &self.location).await?;
        unfinished::clear_stale_flag(lane, &self.location).await?;
        // These only hold space, and are removed again before their names are used.
        let _ = lane.remove(&self.log.location.join(NEW_SEGMENT)).await;
        for reserve in &self.reserves {
            let _ = lane.remove(&reserve.temp()).await;
        }
        Ok(())
    }

    async fn check_files(&self, lane: &Lane) -> Result<()> {
        let dir = self.location.path();
        let present: BTreeSet<_> = self.files.iter().collect();
        for file in &self.manifest.version.blob_files {
            if !present.contains(&(file.id, Numbered::Blobs)) {
                return Err(Error::missing(&dir.join(Numbered::Blobs.name(file.id))));
            }
        }
        // Commits past the end of the log mean that this manifest is an old copy.
        let LogRecord { ranges, next_segment, .. } = &self.manifest.head.log;
        let has_recorded_end = ranges.last().is_none_or(|last| last.end.is_some());
        if self.segments.is_empty() || !has_recorded_end {
            return Ok(());
        }
        let start = Position::start_of(*next_segment);
        let mut beyond =
            LogReader::new(lane, &self.log, LogRange { after: Seq::default(), start, end: None });
        if beyond.holds_frame_from(start, Seq::default()).await? { Err(outdated(dir)) } else { Ok(()) }
    }

    /// The later of the two records of the clock.
    pub fn clock(&self) -> &ClockRecord {
        self.manifest.head.later_clock(self.progress.as_ref())
    }

    /// Files that a crash left unfinished or undeleted, and those that only the log names.
    pub fn orphans(&self) -> impl Iterator<Item = (u64, Numbered)> {
        let named = self.manifest.version.files();
        self.files.iter().copied().filter(move |file| !named.contains_key(file))
    }

    pub fn next_file(&self) -> u64 {
        self.files.iter().map(|&(id, _)| id + 1).fold(self.manifest.head.next_file, u64::max)
    }

    pub fn next_segment(&self) -> u64 {
        self.segments.last().map_or(1, |last| last + 1).max(self.manifest.head.log.next_segment)
    }
}

async fn anchor_or_create(lane: &Lane, paths: &Paths) -> Result<Location> {
    let named = Location::from(&*paths.data);
    if let Some(dir) = lane.anchor(&named).await? {
        return Ok(dir);
    }
    // A mistyped log directory must not leave an empty data directory behind.
    check_creation(lane, &named, paths).await?;
    lane.create_dir(&named).await?;
    files::anchor(lane, &named).await
}

async fn open_written_manifest(lane: &Lane, dir: &Location) -> Result<(ManifestFile, Manifest)> {
    ManifestFile::open(lane, dir).await?.ok_or_else(|| Error::missing(dir.join(MANIFEST).path()))
}
