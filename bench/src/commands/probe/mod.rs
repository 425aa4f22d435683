//! `ringwood-bench probe`: what a disk can do, and how to set Ringwood up on it.

mod advice;
mod args;
mod log_disk;
mod patterns;
mod rig;
mod settings;
mod warnings;

use anyhow::Result;

use super::flags;
use crate::report::Report;
use crate::system::worker;
pub use args::Args;
use rig::Rig;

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
