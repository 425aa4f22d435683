use crate::{
    io::IoPath,
    memory::{MemoryAccount, MemoryUse},
    runtime::Host,
};
use std::time::Duration;

/// How a [`Runtime`](super::Runtime) is running.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuntimeStats {
    /// How the shards reach the disk.
    pub io_path: IoPath,
    /// The number of shards.
    pub shards: usize,
    /// The databases that are open.
    pub databases: usize,
    /// The memory budget, in bytes.
    pub memory_budget: u64,
    /// What all of its databases hold, and the buffers that it keeps for them.
    pub memory: MemoryStats,
    /// The files in its bounded set.
    pub open_files: usize,
    /// The bound.
    pub open_file_limit: usize,
    /// The limit on the bytes a second of flushes and compactions.
    pub background_rate: Option<u64>,
    /// How long they have waited for it, in all.
    pub throttled_time: Duration,
}

/// The bytes of memory in use, by what holds them. No byte is counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Memtables that have not been flushed, and memory that is kept for the next.
    pub write_buffers: u64,
    /// Cached blocks and values, including those that iterators are at.
    pub cache: u64,
    /// What each run keeps resident, including the runs that only snapshots and iterators still use.
    pub run_indexes: u64,
    /// Batches that wait to be admitted, or to be written to the log.
    pub batches: u64,
    /// Buffers of the log, flushes, compactions and reads, including what iterators have read ahead.
    pub io_buffers: u64,
    /// Memtables that have been flushed, and that iterators or cursors still read.
    pub iterators: u64,
    /// Flushed range deletes that snapshots still need.
    pub snapshots: u64,
    /// The log that change feeds have read, and not yet given out.
    pub feeds: u64,
}

impl RuntimeStats {
    pub(super) fn of(host: &Host) -> Self {
        if host.check_process().is_err() {
            return Self::default();
        }
        let (resources, pools) = (&host.resources, &host.resources.pools);
        Self {
            io_path: host.io_path(),
            shards: host.shards(),
            databases: host.databases(),
            memory_budget: resources.budget().total as u64,
            memory: MemoryStats::of(&pools.memory, resources.cache.bytes()),
            open_files: pools.open_files.count(),
            open_file_limit: pools.open_files.limit(),
            background_rate: resources.throttle.rate().map(u64::from),
            throttled_time: resources.throttle.waited(),
        }
    }
}

impl MemoryStats {
    /// The sum of them all.
    pub fn total(&self) -> u64 {
        let Self { write_buffers, cache, run_indexes, batches, io_buffers, iterators, snapshots, feeds } =
            self;
        write_buffers + cache + run_indexes + batches + io_buffers + iterators + snapshots + feeds
    }

    pub(in crate::db) fn of(account: &MemoryAccount, cache: usize) -> Self {
        let used = |usage| account.used(usage) as u64;
        Self {
            write_buffers: used(MemoryUse::WriteBuffers),
            cache: cache as u64,
            run_indexes: used(MemoryUse::RunIndexes),
            batches: used(MemoryUse::Batches),
            io_buffers: used(MemoryUse::IoBuffers),
            iterators: used(MemoryUse::Iterators),
            snapshots: used(MemoryUse::Snapshots),
            feeds: used(MemoryUse::Feeds),
        }
    }
}
