//! The flags that size the measures.

use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use serde::{Deserialize, Serialize};

use crate::commands::parse;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::Args)]
pub(super) struct Scale {
    /// How many databases are open at once
    #[arg(long, default_value = "200", value_parser = RangedU64ValueParser::<usize>::new().range(2..=100_000))]
    pub databases: usize,
    /// The threads that make puts
    #[arg(long, default_value = "64", value_parser = parse::threads)]
    pub threads: usize,
    /// How long to measure each rate or latency, after a warm-up
    #[arg(long, default_value = "3", value_parser = parse::seconds)]
    pub seconds: Duration,
    /// How long `open` and `idle` leave the databases alone
    #[arg(long, default_value = "5", value_name = "SECONDS", value_parser = parse::seconds)]
    pub idle: Duration,
    /// The rows that `load` writes in all; `neighbour` reads among a hundredth as many
    #[arg(long, default_value = "10M", value_parser = parse::count)]
    pub rows: u64,
    /// The budget that all databases share in `load` and `neighbour`; elsewhere it is 4 GiB
    #[arg(long, default_value = "256MiB", value_name = "SIZE", value_parser = parse::size)]
    pub memory: usize,
}

impl Scale {
    /// The count that the cost of all the databases is compared with.
    pub fn few(self) -> usize {
        (self.databases / 10).max(1)
    }

    /// Four for each database, rounded up to a limit that a system might have.
    pub fn descriptor_limit(self) -> u64 {
        (4 * self.databases as u64).next_power_of_two().max(1024)
    }
}
