use crate::{
    base::{Error, Result, Seq},
    cleaner::Cleaner,
    error_handler::ErrorHandler,
    format::{
        document::FORMAT_VERSION,
        log_record::LogRecord,
        manifest::{Manifest, ManifestEdit, ManifestHead},
        names::Numbered,
    },
    io::Lane,
    lifecycle::Lifecycle,
    manifest::{Appended, ManifestFile, Room},
    run::Store,
    space::{DiskSpace, ReserveUse},
    version::Version,
};
use std::sync::Arc;

/// Makes versions durable.
pub(crate) struct ManifestWriter {
    /// `None` once the database has closed.
    file: Option<ManifestFile>,
    format_version: u32,
    is_certain: bool,
    /// As it is on disk.
    head: ManifestHead,
    /// Holding it keeps its files from being deleted.
    version: Arc<Version>,
    /// A version that a failed write may have made the durable one.
    doubtful: Option<Arc<Version>>,
    /// What the next write will say of the log. Recovery's cut waits here for the first.
    pub(super) log: LogRecord,
    /// Files that the manifest does not name, kept until it is certain that it never will.
    orphans: Vec<(u64, Numbered)>,
    cleaner: Arc<Cleaner>,
    store: Arc<Store>,
    disk: Arc<DiskSpace>,
    lifecycle: Arc<Lifecycle>,
    errors: ErrorHandler,
}

/// What closing knows that the manifest may not.
pub(crate) struct ClosingRecord {
    /// This opening's counters, if it has committed.
    pub counters: Option<Vec<u8>>,
    pub has_unflushed_deadlines: bool,
}

impl ManifestWriter {
    /// `version` is that of `manifest`, which is in `file`.
    pub fn new(
        file: ManifestFile,
        manifest: &Manifest,
        version: Arc<Version>,
        store: Arc<Store>,
        cleaner: Arc<Cleaner>,
        disk: Arc<DiskSpace>,
        lifecycle: Arc<Lifecycle>,
    ) -> Self {
        Self {
            is_certain: !file.is_abandoned_edit_log(),
            file: Some(file),
            format_version: manifest.format_version,
            head: manifest.head.clone(),
            version,
            doubtful: None,
            log: manifest.head.log.clone(),
            errors: ErrorHandler::new(lifecycle.clone(), disk.clone()),
            orphans: Vec::new(),
            cleaner,
            store,
            disk,
            lifecycle,
        }
    }

    pub(super) fn version(&self) -> &Arc<Version> {
        &self.version
    }

    pub(super) fn head(&self) -> &ManifestHead {
        &self.head
    }

    /// Whether it must stay as it is unless the caller asks for a change: an earlier release can still open it,
    /// or it is a checkpoint that can still be brought up to date.
    pub(super) fn is_pristine(&self) -> bool {
        self.format_version < FORMAT_VERSION || self.head.checkpoint_of.is_some()
    }

    /// Format version 1 may have expired history early, but none of a commit that it never saw.
    pub(super) fn limit_early_expiry(&mut self, last: Seq) {
        if let Some(early) = &mut self.head.early_expiry {
            early.last = early.last.min(last);
        }
    }

    /// It is not while the file is an edit log that an earlier opening left, whose last write may be on its way.
    /// Until then, no file that it does not name may be deleted.
    pub(super) fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// Makes the manifest certain, and has the orphans deleted. After a shortage, the next write does both.
    pub(super) async fn adopt(&mut self, lane: &Lane, mut orphans: Vec<(u64, Numbered)>) {
        if let Some(file) = self.file.as_mut().filter(|_| !self.is_certain) {
            let manifest = Manifest::new(self.head.clone(), self.version.to_record());
            // They may be what has filled the disk.
            let reserve_use = if orphans.is_empty() { ReserveUse::Forbidden } else { ReserveUse::Allowed };
            let rewritten = rewrite_tightly(file, lane, &manifest, &self.disk, reserve_use).await;
            self.is_certain = match self.errors.handle(rewritten) {
                Ok(()) => true,
                // Only deleting them can make room, so waiting for room would never end.
                Err(error)
                    if error.is_no_space()
                        && !orphans.is_empty()
                        && self.errors.handle(file.has_settled(lane).await).unwrap_or(false) =>
                {
                    orphans.drain(..).for_each(|orphan| self.cleaner.discard_orphan(orphan));
                    self.cleaner.sweep_or_retry_later(lane).await;
                    // Once the file has been replaced, an append that comes later still can do no harm.
                    let _ = self.errors.handle(file.rewrite(lane, &manifest, Room::None).await);
                    true
                }
                Err(_) => false,
            };
        }
        self.orphans = orphans;
        self.discard_orphans();
    }

    fn discard_orphans(&mut self) {
        if self.is_certain && self.lifecycle.check_health().is_ok() {
            self.orphans.drain(..).for_each(|orphan| self.cleaner.discard_orphan(orphan));
        }
    }

    /// Stops writes if the directory no longer holds this database.
    pub(super) async fn check_present(&self, lane: &Lane) -> Result<()> {
        let file = self.file.as_ref().ok_or_else(Error::closed)?;
        self.lifecycle.check_health()?;
        self.errors.handle(file.check_present(lane).await)
    }

    /// Makes the names of new files durable, which must come before a manifest that needs them.
    pub(super) async fn sync_names(&self, lane: &Lane) -> Result<()> {
        self.errors.handle(lane.sync_dir(&self.store.dir).await)
    }

    /// Makes `version` and `log` the durable ones.
    pub(super) async fn commit(
        &mut self,
        lane: &Lane,
        version: Arc<Version>,
        log: LogRecord,
        reserve_use: ReserveUse,
    ) -> Result<()> {
        let head = ManifestHead { log, ..self.head.clone() };
        self.write(lane, version, head, reserve_use, Room::ForEdits).await
    }

    /// Leaves a manifest with no room for edits, if there is anything to record, and gives the descriptor back.
    /// Says whether the log or the counters were news.
    pub(super) async fn close(&mut self, lane: &Lane, record: Option<ClosingRecord>) -> Result<bool> {
        let closed = match record {
            Some(record) => self.record_closing(lane, record).await,
            None => Ok(false),
        };
        self.file = None;
        closed
    }

    async fn record_closing(&mut self, lane: &Lane, record: ClosingRecord) -> Result<bool> {
        self.lifecycle.check_health()?;
        let is_retention_news = self.log.feed != self.head.log.feed;
        // The end that recovery found can be found again.
        let is_end_news = self.log.ranges != self.head.log.ranges && self.format_version == FORMAT_VERSION;
        let is_news = record.counters.is_some() || is_retention_news || is_end_news;
        // A row may have expired that the next opening would revive, if the clock was set back before it.
        let has_unrecorded_expiry = !self.is_pristine()
            && (record.has_unflushed_deadlines
                || self.version.has_deadline_between(self.head.clock.time, lane.timeline().now()));
        let has_room_to_give_back = self.file.as_ref().is_some_and(ManifestFile::takes_edits);
        if is_news || has_unrecorded_expiry || has_room_to_give_back {
            self.check_present(lane).await?;
            let last_writer = record.counters.unwrap_or_else(|| self.head.last_writer.clone());
            let head = ManifestHead { log: self.log.clone(), last_writer, ..self.head.clone() };
            self.write(lane, self.version.clone(), head, ReserveUse::Allowed, Room::None).await?;
        }
        Ok(is_news)
    }

    async fn write(
        &mut self,
        lane: &Lane,
        version: Arc<Version>,
        head: ManifestHead,
        reserve_use: ReserveUse,
        room: Room,
    ) -> Result<()> {
        let clock = lane.timeline().state();
        let head = ManifestHead {
            next_file: self.store.next_file(),
            expired_through: self.store.expired_through(),
            clock: clock.record.clone(),
            checkpoint_of: None,
            ..head
        };
        let edit = ManifestEdit { head, version: version.changes_since(&self.version) };
        let written = self.write_edit(lane, &edit, &version, reserve_use, room).await;
        match &written {
            Ok(()) => {
                lane.timeline().note_recorded(&clock);
                self.format_version = FORMAT_VERSION;
                self.log = edit.head.log.clone();
                self.head = edit.head;
                self.version = version;
                self.is_certain = true;
                self.discard_orphans();
            }
            Err(error) if error.may_pass() => {}
            Err(_) => self.doubtful = Some(version),
        }
        self.errors.handle(written)
    }

    /// Appends the edit, or else rewrites the file: with room for more if the disk can spare that.
    async fn write_edit(
        &mut self,
        lane: &Lane,
        edit: &ManifestEdit,
        version: &Version,
        reserve_use: ReserveUse,
        room: Room,
    ) -> Result<()> {
        let file = self.file.as_mut().ok_or_else(Error::closed)?;
        if reserve_use == ReserveUse::Forbidden {
            self.disk.check_version(lane, &self.version, version, file.size_after(edit)).await?;
        }
        if room == Room::ForEdits && file.append(lane, edit).await? == Appended::Yes {
            return Ok(());
        }
        let manifest = Manifest::new(edit.head.clone(), version.to_record());
        if room == Room::ForEdits && self.disk.may_hold_room().await {
            match file.rewrite(lane, &manifest, Room::ForEdits).await {
                Err(error) if error.is_no_space() => {}
                outcome => return outcome,
            }
        }
        let rewritten = rewrite_tightly(file, lane, &manifest, &self.disk, reserve_use).await;
        // The room that closing would have given back takes no more space.
        if rewritten.as_ref().is_err_and(Error::may_pass) && file.append(lane, edit).await? == Appended::Yes {
            return Ok(());
        }
        rewritten
    }
}

/// Rewrites the file with no room for edits.
async fn rewrite_tightly(
    file: &mut ManifestFile,
    lane: &Lane,
    manifest: &Manifest,
    disk: &DiskSpace,
    reserve_use: ReserveUse,
) -> Result<()> {
    let rewritten = file.rewrite(lane, manifest, Room::None).await;
    let needs_reserve =
        reserve_use == ReserveUse::Allowed && rewritten.as_ref().is_err_and(Error::is_no_space);
    if needs_reserve && disk.spend_data_reserve(lane).await? {
        return file.rewrite(lane, manifest, Room::None).await;
    }
    rewritten
}
