//! Changing what the database consists of. Nothing counts until the manifest says so.

use super::{Reserve, Upkeep};
use crate::{
    base::{Direction, Error, Result, Seq},
    format::{
        clock::EarlyExpiry,
        frame::Position,
        log_record::{LogRecord, Numbering},
        manifest::{Manifest, ManifestEdit, ManifestHead},
    },
    io::{Activity, Lane},
    manifest::{Appended, ManifestFile, Room, write_manifest},
    ring::Ring,
    version::{Obstacles, Version, Vnode},
};
use std::sync::Arc;

pub(crate) struct Ledger {
    /// As it is on disk.
    pub(super) manifest: Manifest,
    pub(super) manifest_file: ManifestFile,
    pub(super) room: Room,
    /// Nothing has been written that 0.1.0 could not read, so the next manifest need not shut it out.
    pub(super) keeps_version_1: bool,
    pub(super) early_expiry: Option<EarlyExpiry>,
    /// The size of the manifest that the reserve must allow for.
    pub(super) manifest_size: u64,
    /// The manifest's tree. Holding it keeps its files out of the trash.
    pub(super) version: Arc<Version>,
    /// A tree that a failed write of the manifest may have made the durable one.
    doubtful: Option<Arc<Version>>,
    /// What the next manifest will say of the log. Recovery's cut waits here for the first write.
    pub(super) log: LogRecord,
    /// The data directory's, and then the log's if that has a directory of its own.
    pub(super) reserves: Vec<Reserve>,
    pub(super) obstacles: Obstacles,
    /// Range deletes up to this commit are in the tree, though their generation may not be.
    pub(super) deleted_through: Seq,
    pub(super) compacting_before: Option<u64>,
    /// How many merges have failed, and why the last did.
    pub(super) merge_failures: (u64, Option<Error>),
    /// How many have failed to read since one last succeeded with nothing set aside.
    pub(super) read_failures: u32,
    pub(super) is_closed: bool,
}

/// Whether a manifest may take the reserve. What it leaves of that is open to any flush or merge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Routine,
    /// Deletes or closing depend on it.
    Vital,
}

impl Ledger {
    pub fn new(
        manifest: Manifest,
        manifest_file: ManifestFile,
        version: Arc<Version>,
        reserves: Vec<Reserve>,
    ) -> Self {
        Self {
            log: manifest.head.log.clone(),
            // Once a copy has changed, version 1 has no way to say that it is one.
            keeps_version_1: manifest.format_version == 1 && manifest.head.log.numbering == Numbering::Own,
            early_expiry: manifest.head.early_expiry,
            manifest_size: manifest_file
                .size_after(&ManifestEdit { head: manifest.head.clone(), version: <_>::default() }),
            manifest,
            manifest_file,
            room: Room::ForEdits,
            version,
            doubtful: None,
            reserves,
            obstacles: Obstacles::default(),
            deleted_through: Seq::default(),
            compacting_before: None,
            merge_failures: (0, None),
            read_failures: 0,
            is_closed: false,
        }
    }
}

impl Upkeep {
    /// Notes where recovery found the log to end, and the first segment id that has never been used.
    pub async fn recovered(&self, end: Option<Position>, next_segment: u64) {
        let log = &mut self.ledger.lock().await.log;
        end.into_iter().for_each(|end| log.end_at(end));
        log.next_segment = log.next_segment.max(next_segment);
        self.log.store(Arc::new(log.clone()));
    }

    /// Sets how much flushed log is kept for the change feed. The next manifest remembers it.
    pub async fn set_retention(&self, bytes: u64) {
        let log = &mut self.ledger.lock().await.log;
        log.set_retention(bytes, self.commits.last());
        self.log.store(Arc::new(log.clone()));
    }

    /// Where the commits that can still be read from the log are.
    pub fn log_record(&self) -> Arc<LogRecord> {
        self.log.load_full()
    }

    pub(super) async fn persist(
        &self,
        lane: &Lane,
        ledger: &mut Ledger,
        version: Arc<Version>,
        log: LogRecord,
        need: Need,
    ) -> Result<()> {
        if ledger.is_closed {
            return Err(Error::closed());
        }
        self.commits.check_health()?;
        self.check_manifest_present(lane, ledger).await?;
        let dir = &self.store.dir;
        if !Arc::ptr_eq(&version, &ledger.version) {
            // The new files' names must be durable before a manifest that needs them is.
            self.note_outcome(lane.sync_dir(dir).await)?;
        }
        let clock = lane.timeline().state();
        let head = ManifestHead {
            database: ledger.manifest.head.database,
            log_dir: ledger.manifest.head.log_dir.clone(),
            log: log.clone(),
            next_file: self.store.next_file(),
            expired_through: self.store.expired_through(),
            clock: clock.record.clone(),
            early_expiry: ledger.early_expiry,
            checkpoint_of: None,
            last_writer: ledger.manifest.head.last_writer.clone(),
        };
        let edit = ManifestEdit { head, version: version.changes_since(&ledger.version) };
        let mut manifest = ledger.manifest.clone();
        manifest.apply(edit.clone()).expect("the edit was made from this state");
        debug_assert_eq!(manifest.version, version.to_record());
        manifest.format_version = if ledger.keeps_version_1 { 1 } else { 2 };
        if need == Need::Routine {
            let size = ledger.manifest_file.size_after(&edit);
            self.keep_room_for_deletes(ledger, &version, size).await?;
        }
        let mut written = self.write_edit(lane, ledger, &edit, &manifest).await;
        if need == Need::Vital
            && written.as_ref().is_err_and(Error::is_no_space)
            && self.note_outcome(ledger.reserves[0].spend(lane).await)?
        {
            written = ledger.manifest_file.rewrite(lane, &manifest, Room::None).await;
        }
        match &written {
            Ok(()) => {
                if !ledger.keeps_version_1 {
                    lane.timeline().note_recorded(&clock);
                }
                self.log.store(Arc::new(log.clone()));
                (ledger.manifest, ledger.log, ledger.version) = (manifest, log, version);
            }
            Err(error) if error.may_pass() => {}
            Err(_) => ledger.doubtful = Some(version),
        }
        self.note_outcome(written)
    }

    async fn write_edit(
        &self,
        lane: &Lane,
        ledger: &mut Ledger,
        edit: &ManifestEdit,
        manifest: &Manifest,
    ) -> Result<()> {
        let file = &mut ledger.manifest_file;
        if ledger.keeps_version_1 {
            write_manifest(lane, &self.store.dir, manifest).await?;
            file.close();
            return Ok(());
        }
        if ledger.room == Room::ForEdits {
            if file.append(lane, edit).await? == Appended::Yes {
                return Ok(());
            }
            if ledger.reserves[0].exists() {
                match file.rewrite(lane, manifest, Room::ForEdits).await {
                    Err(error) if error.is_no_space() => {}
                    outcome => return outcome,
                }
            }
        }
        file.rewrite(lane, manifest, Room::None).await
    }

    /// Must come before orphans are deleted.
    pub async fn replace_abandoned_manifest(&self, lane: &Lane) {
        let ledger = &mut *self.ledger.lock().await;
        if ledger.manifest_file.is_abandoned_edit_log() {
            let _ = self.note_outcome(ledger.manifest_file.rewrite(lane, &ledger.manifest, Room::None).await);
        }
    }

    /// Stops writes if the directory no longer holds this database.
    pub(super) async fn check_manifest_present(&self, lane: &Lane, ledger: &Ledger) -> Result<()> {
        self.note_outcome(ledger.manifest_file.check_present(lane).await)
    }

    /// Makes `vnodes`, reshaped, the durable tree. Readers see it after [`publish`](Self::publish).
    pub(super) async fn commit_version(
        &self,
        lane: &Lane,
        ledger: &mut Ledger,
        (flushed, vnodes): (Seq, Vec<Vnode>),
        log: LogRecord,
        need: Need,
    ) -> Result<()> {
        let shards = self.shards.len();
        let vnodes =
            Version::reshape(vnodes, &ledger.obstacles.merging, shards, self.store.budget.smallest_vnode);
        let before = ledger.version.ring.clone();
        self.persist(lane, ledger, Arc::new(Version::new(flushed, vnodes, shards)), log, need).await?;
        note_ring_changes(lane, &before, &ledger.version.ring);
        Ok(())
    }

    pub(super) fn publish(&self, ledger: &Ledger) {
        self.read_states.set_version(&ledger.version);
        self.commits.note_depth(ledger.version.depth());
        self.read_states.chores.notify();
    }
}

fn note_ring_changes(lane: &Lane, before: &Ring, after: &Ring) {
    let mut splits = 0;
    for vnode in 0..after.len() {
        let start = after.range(vnode).start;
        let old = before.locate(&start, Direction::Forward);
        if before.range(old).start != start {
            splits += 1;
            lane.note(Activity::VnodeSplit);
        } else if before.owner(old) != after.owner(vnode) {
            lane.note(Activity::VnodeMove);
        }
    }
    (after.len()..before.len() + splits).for_each(|_| lane.note(Activity::VnodeJoin));
}
