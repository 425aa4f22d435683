//! The flags that commands share, and parsers for counts, sizes and times.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;

use crate::dataset::LONGEST_VALUE;
use crate::engines::{EngineKind, RingwoodFlags};
use crate::system::machine::Machine;
use crate::system::messages::say;

#[derive(Debug, Serialize, clap::Args)]
pub struct Common {
    /// A folder on the device to measure; only scratch folders inside it are touched, then removed
    pub dir: PathBuf,
    /// Print JSON instead of tables
    #[arg(long)]
    #[serde(skip)]
    pub json: bool,
    #[command(flatten)]
    pub ringwood: RingwoodFlags,
}

/// Where a database goes, for commands that can put its log elsewhere.
#[derive(Debug, Serialize, clap::Args)]
pub struct Site {
    #[command(flatten)]
    #[serde(flatten)]
    pub common: Common,
    /// A folder on another disk, for Ringwood's log; it is treated as DIR is
    #[arg(long, value_name = "DIR")]
    pub log_dir: Option<PathBuf>,
}

impl Common {
    pub fn machine(&self) -> Machine {
        Machine::describe(&self.dir, None)
    }
}

impl Site {
    pub fn machine(&self) -> Machine {
        Machine::describe(&self.common.dir, self.log_dir.as_deref())
    }
}

#[derive(Debug, Serialize, clap::Args)]
pub struct Contenders {
    /// The engines to run, separated by commas [default: as --help describes]
    #[arg(long, value_delimiter = ',', value_name = "ENGINES")]
    engines: Vec<EngineKind>,
}

impl Contenders {
    /// The engines asked for, or else those in this build that are `usual`, in this repeat's order.
    pub fn engines(&self, repeat: usize, usual: impl Fn(EngineKind) -> bool) -> Result<Vec<EngineKind>> {
        self.engines.iter().try_for_each(|kind| kind.ensure_built())?;
        let chosen = |kind: &EngineKind| {
            if self.engines.is_empty() { usual(*kind) } else { self.engines.contains(kind) }
        };
        Ok(in_turn(repeat, EngineKind::built().filter(chosen)))
    }
}

/// Counts from zero, announcing each repeat as it begins.
pub fn repeats(count: NonZeroUsize) -> impl Iterator<Item = usize> {
    (0..count.get()).inspect(move |repeat| say(&format!("repeat {} of {count}", repeat + 1)))
}

/// Each repeat starts with the next rival, so that none always runs first.
pub fn in_turn<T>(repeat: usize, rivals: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rivals: Vec<T> = rivals.into_iter().collect();
    let turn: usize = repeat.checked_rem(rivals.len()).unwrap_or(0);
    rivals.rotate_left(turn);
    rivals
}

/// Parses a positive count such as `5000`, `250k` or `1.5M`.
pub fn count(text: &str) -> Result<u64> {
    let (digits, scale) = [(['k', 'K'], 1e3), (['m', 'M'], 1e6)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
        .unwrap_or((text, 1.0));
    let count = digits.parse::<f64>().ok().context("expected a count such as 5000, 250k or 1.5M")? * scale;
    ensure!((1.0..=1e12).contains(&count), "must be between 1 and 10^12");
    Ok(count.round() as u64)
}

/// Parses a positive number of seconds such as `3` or `0.5`.
pub fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse().ok().context("expected seconds, such as 3 or 0.5")?;
    ensure!((0.001..=1e6).contains(&seconds), "must be between 0.001 and 1000000");
    Ok(Duration::from_secs_f64(seconds))
}

/// Parses a number of bytes such as `256MiB`.
pub fn size(text: &str) -> Result<usize, String> {
    usize::try_from(text.parse::<ByteSize>()?.as_u64()).map_err(|error| error.to_string())
}

pub fn threads(text: &str) -> Result<usize> {
    let threads = text.parse().ok().filter(|threads| (1..=10_000).contains(threads));
    threads.context("expected a whole number from 1 to 10000")
}

/// Parses the size of a value, of which each of many writers holds a few.
pub fn value_size(text: &str) -> Result<usize> {
    let bytes = size(text).map_err(Error::msg)?;
    ensure!(bytes <= LONGEST_VALUE, "must be at most {}", ByteSize(LONGEST_VALUE as u64));
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_take_suffixes_and_refuse_nonsense() {
        assert_eq!(["7", "250k", "1.5M"].map(|text| count(text).unwrap()), [7, 250_000, 1_500_000]);
        assert!(["0", "-1", "M", "nan", "inf", "3G"].iter().all(|text| count(text).is_err()));
    }
}
