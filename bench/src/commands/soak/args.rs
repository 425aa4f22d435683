use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::commands::parse;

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
    pub(super) dir: PathBuf,
    /// Print JSON instead of tables
    #[arg(long)]
    #[serde(skip)]
    pub(super) json: bool,
    /// How long to run, such as 90s or 30m
    #[arg(long, default_value = "30m", value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(super) duration: Duration,
    /// Commits each second, over all writers; the other work is in proportion
    #[arg(long, default_value = "1000", value_parser = parse::count)]
    pub(super) rate: u64,
    /// The rows in the largest table; the others are in proportion
    #[arg(long, default_value = "400k", value_parser = parse::count)]
    pub(super) rows: u64,
    /// Ringwood's memory budget, which should be less than the data so that the cache fills
    #[arg(long, default_value = "48MiB", value_name = "SIZE", value_parser = parse::size)]
    pub(super) memory: usize,
}
