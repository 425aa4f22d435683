//! `ringwood-bench soak`: mixed work for a long time, with kills, to see that nothing is lost and nothing grows.

mod flatness;
mod lives;
mod outcome;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::parse;
use crate::drivers::soak::{Ledger, Life};
use crate::system::messages::say;
use crate::system::{files, worker};
use outcome::Outcome;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Mixed work with periodic SIGKILL: nothing may be lost, and nothing may grow",
    long_about = "Mixed work with periodic SIGKILL: nothing may be lost, and nothing may grow.\n\n\
        A process works on Ringwood at a fixed rate, over a bounded set of keys, and is killed after lives of \
        varied length. After each kill every writer's table is compared with what was acknowledged. Memory, \
        open files, threads, disk use and latency are sampled, and their late values compared with early ones.\n\n\
        The exit status is 1 if data is lost, the process fails or something grows.",
    after_help = "Examples:\n  \
        ringwood-bench soak /mnt/disk\n  \
        ringwood-bench soak /mnt/disk --duration 3m --rate 20k"
)]
pub struct Args {
    /// A folder on the device to use; only a scratch folder inside it is touched, and it is kept after a fault
    dir: PathBuf,
    /// Print JSON instead of tables
    #[arg(long)]
    #[serde(skip)]
    json: bool,
    /// How long to run, such as 90s or 30m
    #[arg(long, default_value = "30m", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Commits each second, over all writers; the other work is in proportion
    #[arg(long, default_value = "1000", value_parser = parse::count)]
    rate: u64,
    /// The rows in the largest table; the others are in proportion
    #[arg(long, default_value = "400k", value_parser = parse::count)]
    rows: u64,
    /// Ringwood's memory budget, which should be less than the data so that the cache fills
    #[arg(long, default_value = "48MiB", value_name = "SIZE", value_parser = parse::size)]
    memory: usize,
}

/// Says whether the run passed.
pub fn run(args: &Args) -> Result<bool> {
    const BYTES_PER_ROW: u64 = 256;
    worker::survive_interrupts()?;
    let scratch = files::scratch(&args.dir)?;
    files::ensure_room_to_load(&args.dir, args.rows * BYTES_PER_ROW)?;
    let window = (args.duration / 180).max(Duration::from_millis(200));
    let mut life = Life {
        database: scratch.path().join("database"),
        copies: scratch.path().join("copies"),
        rows: args.rows,
        memory: args.memory,
        commits_per_second: args.rate as f64,
        window,
        commits: Vec::new(),
    };
    let mut ledger = Ledger::create(&life.database, args.rows, args.memory)?;
    let (start, mut lived, mut fault) = (Instant::now(), Vec::new(), None);
    for windows in lives::LENGTHS.into_iter().cycle() {
        let Some(left) = args.duration.checked_sub(start.elapsed()) else { break };
        life.commits = ledger.commits();
        match lives::live_and_check(&life, window.mul_f64(windows).min(left), start.elapsed(), &mut ledger) {
            Ok(record) => {
                say(&format!("life {}: {record}", lived.len() + 1));
                lived.push(record);
            }
            Err(error) => {
                worker::ensure_not_interrupted()?;
                let kept = scratch.keep();
                fault =
                    Some(format!("life {}: {error:#}; its files are in {}", lived.len() + 1, kept.display()));
                break;
            }
        }
    }
    let outcome = Outcome::of(args, lived, fault);
    outcome.print(args.json)?;
    Ok(outcome.passed)
}
