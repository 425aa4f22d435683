//! The flags for warm reads, and the warm-up that they set.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::parse;
use crate::drivers::Throughput;
use crate::drivers::reads::{Loaded, RandomRead};

/// How hard and how long to read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::Args)]
pub struct Effort {
    /// How long to measure each kind of read
    #[arg(long, default_value = "2", value_parser = parse::seconds)]
    pub seconds: Duration,
    /// How long to run each kind of read before measuring it
    #[arg(long, default_value = "2", value_name = "SECONDS", value_parser = parse::seconds)]
    pub warm_up: Duration,
    /// Threads for gets and seeks, and for loading a peer
    #[arg(long, default_value = "2")]
    pub threads: NonZeroUsize,
}

impl Effort {
    /// Warms up on one series of keys, then measures on another.
    pub fn random(self, table: Loaded, kind: RandomRead) -> Result<Throughput> {
        table.random(kind, self.threads.get(), self.warm_up, 0)?;
        table.random(kind, self.threads.get(), self.seconds, 1)
    }
}
