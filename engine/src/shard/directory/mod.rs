//! Finding or creating a database's directories, and checking what is in them.

mod access;
mod creation;
mod files;
mod pairing;
pub(crate) mod unfinished;
mod versions;

pub use access::Access;
pub(crate) use access::Paths;
pub(super) use creation::check_creation;
pub(crate) use creation::manifest_of_copy;
pub(crate) use files::{create_dirs, lock};
pub(super) use files::{data_files, settled_manifest};

use crate::{
    base::{Error, Result, Seq},
    format::{
        document::LogOwner,
        frame::Position,
        log_record::{LogRecord, Stretch},
        manifest::Manifest,
        names::{LOG_OWNER, NEW_SEGMENT, Numbered},
    },
    io::{File, Lane, Mode},
    log::{LogDir, LogReader},
    run::Trash,
    upkeep::Reserve,
};
use creation::create;
use pairing::{find_log, outdated};
use std::{collections::BTreeSet, path::Path};
use versions::check_versions;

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
        let mut manifest = match settled_manifest(lane, dir).await? {
            Some(manifest) => manifest,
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
        let named = self.manifest.tree.files();
        self.files
            .iter()
            .filter(move |file| !named.contains_key(file))
            .map(|&(id, kind)| Trash::orphan(id, kind))
    }

    pub fn next_file(&self) -> u64 {
        self.files.iter().map(|&(id, _)| id + 1).fold(self.manifest.next_file, u64::max)
    }

    pub fn next_segment(&self) -> u64 {
        self.segments.last().map_or(1, |last| last + 1).max(self.manifest.log.next_segment)
    }
}
