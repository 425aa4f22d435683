use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Serialize;

use crate::commands::flags::Site;
use crate::commands::parse;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "What a disk can do, and how to set Ringwood up on it",
    long_about = "What a disk can do, and how to set Ringwood up on it.\n\n\
        In about 30 seconds, this measures syncs, bandwidth and random reads with the engine's own I/O \
        code, then how much a flush slows the log, then the engine itself under several settings. It \
        ends with advice. It needs 512 MiB of free space, and a machine that is otherwise idle.",
    after_help = "Examples:\n  \
        ringwood-bench probe /mnt/disk\n  \
        ringwood-bench probe /mnt/disk --log-dir /mnt/log\n  \
        ringwood-bench probe /mnt/disk --json > probe.json"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) site: Site,
    /// Run each pattern through fio as well, alternately, and compare the two
    #[arg(long)]
    pub(super) fio: bool,
    /// How long to run each pattern; each run of the engine takes twice that
    #[arg(long, default_value = "0.2", value_parser = parse::seconds)]
    pub(super) seconds: Duration,
    /// The scratch file's size, if an eighth of the free space allows; it should outgrow the disk's cache
    #[arg(long, default_value = "512MiB", value_name = "SIZE", value_parser = parse::size)]
    pub(super) file_size: usize,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    pub(super) repeats: NonZeroUsize,
}
