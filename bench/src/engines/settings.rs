//! How to open an engine.

use std::num::NonZeroUsize;
use std::time::Duration;

use ringwood::IoPath;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub durability: Durability,
    pub tuning: Tuning,
    pub value_len: usize,
    pub ringwood: RingwoodFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Durability {
    /// A write returns once it would survive power loss.
    Synced,
    /// Peers keep their log but do not sync it, and a kill may lose writes. Ringwood syncs all the same.
    Unsynced,
    /// A write returns once it would survive a kill of the process.
    Deferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tuning {
    /// Every engine on its default options.
    Stock,
    /// Peers on their best settings, Ringwood on its defaults.
    Tuned,
    /// As `Tuned`, for values that do not compress, so that peers do not try.
    Incompressible,
    /// As `Tuned`, with this many bytes of memory or cache.
    Budget(usize),
}

/// Departures from Ringwood's default options.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
pub struct RingwoodFlags {
    /// Ringwood's shard count [default: one per usable CPU]
    #[arg(long, value_name = "N")]
    pub shards: Option<NonZeroUsize>,
    /// Ringwood's sync window, such as 250us or 5ms [default: chosen from how long syncs take]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub sync_window: Option<Duration>,
    /// Make Ringwood use plain system calls instead of io_uring
    #[arg(long)]
    pub syscalls: bool,
}

impl RingwoodFlags {
    pub fn io_path(self) -> IoPath {
        if self.syscalls { IoPath::Syscalls } else { IoPath::default() }
    }
}

impl Settings {
    pub fn synced(&self) -> bool {
        self.durability == Durability::Synced
    }

    pub fn budget(&self) -> Option<usize> {
        match self.tuning {
            Tuning::Budget(bytes) => Some(bytes),
            Tuning::Stock | Tuning::Tuned | Tuning::Incompressible => None,
        }
    }

    /// Whether an engine that can keep values out of its compactions should do so.
    pub fn has_large_values(&self) -> bool {
        self.value_len >= 1024
    }
}
