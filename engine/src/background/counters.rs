use super::owners::Owners;
use crate::io::Activity;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

/// What one opening of a database has done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counters {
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
    /// The puts and deletes that have gone into each shard's memtables.
    pub shard_rows: Vec<u64>,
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
    /// How often each has happened: flushes, compactions, conflicts and the rest.
    pub activities: BTreeMap<Activity, u64>,
}

/// A distribution, to within 1%. It is all zeros until there is a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Percentiles<T> {
    /// The median.
    pub p50: T,
    /// The 99th percentile.
    pub p99: T,
    /// The greatest.
    pub max: T,
}

impl<T> Percentiles<T> {
    fn of(histogram: &Histogram<u64>, unit: fn(u64) -> T) -> Self {
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| unit(histogram.value_at_quantile(quantile)));
        Self { p50, p99, max }
    }
}

impl Counters {
    /// The bytes written for each byte committed, once any have been.
    pub fn write_amplification(&self) -> Option<f64> {
        (self.bytes_committed > 0).then(|| self.bytes_written as f64 / self.bytes_committed as f64)
    }

    pub(crate) fn of(owners: &Owners) -> Self {
        let (stats, tally) = (owners.pipeline.stats(), owners.housekeeping_lane().tally());
        let (counts, cache) = (stats.counts, &owners.store.cache);
        Self {
            commits: counts.commits,
            groups: counts.group_sizes.len(),
            group_size: Percentiles::of(&counts.group_sizes, |commits| commits),
            sync_latency: Percentiles::of(&counts.sync_micros, Duration::from_micros),
            stalls: tally.count(Activity::Stall),
            stall_time: owners.controller.stall_time(),
            shard_rows: stats.shard_rows,
            cache_hits: cache.hits.total(true),
            cache_misses: cache.hits.total(false),
            bytes_committed: counts.bytes,
            bytes_written: tally.bytes_written.load(Relaxed),
            bytes_read: tally.bytes_read.load(Relaxed),
            activities: Activity::ALL.iter().map(|&activity| (activity, tally.count(activity))).collect(),
        }
    }

    /// Nothing depends on these bytes, so a release that cannot read them goes without.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::take_from_bytes(bytes)
            .ok()
            .filter(|(_, rest)| rest.is_empty())
            .map(|(counters, _)| counters)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("numbers serialize")
    }
}
