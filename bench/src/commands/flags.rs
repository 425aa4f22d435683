//! The flags that commands share, and the order in which engines run.

use std::num::NonZeroUsize;
use std::ops::Deref;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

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

/// Where to run, which it derefs to, and which engines.
#[derive(Debug, Serialize, clap::Args)]
pub struct Contest<Place: clap::Args = Common> {
    #[command(flatten)]
    #[serde(flatten)]
    place: Place,
    /// The engines to run, separated by commas [default: as --help describes]
    #[arg(long, value_delimiter = ',', value_name = "ENGINES")]
    engines: Vec<EngineKind>,
}

impl<Place: clap::Args> Deref for Contest<Place> {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

impl<Place: clap::Args> Contest<Place> {
    /// The engines asked for, or else those in this build that are `usual`, in this repeat's order.
    pub fn engines(&self, repeat: usize, usual: impl Fn(EngineKind) -> bool) -> Result<Vec<EngineKind>> {
        self.engines.iter().try_for_each(|kind| kind.ensure_built())?;
        let chosen = |kind: &EngineKind| {
            if self.engines.is_empty() { usual(*kind) } else { self.engines.contains(kind) }
        };
        Ok(rotated(repeat, EngineKind::built().filter(chosen)))
    }
}

/// The values that were `asked` for, or else all of them, once each and in the order of their declaration.
pub fn chosen<T: ValueEnum + PartialEq>(asked: &[T]) -> Vec<T> {
    T::value_variants().iter().filter(|value| asked.is_empty() || asked.contains(value)).cloned().collect()
}

/// Counts from zero, announcing each repeat as it begins.
pub fn repeats(count: NonZeroUsize) -> impl Iterator<Item = usize> {
    (0..count.get()).inspect(move |repeat| say(&format!("repeat {} of {count}", repeat + 1)))
}

/// Each repeat starts with the next rival, so that none always runs first.
pub fn rotated<T>(repeat: usize, rivals: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rivals: Vec<T> = rivals.into_iter().collect();
    let shift: usize = repeat.checked_rem(rivals.len()).unwrap_or(0);
    rivals.rotate_left(shift);
    rivals
}
