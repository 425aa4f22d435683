//! `ringwood-bench values`: large values, loaded and then overwritten.

mod case;
mod workload;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use super::flags::{self, Contest};
use super::parse;
use crate::device::{Disk, Pattern};
use crate::drivers::values::Passes;
use crate::engines::{Durability, EngineKind};
use crate::report::{Report, Sample};
use crate::system::{files, worker};
pub use case::Case;
use workload::{Pass, Workload};

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Large values, loaded and then overwritten: rate and bytes written",
    long_about = "Large values, loaded and then overwritten: rate and bytes written.\n\n\
        Rows have random 16-byte keys and values that do not compress. Each engine loads a new \
        database, in a process of its own, and then replaces every value. The time of a pass includes flushing \
        the engine and syncing the filesystem. Its bytes written also include the compactions that follow. \
        The device counts them, so nothing else should write to it. \
        A sample of the rows is read back and checked.\n\n\
        Beside each rate is the device's bandwidth for durable writes. By default every engine in this \
        build runs but redb.",
    after_help = "Examples:\n  \
        ringwood-bench values /mnt/disk\n  \
        ringwood-bench values /mnt/disk --sizes 16KiB --modes deferred --total 4GiB --repeats 3\n  \
        ringwood-bench values /mnt/disk --modes synced --threads 64 --batch 1"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    contest: Contest,
    /// The bytes in a value, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "1KiB,16KiB,1MiB", value_parser = parse::value_size)]
    sizes: Vec<usize>,
    /// How durable each commit is, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "synced,deferred")]
    modes: Vec<Durability>,
    /// The bytes of values in each pass
    #[arg(long, default_value = "256MiB", value_name = "SIZE", value_parser = parse::size)]
    total: usize,
    /// The bytes of values in each commit, which has at least one
    #[arg(long, default_value = "1MiB", value_name = "SIZE", value_parser = parse::value_size)]
    batch: usize,
    /// Blocking threads
    #[arg(long, default_value = "4", value_parser = parse::threads)]
    threads: usize,
    /// How long to measure the device after each size and mode
    #[arg(long, default_value = "1", value_parser = parse::seconds)]
    seconds: Duration,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "1")]
    repeats: NonZeroUsize,
}

impl Args {
    fn workloads(&self) -> impl Iterator<Item = Workload> {
        self.sizes.iter().flat_map(move |&value_len| {
            let rows_in = |bytes: usize| (bytes / value_len.max(1)).max(1) as u64;
            let passes = Passes {
                rows: rows_in(self.total),
                value_len,
                threads: self.threads,
                batch: rows_in(self.batch),
            };
            self.modes.iter().map(move |&durability| Workload { passes, durability })
        })
    }

    /// The device's bandwidth, as a rival in each pass.
    fn measure_device(&self, workload: Workload) -> Result<[Sample; 2]> {
        let (scratch, pattern) = (files::scratch(&self.contest.dir)?, Pattern::BANDWIDTH);
        let disk = Disk::open(scratch.path(), pattern.usual_file_bytes(), self.contest.ringwood.io_path())?;
        let measured = disk.run(pattern, self.seconds)?;
        Ok(Pass::ALL.map(|pass| {
            measured
                .sample(&workload.rate(pass).name, pattern.size as u64)
                .latency(None)
                .note(pattern.to_string())
        }))
    }
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let mut report = Report::new("values", Vec::new());
    for workload in args.workloads() {
        // An engine may keep every value that was replaced.
        let bytes = workload.passes.bytes().saturating_mul(Pass::ALL.len() as u64);
        files::ensure_room_to_load(&args.contest.dir, bytes)?;
        for pass in Pass::ALL {
            report.declare(workload.rate(pass));
            report.declare(workload.written(pass));
        }
    }
    for repeat in flags::repeats(args.repeats) {
        let engines = args.contest.engines(repeat, |kind| kind != EngineKind::Redb)?;
        for workload in args.workloads() {
            let defers = workload.durability == Durability::Deferred;
            for &engine in engines.iter().filter(|engine| !defers || engine.can_defer()) {
                let scratch = files::scratch(&args.contest.dir)?;
                let case =
                    Case { workload, engine, dir: scratch.path().into(), ringwood: args.contest.ringwood };
                let context = || format!("{} on {}", workload.rate(Pass::Load).title, engine.name());
                report.record(worker::run(&case).with_context(context)?);
            }
            report.record(args.measure_device(workload)?);
        }
    }
    report.finish(args, args.contest.machine())?.print(args.contest.json)
}
