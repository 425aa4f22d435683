use super::checkpoint;
use crate::{
    background::{Counters, Owners, maintenance},
    base::{Result, Seq},
    format::deferred::Unlogged,
    io::{IoPath, Lane, Latch, SharedJobs, at_once, block_on},
    runtime::Host,
};
use futures_util::FutureExt;
use std::{
    ops::Deref,
    path::PathBuf,
    sync::{Arc, Weak},
};

/// Who does a read's I/O.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// The thread that asks, so the read is never pending.
    Caller,
    Shard,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Maintenance {
    Flush,
    Compact,
}

/// An open database, as its handles see it: the owners, and the ways to reach the shards.
pub(crate) struct Engine {
    pub owners: Arc<Owners>,
    pub caller: Lane,
    pub no_io: Lane,
    /// One for each shard, for callers' futures.
    pub lanes: Vec<Lane>,
    /// The database itself keeps it running, until it has closed.
    pub host: Weak<Host>,
    pub io_path: IoPath,
    pub direct_io: bool,
    pub last_writer: Option<Counters>,
    /// In a database that is only read, the last commits if they are in no log.
    pub unlogged: Option<Unlogged>,
    /// Set when its tasks have ended and the directory is free.
    pub closed: Arc<Latch>,
    pub(super) checkpoint_source: checkpoint::Source,
    pub(super) maintenance: SharedJobs<Maintenance, ()>,
    pub(super) checkpoints: SharedJobs<PathBuf, Seq>,
}

impl Deref for Engine {
    type Target = Owners;

    #[inline]
    fn deref(&self) -> &Owners {
        &self.owners
    }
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

    pub async fn flush(&self) -> Result<()> {
        self.maintain(Maintenance::Flush).await
    }

    pub async fn compact(&self) -> Result<()> {
        self.maintain(Maintenance::Compact).await
    }

    pub async fn checkpoint(&self, dir: PathBuf) -> Result<Seq> {
        let (source, key) = (self.checkpoint_source.clone(), dir.clone());
        self.checkpoints
            .run(self.housekeeper(), key, async move |lane| source.checkpoint(&lane.elsewhere(), dir).await)
            .await
    }

    pub fn prepare_checkpoint(&self, dir: PathBuf) -> Result<()> {
        at_once(self.checkpoint_source.prepare(&self.caller, dir))
    }

    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.lifecycle.check_process()?;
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
        self.lifecycle.begin_closing()
    }

    async fn maintain(&self, kind: Maintenance) -> Result<()> {
        self.lifecycle.check_writable()?;
        let owners = self.owners.clone();
        let job = async move |_| match kind {
            Maintenance::Flush => maintenance::flush(&owners).await,
            Maintenance::Compact => maintenance::compact(&owners).await,
        };
        self.maintenance.run(self.housekeeper(), kind, job).await
    }
}
