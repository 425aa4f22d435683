//! The `ringwood-bench` command.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use ringwood_bench::commands::{
    commit, completions, data, operations, probe, report, ring, survey, sweep, trial, ycsb,
};
use ringwood_bench::system::messages::say;
use ringwood_bench::system::worker::{self, Job};

/// Measures Ringwood beside other storage engines and the device under them.
#[derive(Parser)]
#[command(name = "ringwood-bench", version)]
enum Command {
    Probe(probe::Args),
    Commit(commit::Args),
    Sweep(sweep::Args),
    Ycsb(ycsb::Args),
    Data(data::Args),
    Ring(ring::Args),
    Operations(operations::Args),
    Survey(survey::Args),
    Report(report::Args),
    Completions(completions::Args),
    #[command(name = ycsb::Case::WORKER, hide = true)]
    YcsbWorker {
        job: String,
    },
    #[command(name = trial::Case::WORKER, hide = true)]
    TrialWorker {
        job: String,
    },
    #[command(name = data::Case::WORKER, hide = true)]
    DataWorker {
        job: String,
    },
    #[command(name = operations::Case::WORKER, hide = true)]
    OperationsWorker {
        job: String,
    },
    #[command(name = survey::Case::WORKER, hide = true)]
    SurveyWorker {
        job: String,
    },
    #[command(name = ring::Case::WORKER, hide = true)]
    RingWorker {
        job: String,
    },
}

fn main() -> ExitCode {
    let outcome: Result<()> = match Command::parse() {
        Command::Probe(args) => probe::run(&args),
        Command::Commit(args) => commit::run(&args),
        Command::Sweep(args) => sweep::run(&args),
        Command::Ycsb(args) => ycsb::run(&args),
        Command::Data(args) => data::run(&args),
        Command::Ring(args) => ring::run(&args),
        Command::Operations(args) => operations::run(&args),
        Command::Survey(args) => survey::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Completions(args) => completions::run(&args, &Command::command()),
        Command::YcsbWorker { job } => worker::serve::<ycsb::Case>(&job),
        Command::TrialWorker { job } => worker::serve::<trial::Case>(&job),
        Command::DataWorker { job } => worker::serve::<data::Case>(&job),
        Command::OperationsWorker { job } => worker::serve::<operations::Case>(&job),
        Command::SurveyWorker { job } => worker::serve::<survey::Case>(&job),
        Command::RingWorker { job } => worker::serve::<ring::Case>(&job),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
