//! The `ringwood-bench` command.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use ringwood_bench::commands::{
    commit, completions, data, operations, probe, report, ring, soak, survey, sweep, tenants, values,
    workers, ycsb,
};
use ringwood_bench::system::messages::say;
use ringwood_bench::system::worker;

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
    Values(values::Args),
    Tenants(tenants::Args),
    Survey(survey::Args),
    Soak(soak::Args),
    Report(report::Args),
    Completions(completions::Args),
    #[command(name = worker::SUBCOMMAND, hide = true)]
    Worker(workers::Args),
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
        Command::Values(args) => values::run(&args),
        Command::Tenants(args) => tenants::run(&args),
        Command::Survey(args) => survey::run(&args),
        Command::Soak(args) => match soak::run(&args) {
            Ok(false) => return ExitCode::FAILURE,
            outcome => outcome.map(drop),
        },
        Command::Report(args) => report::run(&args),
        Command::Completions(args) => completions::run(&args, &Command::command()),
        Command::Worker(args) => workers::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
