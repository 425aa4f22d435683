//! `ringwood-bench soak`: mixed work for a long time, with kills, to see that nothing is lost and nothing grows.

mod args;
mod flatness;
mod lives;
mod outcome;

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::drivers::soak::{Expectations, Life};
use crate::system::messages::say;
use crate::system::{files, worker};
pub use args::Args;
use outcome::Outcome;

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
    let mut expected = Expectations::create(&life.database, args.rows, args.memory)?;
    let (start, mut lived, mut fault) = (Instant::now(), Vec::new(), None);
    for windows in lives::LENGTHS.into_iter().cycle() {
        let Some(left) = args.duration.checked_sub(start.elapsed()) else { break };
        life.commits = expected.commits();
        match lives::live_and_check(&life, window.mul_f64(windows).min(left), start.elapsed(), &mut expected)
        {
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
