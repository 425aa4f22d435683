//! The command's flags.

use std::num::NonZeroUsize;

use clap::ValueEnum;
use serde::Serialize;

use crate::commands::effort::Effort;
use crate::commands::flags::Common;
use crate::commands::parse;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Ringwood alone: balance across shards, sequential keys and the cost of hashing",
    long_about = "Ringwood alone: balance across shards, sequential keys and the cost of hashing.\n\n\
        Each case has a new database and a process of its own, and rows have 100-byte values. Balance is \
        counted by scanning the flushed table, and shown beside what 256 fixed vnodes, one for each first \
        byte and dealt to the shards in turn, would give. Gets follow a full scan and a warm-up. Every \
        row read is checked.\n\n\
        Time on the calling thread is its CPU time for puts, and elapsed time for gets.",
    after_help = "Examples:\n  \
        ringwood-bench ring /mnt/disk\n  \
        ringwood-bench ring /mnt/disk --measures balance --rows 10M --repeats 1\n  \
        ringwood-bench ring /mnt/disk --measures load,get --json"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) common: Common,
    /// What to measure, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    measures: Vec<Measure>,
    /// Rows in each table, such as 500k or 10M
    #[arg(long, default_value = "2M", value_parser = parse::count)]
    pub(super) rows: u64,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    pub(super) repeats: NonZeroUsize,
    /// The shard count for `balance`, in place of --shards
    #[arg(long, default_value = "8", value_name = "N")]
    pub(super) balance_shards: NonZeroUsize,
    /// The memory budget for all but `balance`, which has the default one
    #[arg(long, default_value = "4GiB", value_name = "SIZE", value_parser = parse::size)]
    pub(super) memory: usize,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) effort: Effort,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// The heaviest shard's bytes over the mean, for six shapes of key
    Balance,
    /// Loading sequential keys against random ones
    Order,
    /// Loading in batches under each partitioner; comes with `get`
    Load,
    /// 1,024 single-row commits in flight under each partitioner
    Pipelined,
    /// Cached gets under each partitioner
    Get,
}

impl Args {
    pub(super) fn wants(&self, measure: Measure) -> bool {
        self.measures.is_empty() || self.measures.contains(&measure)
    }
}
