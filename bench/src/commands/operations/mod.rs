//! `ringwood-bench operations`: transactions, counters, deferred writes, flushes, range deletes, ingestion and
//! checkpoints.

mod case;
mod kills;
mod measure;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::flags::{self, Contest};
use super::parse;
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::report::Report;
use crate::system::{files, worker};
pub use case::Case;
pub use kills::Victim;
use measure::Measure;

/// For the measures that have many threads, but for `contended` and `deferred`.
const THREADS: usize = 64;
const DEFERRING_THREADS: [usize; 2] = [1, 8];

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
    /// How often `kills` kills each engine; the longest life is a tenth of `--seconds`
    #[arg(long, default_value = "20")]
    kills: NonZeroU32,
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

impl Args {
    fn thread_counts(&self, measure: Measure) -> Vec<usize> {
        match measure {
            Measure::Contended => self.threads.iter().map(|threads| threads.get()).collect(),
            Measure::Deferred => DEFERRING_THREADS.into(),
            _ => vec![THREADS],
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let measures: Vec<Measure> = flags::chosen(&args.measures);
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
                for &engine in engines.iter().filter(|engine| measure.suits(**engine)) {
                    let scratch = files::scratch(&args.contest.dir)?;
                    report.record(worker::run(&Case {
                        measure,
                        engine,
                        dir: scratch.path().into(),
                        time: args.seconds,
                        threads,
                        kills: args.kills.get(),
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
