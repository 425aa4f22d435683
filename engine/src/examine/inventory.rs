//! Locking a database and finding out what it consists of, from its manifest or else from its files.

use super::{
    files::{DataFile, LogWalk, Reader},
    survey::Survey,
};
use crate::{
    base::{Error, Result, Seq},
    engine::DirLock,
    format::{
        Damage, DatabaseId,
        clock::ClockRecord,
        deferred::Records,
        document::LogOwner,
        frame::SegmentHeader,
        manifest::{Manifest, Reading},
        names::{DEFERRED, DURABLE, LOG_DIR, LOG_OWNER, MANIFEST, Numbered, RESERVE, UNFINISHED},
        progress::Progress,
    },
    log::LogDir,
    memory::BLOCK,
};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub(super) struct Inventory {
    pub dir: PathBuf,
    pub manifest: Option<Manifest>,
    progress: Option<Progress>,
    pub runs: BTreeMap<u64, DataFile>,
    pub blob_files: BTreeMap<u64, DataFile>,
    pub log: LogDir,
    segments: Vec<u64>,
    has_deferred: bool,
    _locks: Vec<DirLock>,
}

impl Inventory {
    pub fn take(survey: &Survey, dir: PathBuf, log_dir: Option<PathBuf>) -> Result<Self> {
        let no_database = || Error::invalid(format!("there is no database in {}", dir.display()));
        survey.list(&dir)?.ok_or_else(no_database)?;
        let mut locks = vec![survey.lock(&dir)?];
        let names = survey.list(&dir)?.unwrap_or_default();
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        if !has(MANIFEST) && has(UNFINISHED) {
            return Err(Error::invalid(format!("{} is a copy that was never finished", dir.display())));
        }
        let mut manifest = read_manifest(survey, &dir.join(MANIFEST))?.manifest;
        let known =
            manifest.as_ref().map_or_else(|| dir.join(LOG_DIR), |manifest| manifest.head.log_path(&dir));
        let path = log_dir.unwrap_or(known);
        if path != dir && survey.list(&path)?.is_some() {
            locks.push(survey.lock(&path)?);
        }
        let log_names = survey.list(&path)?.unwrap_or_default();
        let segments = Numbered::Segment.among(&log_names);
        let has_owner = log_names.iter().any(|name| name == LOG_OWNER);
        let has_runs = !Numbered::Run.among(&names).is_empty();
        if !(has(MANIFEST) || has(RESERVE) || has_runs || has_owner || !segments.is_empty()) {
            return Err(no_database());
        }
        // Until the first write there is no log to lose.
        let needs_owner = manifest.as_ref().is_none_or(|manifest| manifest.head.log.next_segment > 0);
        let owner = if has_owner || needs_owner { read_owner(survey, &path)? } else { None };
        let database = match (
            manifest.as_ref().map(|manifest| manifest.head.database),
            owner.as_ref().map(|owner| owner.database),
        ) {
            (Some(database), Some(owner)) if database != owner => return Err(LogDir::foreign(&path)),
            (Some(database), _) | (_, Some(database)) => database,
            (None, None) => database_of(survey, &path, &segments)?,
        };
        let flushed = owner.map(|owner| owner.flushed).unwrap_or_default();
        // The runs know more than an old copy does.
        if manifest.take_if(|manifest| manifest.version.flushed < flushed).is_some() {
            survey.report(&dir.join(MANIFEST), None, Damage::OUTDATED_MANIFEST.0);
        }
        let (runs, blob_files) = match &manifest {
            Some(Manifest { version, .. }) => (
                version.runs.iter().map(|run| (run.id, DataFile::named(&dir, run.file()))).collect(),
                version.blob_files.iter().map(|file| (file.id, DataFile::named(&dir, file.file()))).collect(),
            ),
            None => {
                (find(survey, &dir, &names, Numbered::Run)?, find(survey, &dir, &names, Numbered::Blobs)?)
            }
        };
        let progress = if has(DURABLE) { read_progress(survey, &dir.join(DURABLE))? } else { None };
        let progress = progress.filter(|progress| progress.database == database);
        let log = LogDir { location: path.as_path().into(), database };
        let has_deferred = has(DEFERRED);
        Ok(Self { dir, manifest, progress, runs, blob_files, log, segments, has_deferred, _locks: locks })
    }

    pub fn clock(&self) -> ClockRecord {
        match (&self.manifest, &self.progress) {
            (Some(manifest), progress) => manifest.head.later_clock(progress.as_ref()).clone(),
            (None, Some(progress)) => progress.clock.clone(),
            (None, None) => ClockRecord::of_wall_clock(),
        }
    }

    /// A walk of the log that begins after commit `last`.
    pub fn log_walk<'a>(&'a self, survey: &'a Survey, last: Option<Seq>) -> LogWalk<'a> {
        LogWalk::new(survey, &self.dir, &self.log, &self.segments, last)
    }

    /// Gives `visit` the rows of each group that is not in the runs, or with no manifest may not be.
    pub fn replay<'a>(
        &'a self,
        survey: &'a Survey,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<LogWalk<'a>> {
        let mut walk = self.log_walk(survey, self.manifest.as_ref().map(|manifest| manifest.version.flushed));
        let Some(log) = self.manifest.as_ref().map(|manifest| &manifest.head.log) else {
            return walk.search(0, &mut visit).map(|()| walk);
        };
        log.ranges.iter().try_for_each(|&log_range| walk.read(log_range, &mut visit))?;
        if log.ranges.last().is_none_or(|last| last.end.is_some()) {
            let expected = walk.frames;
            walk.search(log.next_segment, &mut visit)?;
            if walk.frames > expected {
                survey.report(&self.dir.join(MANIFEST), None, Damage::OUTDATED_MANIFEST.0);
            }
        }
        if let Some(progress) = &self.progress {
            walk.expect(progress.durable, &self.dir.join(MANIFEST));
        }
        if let Some(last) = walk.last.filter(|_| self.has_deferred) {
            let found = read_deferred(survey, &self.dir.join(DEFERRED))?;
            let records = found.iter().filter(|found| found.header.database == self.log.database);
            for rows in records.flat_map(|records| records.after(last).commits) {
                walk.add_commit(&rows, &mut visit)?;
            }
        }
        Ok(walk)
    }
}

/// A power cut may leave anything in this file, so nothing in it counts as damage.
pub(super) fn read_deferred(survey: &Survey, path: &Path) -> Result<Option<Records>> {
    Records::read(Reader::open(survey, path, 0)?.bytes(0..u64::MAX)?, path)
}

/// Reports every flaw. A state whose parts do not agree with each other counts as lost.
pub(super) fn read_manifest(survey: &Survey, path: &Path) -> Result<Reading> {
    let mut reader = Reader::open(survey, path, 0)?;
    let mut reading = Reading::of(reader.bytes(0..u64::MAX)?, path)?;
    for flaw in &reading.flaws {
        reader.report(flaw.offset, flaw.damage);
    }
    if reading.manifest.take_if(|manifest| !manifest.is_sound()).is_some() {
        reader.report(0, Damage::MALFORMED);
    }
    Ok(reading)
}

pub(super) fn read_progress(survey: &Survey, path: &Path) -> Result<Option<Progress>> {
    let mut reader = Reader::open(survey, path, 0)?;
    let latest = Progress::latest(reader.bytes(0..(Progress::SLOTS * BLOCK) as u64)?, path)?;
    Ok(reader.accept(0, latest))
}

fn find(survey: &Survey, dir: &Path, names: &[String], kind: Numbered) -> Result<BTreeMap<u64, DataFile>> {
    let read =
        |id| DataFile::alone(survey, &dir.join(kind.name(id))).map(|file| Some((id, file?))).transpose();
    kind.among(names).into_iter().filter_map(read).collect()
}

fn read_owner(survey: &Survey, log: &Path) -> Result<Option<LogOwner>> {
    Reader::open(survey, &log.join(LOG_OWNER), 0)?.document(0..u64::MAX)
}

/// Whose segments these say they are. If none can say, any answer finds no frame in them.
fn database_of(survey: &Survey, log: &Path, segments: &[u64]) -> Result<DatabaseId> {
    for &id in segments {
        let mut reader = Reader::open(survey, &log.join(Numbered::Segment.name(id)), 0)?;
        if let Some(SegmentHeader { database, .. }) = reader.document(0..BLOCK as u64)? {
            return Ok(database);
        }
    }
    Ok(DatabaseId([0; 16]))
}
