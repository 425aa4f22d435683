//! The command's flags.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::commands::effort::Effort;
use crate::commands::flags::Contest;
use crate::commands::parse;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Load, write amplification, space, point reads, scans, memory and recovery",
    long_about = "Load, write amplification, space, point reads, scans, memory and recovery.\n\n\
        Rows have random 16-byte keys and half-compressible 100-byte values. Each engine runs in a \
        process of its own and is loaded once for all its reads: Ringwood durably, the peers unsynced. \
        Reads follow a full scan and a warm-up of their own kind, and every row read is checked.\n\n\
        By default the core measures run on every engine in this build but surrealkv, and the others \
        on Ringwood and RocksDB.",
    after_help = "Examples:\n  \
        ringwood-bench data /mnt/disk\n  \
        ringwood-bench data /mnt/disk --engines ringwood,lmdb --measures get,scan --rows 1M\n  \
        ringwood-bench data /mnt/disk --measures large,budget,paced,reopen"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) contest: Contest,
    /// What to measure, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "core")]
    measures: Vec<Measure>,
    /// Rows in the table, such as 500k or 10M
    #[arg(long, default_value = "10M", value_parser = parse::count)]
    pub(super) rows: u64,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "1")]
    pub(super) repeats: NonZeroUsize,
    /// Each engine's memory budget or cache
    #[arg(long, default_value = "4GiB", value_name = "SIZE", value_parser = parse::size)]
    pub(super) memory: usize,
    /// The budget for the `budget` measure
    #[arg(long, default_value = "256MiB", value_name = "SIZE", value_parser = parse::size)]
    pub(super) small_memory: usize,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) effort: Effort,
    /// Rows per commit when loading redb and LMDB, which take minutes with the others' 1,000
    #[arg(long, default_value = "100k", value_name = "ROWS", value_parser = parse::count)]
    pub(super) btree_batch: u64,
    /// How long the `paced` measure holds its rate
    #[arg(long, default_value = "60", value_name = "SECONDS", value_parser = parse::seconds)]
    pub(super) paced_seconds: Duration,
    /// Its rows per second [default: half the top durable rate of RocksDB, or of Ringwood in a build without it]
    #[arg(long, value_name = "ROWS", value_parser = parse::count)]
    pub(super) paced_rate: Option<u64>,
    /// How long the `reopen` measure writes before the kill
    #[arg(long, default_value = "10", value_name = "SECONDS", value_parser = parse::seconds)]
    pub(super) kill_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// Load rate, bytes written and space; comes with any measure that needs the loaded table
    Load,
    /// Gets of keys that are present
    Get,
    /// Gets of keys that are absent
    Absent,
    /// A seek and 50 rows
    Seek,
    /// Full scans on one thread
    Scan,
    /// Gets after reopening the table on each engine's default options
    Defaults,
    /// Many gets at once with nothing cached, beside the device's random reads
    Cold,
    /// Reopening the table after SIGKILL under full load
    Reopen,
    /// Bytes written for the same amount of data in 16 KiB values
    Large,
    /// Bytes written and peak memory on the small budget, at 0.3 and 3 times the rows
    Budget,
    /// The 99.9th percentile of commit latency at a fixed rate
    Paced,
    /// From `load` to `cold`
    Core,
    /// Everything
    All,
}

impl Measure {
    fn includes(self, other: Self) -> bool {
        match self {
            Self::All => true,
            Self::Core => other <= Self::Cold,
            _ => self == other,
        }
    }
}

impl Args {
    pub(super) fn wants(&self, measure: Measure) -> bool {
        self.measures.iter().any(|asked| asked.includes(measure))
    }

    pub(super) fn wants_core(&self) -> bool {
        Measure::value_variants()
            .iter()
            .any(|&measure| Measure::Core.includes(measure) && self.wants(measure))
    }

    /// The two table sizes of the `budget` measure, a factor of ten apart.
    pub(super) fn budget_rows(&self) -> [u64; 2] {
        [(self.rows * 3).div_ceil(10), self.rows * 3]
    }
}
