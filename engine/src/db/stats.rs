use crate::{
    base::{Error, Seq},
    io::{Activity, IoPath},
    shard::Engine,
    tree::{Tree, Vnode},
};
use hdrhistogram::Histogram;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

/// How a database is running. Counts begin when it is opened.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// db.table("users")?.put("ada", "1815")?;
/// let stats = db.stats();
/// println!("{}: syncs take {:?}, for {} commits each", stats.io_path, stats.sync_latency.p50, stats.group_size.p50);
/// assert_eq!((stats.commits, stats.shard_loads.len()), (2, stats.shards));
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// How the shards reach the disk.
    pub io_path: IoPath,
    /// Whether the log bypasses the page cache. It is synced either way.
    pub direct_io: bool,
    /// The number of shards.
    pub shards: usize,
    /// The sync window in force.
    pub sync_window: Duration,
    /// The bytes of log that are kept for the change feed.
    pub change_retention: u64,
    /// What has stopped writes, if anything has.
    pub failure: Option<Error>,

    /// Batches admitted.
    pub commits: u64,
    /// Groups of batches written to the log, each with one sync.
    pub groups: u64,
    /// The batches in a group.
    pub group_size: Percentiles<u64>,
    /// How long a group took to write and sync.
    pub sync_latency: Percentiles<Duration>,
    /// Batches that had to wait to be admitted.
    pub stalls: u64,
    /// How long they waited, in all.
    pub stall_time: Duration,
    /// One for each shard.
    pub shard_loads: Vec<ShardLoad>,
    /// Pages of runs and blob files that were found in the cache.
    pub cache_hits: u64,
    /// Those that were not.
    pub cache_misses: u64,
    /// The bytes of rows committed or ingested.
    pub bytes_committed: u64,
    /// The bytes written to all files.
    pub bytes_written: u64,
    /// The bytes read from them.
    pub bytes_read: u64,
    /// How often each has happened: flushes, merges, conflicts and the rest.
    pub activities: BTreeMap<Activity, u64>,

    /// The last commit that is in runs.
    pub flushed_seq: Seq,
    /// The commit of the oldest snapshot or transaction, whose files cannot be freed.
    pub oldest_snapshot: Option<Seq>,
    /// The memory that unflushed commits take.
    pub memtable_bytes: u64,
    /// The size of the runs and blob files, but for those that only snapshots use.
    pub file_bytes: u64,
    /// An estimate of the keys and values in them, before compression.
    pub row_bytes: u64,
    /// An estimate of how much of that has been replaced or deleted.
    pub dead_row_bytes: u64,
    /// The number of vnodes.
    pub vnodes: usize,
    /// The number of run files.
    pub runs: usize,
    /// The most layers in any vnode, which bounds the runs that one read consults.
    pub depth: usize,
}

/// A distribution, to within 1%. It is all zeros until there is a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Percentiles<T> {
    /// The median.
    pub p50: T,
    /// The 99th percentile.
    pub p99: T,
    /// The greatest.
    pub max: T,
}

/// One shard's share of the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShardLoad {
    /// The puts and deletes that have gone into its memtables.
    pub rows_written: u64,
    /// The vnodes that it owns now.
    pub vnodes: usize,
    /// An estimate of the keys and values in them.
    pub row_bytes: u64,
}

impl<T> Percentiles<T> {
    fn of(histogram: &Histogram<u64>, unit: fn(u64) -> T) -> Self {
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| unit(histogram.value_at_quantile(quantile)));
        Self { p50, p99, max }
    }
}

impl Stats {
    /// The bytes written for each byte committed, once any have been.
    pub fn write_amplification(&self) -> Option<f64> {
        (self.bytes_committed > 0).then(|| self.bytes_written as f64 / self.bytes_committed as f64)
    }

    /// The bytes of files for each byte of live rows in them, once there are any. Compression brings it below 1.
    pub fn space_amplification(&self) -> Option<f64> {
        let live = self.row_bytes - self.dead_row_bytes;
        (live > 0).then(|| self.file_bytes as f64 / live as f64)
    }

    pub(super) fn of(engine: &Engine) -> Self {
        let ((counts, sync_window), tally) = (engine.commits.counts(), engine.caller.tally());
        let tree = engine
            .views
            .current()
            .map_or_else(|_| Arc::new(Tree::of_layers(vec![])), |view| view.tree.clone());
        let load = |shard| {
            let owned = || tree.vnodes.iter().enumerate().filter(|&(at, _)| tree.ring.owner(at) == shard);
            ShardLoad {
                rows_written: engine.commits.rows_applied(shard),
                vnodes: owned().count(),
                row_bytes: owned().map(|(_, vnode)| vnode.weight()).sum(),
            }
        };
        Self {
            io_path: engine.io_path,
            direct_io: engine.direct_io,
            shards: engine.lanes.len(),
            sync_window,
            change_retention: engine.upkeep.log_record().feed.as_ref().map_or(0, |feed| feed.retention),
            failure: engine.commits.check_health().err(),
            commits: counts.commits,
            groups: counts.group_sizes.len(),
            group_size: Percentiles::of(&counts.group_sizes, |commits| commits),
            sync_latency: Percentiles::of(&counts.sync_micros, Duration::from_micros),
            stalls: tally.count(Activity::Stall),
            stall_time: counts.stalled,
            shard_loads: (0..engine.lanes.len()).map(load).collect(),
            cache_hits: engine.store.cache.hits.total(true),
            cache_misses: engine.store.cache.hits.total(false),
            bytes_committed: counts.bytes,
            bytes_written: tally.bytes_written.load(Relaxed),
            bytes_read: tally.bytes_read.load(Relaxed),
            activities: Activity::ALL.iter().map(|&activity| (activity, tally.count(activity))).collect(),
            flushed_seq: tree.flushed,
            oldest_snapshot: engine.views.oldest_moment(),
            memtable_bytes: engine.commits.unflushed_bytes() as u64,
            file_bytes: tree.file_bytes(),
            row_bytes: tree.weight(),
            dead_row_bytes: tree.vnodes.iter().map(Vnode::garbage).sum::<u64>().min(tree.weight()),
            vnodes: tree.vnodes.len(),
            runs: tree.slices().map(|slice| slice.run.record.id).collect::<BTreeSet<_>>().len(),
            depth: tree.depth(),
        }
    }
}
