//! Changing what the database consists of. Nothing counts until the manifest says so.

use super::{Reserve, Upkeep};
use crate::{
    base::{Direction, Error, Result, Seq},
    format::{
        clock::EarlyExpiry,
        document::Document,
        frame::Position,
        log_record::{LogRecord, Numbering},
        manifest::Manifest,
        names::MANIFEST,
    },
    io::{Activity, File, Lane, Location},
    ring::Ring,
    version::{Obstacles, Version, Vnode},
};
use std::sync::Arc;

pub(crate) struct Ledger {
    /// As it is on disk.
    pub(super) manifest: Manifest,
    /// Held open, so that no other file can take its inode and pass for it.
    pub(super) manifest_file: Option<File>,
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

pub(crate) async fn write_manifest(lane: &Lane, dir: &Location, manifest: &Manifest) -> Result<()> {
    write_encoded(lane, dir, &manifest.encode()).await.map(drop)
}

async fn write_encoded(lane: &Lane, dir: &Location, manifest: &[u8]) -> Result<File> {
    let path = dir.join(MANIFEST);
    lane.replace(&path.with_extension("new"), &path, manifest, 0).await
}

impl Ledger {
    pub fn new(
        manifest: Manifest,
        manifest_file: File,
        version: Arc<Version>,
        reserves: Vec<Reserve>,
    ) -> Self {
        Self {
            log: manifest.log.clone(),
            // Once a copy has changed, version 1 has no way to say that it is one.
            keeps_version_1: manifest.is_version_1 && manifest.log.numbering == Numbering::Own,
            early_expiry: manifest.early_expiry,
            manifest_size: manifest.encode().len() as u64,
            manifest,
            manifest_file: Some(manifest_file),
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
        let manifest = Manifest {
            is_version_1: ledger.keeps_version_1,
            database: ledger.manifest.database,
            log_dir: ledger.manifest.log_dir.clone(),
            log: log.clone(),
            next_file: self.store.next_file(),
            expired_through: self.store.expired_through(),
            clock: clock.record.clone(),
            early_expiry: ledger.early_expiry,
            checkpoint_of: None,
            last_writer: ledger.manifest.last_writer.clone(),
            version: version.to_record(),
        };
        let bytes = manifest.encode();
        if need == Need::Routine {
            self.keep_room_for_deletes(ledger, &version, bytes.len() as u64).await?;
        }
        let mut written = write_encoded(lane, dir, &bytes).await;
        if need == Need::Vital
            && written.as_ref().is_err_and(Error::is_no_space)
            && self.note_outcome(ledger.reserves[0].spend(lane).await)?
        {
            written = write_encoded(lane, dir, &bytes).await;
        }
        match &written {
            Ok(file) => {
                ledger.manifest_file = Some(file.clone());
                if !manifest.is_version_1 {
                    lane.timeline().note_recorded(&clock);
                }
                self.log.store(Arc::new(log.clone()));
                (ledger.manifest, ledger.log, ledger.version) = (manifest, log, version);
            }
            Err(error) if error.may_pass() => {}
            Err(_) => ledger.doubtful = Some(version),
        }
        self.note_outcome(written).map(drop)
    }

    /// Stops writes if the directory no longer holds this database.
    pub(super) async fn check_manifest_present(&self, lane: &Lane, ledger: &Ledger) -> Result<()> {
        self.note_outcome(
            lane.check_present(&self.store.dir.join(MANIFEST), ledger.manifest_file.as_ref()).await,
        )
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
