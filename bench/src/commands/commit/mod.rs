//! `ringwood-bench commit`: durable writes at each concurrency.

mod load;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::flags::{self, Contest, Site};
use super::parse;
use super::trial::Trial;
use crate::drivers::Limit;
use crate::engines::EngineKind;
use crate::report::Report;
use crate::system::worker;
pub(super) use load::Load;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Durable writes: rate and latency at each concurrency",
    long_about = "Durable writes: rate and latency at each concurrency.\n\n\
        Rows have random 16-byte keys and 100-byte values. Every engine in this build runs each load \
        on a new database, in a process of its own, syncing every commit. Ringwood has its default \
        options and the peers their best. A sample of the rows is read back and checked.\n\n\
        Beside each load is the device's limit: the rate if every writer's row shared each sync, and \
        syncs ran back to back. Beside 16 threads or more is also a bare loop, in which as many threads \
        do nothing but share one durable write and wait for it.",
    after_help = "Examples:\n  \
        ringwood-bench commit /mnt/disk\n  \
        ringwood-bench commit /mnt/disk --engines ringwood --loads threads-64 --repeats 1\n  \
        ringwood-bench commit /mnt/disk --loads pipelined --rows 20M"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    contest: Contest<Site>,
    /// The loads to run, separated by commas [default: all but slow-disk]
    #[arg(long, value_delimiter = ',')]
    loads: Vec<Load>,
    /// How long to measure each engine under each load, after a warm-up of a tenth of that
    #[arg(long, default_value = "2", value_parser = parse::seconds)]
    seconds: Duration,
    /// Run the pipelined load over this many rows, such as 20M, instead of for a time
    #[arg(long, value_parser = parse::count)]
    rows: Option<u64>,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let mut loads: Vec<Load> = flags::chosen(&args.loads);
    loads.retain(|load| *load != Load::SlowDisk || args.loads.contains(load));
    let mut report = Report::new("commit", loads.iter().map(|load| load.metric()).collect());
    for repeat in flags::repeats(args.repeats) {
        let engines = args.contest.engines(repeat, |_| true)?;
        for &load in &loads {
            let mut trial = load.trial(args.seconds, args.contest.common.ringwood, repeat as u64);
            if let (Load::Pipelined, Some(rows)) = (load, args.rows) {
                trial.limit = Limit::Rows(rows);
            }
            let engines: &[EngineKind] =
                if load.involves_peers() { &engines } else { &[EngineKind::Ringwood] };
            trial.compare(engines, &args.contest, &mut report)?;
            if let Some(shape) = load.bare_loop() {
                report.record([Trial { shape, ..trial }.run(&args.contest)?]);
            }
        }
    }
    report.finish(args, args.contest.machine())?.print(args.contest.common.json)
}
