//! The measures, and their targets.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::engines::EngineKind::{self, Ringwood, Rocksdb};
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{Baseline, Metric, Statistic, Target, Unit};

/// The name of plain puts, which counters are compared with.
pub(super) const PUTS: &str = "ringwood puts";
/// The name of the point deletes that range deletes are compared with.
pub(super) const POINT_DELETES: &str = "ringwood points";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Measure {
    /// Durable transfers between 100,000 accounts, from 64 threads
    Transfers,
    /// The same between 10 accounts, from each number of `--threads`
    Contended,
    /// Ringwood alone: `add` on one key from 64 threads, beside their puts
    Counter,
    /// Single puts from 1 and from 8 threads, which survive a kill but do not wait for the disk
    Deferred,
    /// How many such puts had returned and are missing after SIGKILL
    Kills,
    /// One put and then a flush, on a database that begins empty
    Flush,
    /// The same on a database of `--rows` rows, which has many runs
    FlushLoaded,
    /// Deferred commits that each delete one flushed row by prefix and put another, and then closing; beside
    /// the same with point deletes
    RangeDeletes,
    /// The same with durable commits
    SyncedRangeDeletes,
    /// Sorted rows, straight into the engine's files
    Ingest,
    /// Ringwood alone: the slowest of five checkpoints while one thread writes as fast as it can
    Checkpoint,
}

impl Measure {
    pub fn suits(self, engine: EngineKind) -> bool {
        match self {
            Self::Transfers | Self::Contended => !engine.is_btree(),
            Self::Deferred | Self::Kills => engine.can_defer(),
            Self::Flush
            | Self::FlushLoaded
            | Self::RangeDeletes
            | Self::SyncedRangeDeletes
            | Self::Ingest => {
                matches!(engine, Ringwood | Rocksdb)
            }
            Self::Counter | Self::Checkpoint => engine == Ringwood,
        }
    }

    pub fn metric(self, threads: usize) -> Metric {
        let rate = |name: &str, title: &str, ratio: f64, baseline: Baseline| {
            Metric::new(name, title, Unit::PerSecond).aim_ratio(AtLeast(ratio), baseline)
        };
        let time = |name: &str, title: &str, ratio: f64, baseline: Baseline| {
            Metric::new(name, title, Unit::Microseconds).aim_ratio(AtMost(ratio), baseline)
        };
        let points = Baseline::BestOf(&[POINT_DELETES]);
        match self {
            Self::Transfers => rate("transfers", "transfers, 100,000 accounts", 2.5, Baseline::BestPeer),
            Self::Contended => {
                let title = format!("transfers, 10 accounts, {threads} threads");
                rate(&format!("contended-{threads}"), &title, 1.0, Baseline::BestPeer).target(Target {
                    statistic: Statistic::Worst,
                    bound: AtLeast(8.0),
                    baseline: Some(Baseline::BestOf(const { &[Rocksdb.name()] })),
                })
            }
            Self::Counter => rate("counter", "add on one key", 0.7, Baseline::BestOf(&[PUTS])),
            Self::Deferred => {
                let title = format!("deferred puts, {threads} thread{}", if threads == 1 { "" } else { "s" });
                rate(&format!("deferred-{threads}"), &title, 4.0, Baseline::BestPeer)
            }
            Self::Kills => Metric::new("kills", "deferred puts lost to kills", Unit::Count).target(Target {
                statistic: Statistic::Worst,
                bound: AtMost(0.0),
                baseline: None,
            }),
            Self::Flush => time("flush", "a put and a flush", 1.0, Baseline::BestPeer),
            Self::FlushLoaded => {
                time("flush-loaded", "a put and a flush, many runs", 1.0, Baseline::BestPeer)
            }
            Self::RangeDeletes => time("range-deletes", "range deletes, deferred", 3.0, points),
            Self::SyncedRangeDeletes => time("synced-range-deletes", "range deletes, durable", 3.0, points),
            Self::Ingest => rate("ingest", "sorted ingestion", 3.0, Baseline::BestPeer),
            Self::Checkpoint => {
                Metric::new("checkpoint", "checkpoint under load", Unit::Microseconds).aim(AtMost(1e6))
            }
        }
    }
}
