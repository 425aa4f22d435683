//! `ringwood-bench probe`: what a disk can do, and how to set Ringwood up on it.

mod advice;
mod log_disk;
mod patterns;
mod rig;
mod settings;
mod warnings;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::flags::{self, Site};
use super::parse;
use crate::report::Report;
use crate::system::worker;
use rig::Rig;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "What a disk can do, and how to set Ringwood up on it",
    long_about = "What a disk can do, and how to set Ringwood up on it.\n\n\
        In about 30 seconds, this measures syncs, bandwidth and random reads with the engine's own I/O \
        code, then how much a flush slows the log, then the engine itself under several settings. It \
        ends with advice. It needs 512 MiB of free space, and a machine that is otherwise idle.",
    after_help = "Examples:\n  \
        ringwood-bench probe /mnt/disk\n  \
        ringwood-bench probe /mnt/disk --log-dir /mnt/log\n  \
        ringwood-bench probe /mnt/disk --json > probe.json"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    site: Site,
    /// Run each pattern through fio as well, turn and turn about, and compare the two
    #[arg(long)]
    fio: bool,
    /// How long to run each pattern; each run of the engine takes twice that
    #[arg(long, default_value = "0.2", value_parser = parse::seconds)]
    seconds: Duration,
    /// The scratch file's size, if an eighth of the free space allows; it should outgrow the disk's cache
    #[arg(long, default_value = "512MiB", value_name = "SIZE", value_parser = parse::size)]
    file_size: usize,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let rig = Rig::set_up(args)?;
    let (tests, candidates) = (patterns::all(args), settings::candidates(&rig.engine));
    let metrics = tests.iter().map(|test| test.metric(args.fio));
    let metrics = metrics.chain(candidates.iter().map(|candidate| candidate.metric()));
    let mut report = Report::new("probe", metrics.collect());
    for repeat in flags::repeats(args.repeats) {
        for test in &tests {
            report.record(rig.run(test, args.seconds, repeat)?);
        }
        for candidate in &candidates {
            let trial = candidate.trial(2 * args.seconds);
            if let Some((pattern, worth)) = trial.device_limit().filter(|_| candidate.change.is_none()) {
                let limit = rig.log_disk().run(pattern, args.seconds / 2)?;
                report.record([limit.sample(&trial.metric, worth).note(pattern.to_string())]);
            }
            report.record([trial.run(&args.site)?]);
        }
    }
    let mut document = report.finish(args, args.site.machine())?;
    advice::add_to(&mut document, &rig.engine, &candidates)?;
    document.print(args.site.common.json)
}
