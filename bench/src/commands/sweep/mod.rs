//! `ringwood-bench sweep`: durable writes as one setting varies.

mod axis;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::flags::{self, Contest, Site};
use super::parse;
use crate::engines::EngineKind;
use crate::report::{Metric, Report};
use crate::system::worker;
use axis::{Axis, Setup};

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Durable writes as the writers, value size, sync window, shards or rate vary",
    long_about = "Durable writes as the writers, value size, sync window, shards or rate vary.\n\n\
        Each point is a run of blocking writers on a new database, as in `commit`. Beside it is the \
        device's limit: the rate if every writer's row shared each sync, and syncs ran back to back.\n\n\
        At a fixed rate, writes fall due on a schedule and each is timed from when it was due, which \
        corrects for coordinated omission. The result is then the 99th percentile of latency.",
    after_help = "Examples:\n  \
        ringwood-bench sweep /mnt/disk\n  \
        ringwood-bench sweep /mnt/disk --over sync-window --at 0,1ms,5ms,20ms --writers 16\n  \
        ringwood-bench sweep /mnt/disk --over rate --at 5k,20k,80k\n  \
        ringwood-bench sweep /mnt/disk --over shards --rate 50k"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    contest: Contest<Site>,
    /// What to vary, one at a time, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "writers,value-size,sync-window,shards")]
    over: Vec<Axis>,
    /// The points of a sweep over one thing, separated by commas [default: as --help describes]
    #[arg(long, value_delimiter = ',', value_name = "POINTS")]
    at: Vec<String>,
    /// Blocking threads, where they do not vary
    #[arg(long, default_value = "64", value_parser = parse::threads)]
    writers: usize,
    /// Bytes in a value, where that does not vary
    #[arg(long, default_value = "100", value_name = "SIZE", value_parser = parse::value_size)]
    value_size: usize,
    /// Write at this fixed rate per second, such as 50k [default: as fast as possible]
    #[arg(long, value_parser = parse::count)]
    rate: Option<u64>,
    /// How long to measure each engine at each point, after a warm-up of a tenth of that
    #[arg(long, default_value = "1", value_parser = parse::seconds)]
    seconds: Duration,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
}

struct Point {
    axis: Axis,
    at: String,
    setup: Setup,
    is_featured: bool,
}

impl Point {
    fn metric(&self) -> Metric {
        self.setup.metric(self.axis, &self.at).featured(self.is_featured)
    }
}

impl Args {
    fn points(&self) -> Result<Vec<Point>> {
        ensure!(self.at.is_empty() || self.over.len() == 1, "--at needs --over to name just one thing");
        let ringwood = self.contest.common.ringwood;
        let base = Setup { writers: self.writers, value_len: self.value_size, rate: self.rate, ringwood };
        let mut points: Vec<Point> = Vec::new();
        for &axis in &self.over {
            let places = if self.at.is_empty() { axis.usual_points() } else { self.at.clone() };
            for (index, at) in places.iter().enumerate() {
                let is_featured = axis == self.over[0] && index == places.len() / 2;
                if !points.iter().any(|point| (point.axis, &point.at) == (axis, at)) {
                    points.push(Point { axis, at: at.clone(), setup: axis.setup(base, at)?, is_featured });
                }
            }
        }
        Ok(points)
    }
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let points = args.points()?;
    let mut report = Report::new("sweep", points.iter().map(Point::metric).collect());
    for repeat in flags::repeats(args.repeats) {
        let engines = args.contest.engines(repeat, |_| true)?;
        for point in &points {
            let trial = point.setup.trial(&point.metric().name, args.seconds);
            let engines: &[EngineKind] =
                if point.axis.applies_to_peers() { &engines } else { &[EngineKind::Ringwood] };
            trial.compare(engines, &args.contest, &mut report)?;
        }
    }
    report.finish(args, args.contest.machine())?.print(args.contest.common.json)
}
