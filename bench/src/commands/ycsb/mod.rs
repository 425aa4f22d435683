//! `ringwood-bench ycsb`: the YCSB core workloads.

mod args;
mod case;
mod properties;
mod standard;

use anyhow::{Context, Result};
use serde::Serialize;

use super::flags;
use crate::drivers::ycsb::Workload;
use crate::engines::{Durability, Settings, Tuning};
use crate::report::Report;
use crate::system::{files, worker};
pub use args::Args;
pub use case::Case;

#[derive(Serialize)]
struct Parameters<'a> {
    #[serde(flatten)]
    args: &'a Args,
    /// In the order of the metrics.
    definitions: &'a [Workload],
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let (metrics, workloads) = args.workloads()?;
    let names: Vec<String> = metrics.iter().map(|metric| metric.name.clone()).collect();
    let mut report = Report::new("ycsb", metrics);
    for repeat in flags::repeats(args.repeats) {
        for (name, workload) in names.iter().zip(&workloads) {
            for engine in args.contest.engines(repeat, |_| true)? {
                let scratch = files::scratch(&args.contest.dir)?;
                let bytes = workload.records.saturating_mul(workload.row_len());
                let room = files::ensure_room_to_load(&args.contest.dir, bytes)?;
                let most_operations = workload.operations_that_fit(room, args.memory as u64);
                let settings = Settings {
                    durability: Durability::Synced,
                    tuning: Tuning::Budget(args.memory),
                    value_len: workload.value_len,
                    ringwood: args.contest.ringwood,
                };
                let dir = scratch.path().to_owned();
                let case = Case {
                    dir,
                    metric: name.clone(),
                    engine,
                    settings,
                    workload: workload.clone(),
                    most_operations,
                };
                let sample =
                    worker::run(&case).with_context(|| format!("workload {name} on {}", engine.name()))?;
                report.record([sample]);
            }
        }
    }
    report
        .finish(&Parameters { args, definitions: &workloads }, args.contest.machine())?
        .print(args.contest.json)
}
