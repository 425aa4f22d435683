//! The tasks that keep a database in shape: flushing, merging, preparing log segments and deleting files.
//!
//! Locks here are async, and are taken in the order `flushing`, `claiming`, `progress`, `supply`, `ledger`.

mod closing;
mod compacting;
mod counters;
mod expiring;
mod first_write;
mod flushing;
mod ingesting;
mod ledger;
mod merging;
mod progress;
mod reserve;
mod supply;

pub use counters::{Counters, Percentiles};
pub(crate) use ledger::Ledger;
pub(crate) use progress::ProgressFile;
pub(crate) use reserve::Reserve;
pub(crate) use supply::Supply;

use crate::{
    base::{Error, ErrorKind, Result},
    commit::Commits,
    format::log_record::LogRecord,
    io::{Event, JobQueue, Lane},
    run::Store,
    version::ReadStates,
};
use arc_swap::ArcSwap;
use futures_util::lock::Mutex;
use ledger::Need;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// A database is idle once it has had no commit for this long.
const IDLE_AFTER: Duration = Duration::from_millis(500);

/// Longer each time, so that a database on a full or failing disk is as good as idle.
fn retry_delay(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(8))
}

pub(crate) struct Upkeep {
    commits: Arc<Commits>,
    read_states: Arc<ReadStates>,
    store: Arc<Store>,
    /// Where each shard takes its part of a flush.
    shards: Vec<JobQueue>,
    flushing: Mutex<()>,
    /// Held while a merge is chosen.
    claiming: Mutex<()>,
    sweeping: Mutex<()>,
    /// Held by a shard's job from before its commit is admitted until it has the outcome.
    committing: Mutex<()>,
    progress: Mutex<ProgressFile>,
    supply: Mutex<Supply>,
    ledger: Mutex<Ledger>,
    /// The ledger's record of the log, for those who must not wait for a manifest to be written.
    log: ArcSwap<LogRecord>,
    /// Notified when a merge ends, well or badly.
    merge_ended: Event,
    /// Notified when work that found the disk full is worth another try.
    retry: Event,
    stop_merging: (AtomicBool, Event),
    is_short_of_space: AtomicBool,
    /// The last commit, as of when the database was last found idle.
    idle_at: AtomicU64,
}

impl Upkeep {
    pub fn new(
        commits: Arc<Commits>,
        read_states: Arc<ReadStates>,
        store: Arc<Store>,
        shards: Vec<JobQueue>,
        ledger: Ledger,
        supply: Supply,
        progress: ProgressFile,
    ) -> Self {
        commits.note_depth(ledger.version.depth());
        Self {
            commits,
            read_states,
            store,
            shards,
            flushing: Mutex::new(()),
            claiming: Mutex::new(()),
            sweeping: Mutex::new(()),
            committing: Mutex::new(()),
            progress: Mutex::new(progress),
            supply: Mutex::new(supply),
            log: ArcSwap::from_pointee(ledger.log.clone()),
            ledger: Mutex::new(ledger),
            merge_ended: Event::default(),
            retry: Event::default(),
            stop_merging: Default::default(),
            is_short_of_space: AtomicBool::new(false),
            idle_at: AtomicU64::new(u64::MAX),
        }
    }

    /// The last shard does the housekeeping, because the first has the log.
    fn lane(&self) -> &Lane {
        &self.shards[self.shards.len() - 1].lane
    }

    /// A shortage loses nothing and may pass. Any other failure stops writes.
    fn note_outcome<T>(&self, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Err(error) if error.is_no_space() => self.note_no_space(error),
            Err(error) if error.may_pass() => tracing::warn!(%error, "background work will be tried again"),
            Err(error) if error.kind() != ErrorKind::Closed => self.commits.fail(error),
            _ => {}
        }
        outcome
    }

    fn note_no_space(&self, error: &Error) {
        if !self.is_short_of_space.swap(true, Relaxed) {
            tracing::warn!(%error, "the disk is full");
            self.read_states.chores.notify();
        }
    }

    async fn back_off(&self, lane: &Lane, failures: u32) {
        lane.wait(self.retry.listen(), Some(lane.now() + retry_delay(failures))).await;
    }

    /// A file that cannot be deleted puts no data at risk, so writes go on.
    async fn sweep(&self) -> Result<()> {
        let _alone = self.sweeping.lock().await;
        self.store.empty_trash(self.lane()).await
    }

    /// A task: deletes files as the last use of each ends.
    pub async fn run_sweeper(&self) {
        let mut failures = 0;
        loop {
            let retry_at = (failures > 0).then(|| self.lane().now() + retry_delay(failures));
            self.lane().wait(self.store.trash_bell.rung(), retry_at).await;
            failures = if self.sweep().await.is_ok() { 0 } else { failures + 1 };
        }
    }

    fn is_idle(&self) -> bool {
        self.idle_at.load(Relaxed) == u64::from(self.commits.last())
    }

    /// A task: when writes stop, gives back the memory and the disk space that they no longer need.
    pub async fn run_idler(&self) {
        loop {
            self.commits.quiet_bell.rung().await;
            let last = self.commits.last();
            self.lane().sleep_until(self.lane().now() + IDLE_AFTER).await;
            if self.commits.last() == last {
                self.idle_at.store(last.into(), Relaxed);
                let _ = self.flush_if_worthwhile().await;
                self.commits.release_spare_arenas();
                let _ = self.release_segments(supply::Spares::None).await;
                self.read_states.chores.notify();
            }
        }
    }
}
