//! `ringwood simulate`

mod campaign;
mod summary;

use super::Answer;
use crate::output::{columns, messages, progress::Progress, results};
use anyhow::{Context, Result};
use campaign::Failure;
use clap::Args;
use ringwood_trial::Trial;
use std::{num::NonZero, thread, time::Instant};

const EXAMPLES: &str = "\
Examples:
  ringwood simulate
  ringwood simulate --seeds 5000
  ringwood simulate --seed 42 --steps

It touches no real file. The output depends on the seeds and the release alone.
Exit status: 0 if every guarantee held, 1 if one was broken.";

const DEFAULT_SEEDS: u64 = 1000;

/// Run the engine through seeded faults in the simulator, and check its guarantees
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Simulate {
    /// How many seeds to run [default: 1000, or 1 with --seed]
    #[arg(long, value_name = "N")]
    seeds: Option<NonZero<u64>>,
    /// The first seed [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// How many threads to use [default: one for each CPU]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
    /// Print every step of the first seed
    #[arg(long)]
    steps: bool,
    /// Report a failure without looking for the fewest steps that cause it
    #[arg(long)]
    no_shrink: bool,
}

impl Simulate {
    pub fn run(self) -> Result<Answer> {
        let count = self.seeds.map_or(if self.seed.is_some() { 1 } else { DEFAULT_SEEDS }, NonZero::get);
        let first = self.seed.unwrap_or(0);
        let last = first.checked_add(count - 1).with_context(|| format!("The last seed is {}", u64::MAX))?;
        let cpus = || thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.threads.map_or_else(cpus, |threads| threads.get().into()).min(count as usize);
        if self.steps {
            results::print(format!("{}\n", Trial::new(first)).as_bytes())?;
        }

        let started = Instant::now();
        let (summary, failure) = campaign::run(first..=last, threads)?;
        let rate = summary.seeds as f64 / started.elapsed().as_secs_f64();
        columns::print(&summary.lines())?;
        messages::note(&format!(
            "{rate:.0} seeds a second on {}",
            messages::counted(threads as u64, "thread")
        ));
        match failure {
            None => results::print(b"\nPassed: no guarantee was broken.").map(|()| Answer::Yes),
            Some((seed, failure)) => self.explain(seed, &failure).map(|()| Answer::No),
        }
    }

    fn explain(&self, seed: u64, failure: &Failure) -> Result<()> {
        let replay = format!("Replay it with: ringwood simulate --seed {seed}");
        results::print(format!("\nFailed: seed {seed}: {failure}\n{replay}").as_bytes())?;
        if self.no_shrink || matches!(failure, Failure::Hang) {
            return Ok(());
        }
        let shrunk = Progress::during("Shrinking", || Trial::new(seed).shrink());
        let violation = shrunk.run().violation.context("The failure did not happen a second time")?;
        results::print(format!("\nShrunk to these steps, where {violation}\n{shrunk}").as_bytes())
    }
}
