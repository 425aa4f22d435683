//! A running engine and its shards.

mod checkpoint;
mod directory;
mod executor;
mod opening;
mod recovery;
mod tasks;

pub use directory::Access;
pub(crate) use directory::{
    DirLock, Paths, has_remains, lock_copy, manifest_of_copy, permissions_of, unfinished,
};
pub(crate) use executor::{Crew, Executor};

pub(crate) use opening::Config;

use crate::{
    base::{Result, Seq},
    commit::Commits,
    format::clock::EarlyExpiry,
    io::{Bell, IoPath, JobQueue, Lane, Latch, SharedJobs, at_once, block_on},
    log::LogDir,
    run::Store,
    upkeep::{Counters, Upkeep},
    version::ReadStates,
};
use futures_util::FutureExt;
use std::{path::PathBuf, sync::Arc};

/// Who does a read's I/O.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// The thread that asks, so the read is never pending.
    Caller,
    Shard,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum UpkeepJob {
    Flush,
    Compact,
}

pub(crate) struct Engine {
    pub commits: Arc<Commits>,
    pub read_states: Arc<ReadStates>,
    pub store: Arc<Store>,
    pub upkeep: Arc<Upkeep>,
    pub log: LogDir,
    pub caller: Lane,
    pub no_io: Lane,
    /// Where callers send lookups, and work that must end even if they stop waiting for it.
    /// This and `lanes` have one for each shard.
    pub errands: Vec<JobQueue>,
    pub lanes: Vec<Lane>,
    pub io_path: IoPath,
    pub direct_io: bool,
    pub is_read_only: bool,
    pub last_writer: Option<Counters>,
    pub early_expiry: Option<EarlyExpiry>,
    upkeep_jobs: SharedJobs<UpkeepJob, ()>,
    checkpoints: SharedJobs<PathBuf, Seq>,
    close_bell: Arc<Bell>,
    /// Set when the shards have ended and the directory is free.
    pub closed: Arc<Latch>,
}

impl Engine {
    #[inline]
    pub fn lane(&self, via: Via) -> &Lane {
        if via == Via::Caller { &self.caller } else { &self.lanes[self.lanes.len() - 1] }
    }

    /// Spreads async callers' reads over the shards.
    pub fn lane_for(&self, key: &[u8]) -> &Lane {
        &self.lanes[key.last().map_or(0, |&byte| usize::from(byte)) % self.lanes.len()]
    }

    /// Has the housekeeping shard do a job, which goes on even if the future is dropped.
    pub fn errand<T, F, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, F, J>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        J: FnOnce(Lane) -> F,
    {
        self.housekeeper().run(job)
    }

    fn housekeeper(&self) -> &JobQueue {
        &self.errands[self.errands.len() - 1]
    }

    pub async fn flush(&self) -> Result<()> {
        self.commits.check_writable()?;
        let upkeep = self.upkeep.clone();
        self.upkeep_jobs
            .run(self.housekeeper(), UpkeepJob::Flush, async move |_| upkeep.flush_all().await)
            .await
    }

    pub async fn compact(&self) -> Result<()> {
        self.commits.check_writable()?;
        let upkeep = self.upkeep.clone();
        self.upkeep_jobs
            .run(self.housekeeper(), UpkeepJob::Compact, async move |_| upkeep.compact().await)
            .await
    }

    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.read_states.check_process()?;
        self.caller.platform().check_may_block()?;
        // Most calls need not wait, and then need nothing to be woken by.
        let mut future = std::pin::pin!(future);
        future.as_mut().now_or_never().unwrap_or_else(|| block_on(self.caller.platform(), future))
    }

    /// As [`block_on`](Self::block_on) for a read, which on a shard's thread does all of its own I/O.
    pub fn block_on_read<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        if self.caller.platform().on_shard() { at_once(future) } else { self.block_on(future) }
    }

    /// Closing goes on by itself from here, and ends by setting `closed`.
    pub fn begin_close(&self) -> Result<()> {
        self.read_states.check_process()?;
        self.commits.stop_admitting();
        self.close_bell.ring();
        Ok(())
    }
}
