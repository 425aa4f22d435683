//! `ringwood-bench operations`: transactions, counters, deferred writes, flushes, range deletes, ingestion and
//! checkpoints.

mod case;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::flags::{self, Contest};
use super::parse;
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::engines::EngineKind::{self, Fjall, Ringwood, Rocksdb, Surrealkv};
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{Baseline, Metric, Report, Statistic, Target, Unit};
use crate::system::{files, worker};
pub use case::Case;

/// For the measures that have many threads, but for `contended`.
const THREADS: usize = 64;
/// The name of plain puts, which counters are compared with.
const PUTS: &str = "ringwood puts";
/// The name of the point deletes that range deletes are compared with.
const POINT_DELETES: &str = "ringwood points";

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Transactions, counters, deferred writes, flushes, range deletes, ingestion and checkpoints",
    long_about = "Transactions, counters, deferred writes, flushes, range deletes, ingestion and checkpoints.\n\n\
        Each engine that has the feature runs each measure on a new database, in a process of its own. \
        Ringwood has its default options and the peers their best. What was written is read back and checked.",
    after_help = "Examples:\n  \
        ringwood-bench operations /mnt/disk\n  \
        ringwood-bench operations /mnt/disk --measures ingest,checkpoint --rows 1M --repeats 1\n  \
        ringwood-bench operations /mnt/disk --measures contended --threads 64,256,1024 --repeats 20"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    contest: Contest,
    /// What to measure, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    measures: Vec<Measure>,
    /// How long to measure each rate, after a warm-up of a tenth of that
    #[arg(long, default_value = "2", value_parser = parse::seconds)]
    seconds: Duration,
    /// The numbers of threads for `contended`, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "64")]
    threads: Vec<NonZeroUsize>,
    /// The commits of `range-deletes`
    #[arg(long, default_value = "60k", value_parser = parse::count)]
    commits: u64,
    /// The rows to ingest, to take checkpoints of, and to load before `flush-loaded`
    #[arg(long, default_value = "10M", value_parser = parse::count)]
    rows: u64,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Measure {
    /// Durable transfers between 100,000 accounts, from 64 threads
    Transfers,
    /// The same between 10 accounts, from each number of `--threads`
    Contended,
    /// Ringwood alone: `add` on one key from 64 threads, beside their puts
    Counter,
    /// Single puts from one thread that do not wait for the disk
    Deferred,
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
    fn engines(self) -> &'static [EngineKind] {
        match self {
            Self::Transfers | Self::Contended => &[Ringwood, Rocksdb, Fjall, Surrealkv],
            Self::Deferred
            | Self::Flush
            | Self::FlushLoaded
            | Self::RangeDeletes
            | Self::SyncedRangeDeletes
            | Self::Ingest => &[Ringwood, Rocksdb],
            Self::Counter | Self::Checkpoint => &[Ringwood],
        }
    }

    fn metric(self, threads: usize) -> Metric {
        let rate = |name: &str, title: &str, ratio: f64, baseline: Baseline| {
            Metric::new(name, title, Unit::PerSecond).aim_ratio(AtLeast(ratio), baseline)
        };
        let time = |name: &str, title: &str, ratio: f64, baseline: Baseline| {
            Metric::new(name, title, Unit::Microseconds).aim_ratio(AtMost(ratio), baseline)
        };
        let points = Baseline::BestOf(&[POINT_DELETES]);
        match self {
            Self::Transfers => rate("transfers", "transfers, 100,000 accounts", 3.0, Baseline::BestPeer),
            Self::Contended => {
                let title = format!("transfers, 10 accounts, {threads} threads");
                rate(&format!("contended-{threads}"), &title, 1.0, Baseline::BestPeer).target(Target {
                    statistic: Statistic::Worst,
                    bound: AtLeast(8.0),
                    baseline: Some(Baseline::BestOf(const { &[Rocksdb.name()] })),
                })
            }
            Self::Counter => rate("counter", "add on one key", 0.7, Baseline::BestOf(&[PUTS])),
            Self::Deferred => rate("deferred", "deferred puts, 1 thread", 2.0, Baseline::BestPeer),
            Self::Flush => time("flush", "a put and a flush", 1.0, Baseline::BestPeer),
            Self::FlushLoaded => {
                time("flush-loaded", "a put and a flush, many runs", 1.0, Baseline::BestPeer)
            }
            Self::RangeDeletes => time("range-deletes", "range deletes, deferred", 3.0, points),
            Self::SyncedRangeDeletes => time("synced-range-deletes", "range deletes, durable", 3.0, points),
            Self::Ingest => rate("ingest", "sorted ingestion", 2.0, Baseline::BestPeer),
            Self::Checkpoint => {
                Metric::new("checkpoint", "checkpoint under load", Unit::Microseconds).aim(AtMost(1e6))
            }
        }
    }
}

impl Args {
    fn thread_counts(&self, measure: Measure) -> Vec<usize> {
        match measure {
            Measure::Contended => self.threads.iter().map(|threads| threads.get()).collect(),
            _ => vec![THREADS],
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let is_chosen = |measure: &Measure| args.measures.is_empty() || args.measures.contains(measure);
    let measures: Vec<Measure> = Measure::value_variants().iter().copied().filter(is_chosen).collect();
    if measures
        .iter()
        .any(|measure| matches!(measure, Measure::FlushLoaded | Measure::Ingest | Measure::Checkpoint))
    {
        files::ensure_room_to_load(&args.contest.dir, args.rows * (KEY_LEN + VALUE_LEN) as u64)?;
    }
    let mut report = Report::new("operations", Vec::new());
    for repeat in flags::repeats(args.repeats) {
        let engines = args.contest.engines(repeat, |_| true)?;
        for &measure in &measures {
            for threads in args.thread_counts(measure) {
                report.declare(measure.metric(threads));
                for &engine in engines.iter().filter(|engine| measure.engines().contains(engine)) {
                    let scratch = files::scratch(&args.contest.dir)?;
                    report.record(worker::run(&Case {
                        measure,
                        engine,
                        dir: scratch.path().into(),
                        time: args.seconds,
                        threads,
                        commits: args.commits,
                        rows: args.rows,
                        ringwood: args.contest.ringwood,
                    })?);
                }
            }
        }
    }
    report.finish(args, args.contest.machine())?.print(args.contest.json)
}
