//! The command's flags, and the workloads that they describe.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use super::properties;
use super::standard::Standard;
use crate::commands::flags::Contest;
use crate::commands::parse;
use crate::drivers::Limit;
use crate::drivers::ycsb::Workload;
use crate::report::{Metric, Unit};

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "The YCSB core workloads, with durable writes",
    long_about = "The YCSB core workloads, with durable writes.\n\n\
        Each engine runs each workload in a process of its own, on a table freshly loaded, reopened \
        and scanned. A record is one value, 1,000 bytes by default, and an update replaces all of it. \
        Every write is synced, and every record read is checked.\n\n\
        --records, --value-size, --clients, --rate and --seconds override a property file.",
    after_help = "Examples:\n  \
        ringwood-bench ycsb /mnt/disk\n  \
        ringwood-bench ycsb /mnt/disk --workloads a,c --records 100k --clients 16\n  \
        ringwood-bench ycsb /mnt/disk --workloads b --rate 100k\n  \
        ringwood-bench ycsb /mnt/disk -P workloads/workloada"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) contest: Contest,
    /// The standard workloads to run, separated by commas [default: all, unless there is a property file]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    workloads: Vec<Standard>,
    /// Run the workload in a YCSB property file; of several files, the later override the earlier
    #[arg(short = 'P', long, value_name = "FILE")]
    properties: Vec<PathBuf>,
    /// Records to load, such as 250k [default: 1M]
    #[arg(long, value_parser = parse::count)]
    records: Option<u64>,
    /// Bytes in a record [default: 1000]
    #[arg(long, value_name = "SIZE", value_parser = parse::value_size)]
    value_size: Option<usize>,
    /// Blocking client threads [default: 64]
    #[arg(long, value_parser = parse::threads)]
    clients: Option<usize>,
    /// Hold this many operations per second, timing each from when it was due [default: as fast as possible]
    #[arg(long, value_parser = parse::count)]
    rate: Option<u64>,
    /// How long to measure each engine, after a warm-up of half of that [default: 4]
    #[arg(long, value_parser = parse::seconds)]
    seconds: Option<Duration>,
    /// Each engine's memory budget or cache
    #[arg(long, default_value = "4GiB", value_name = "SIZE", value_parser = parse::size)]
    pub(super) memory: usize,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    pub(super) repeats: NonZeroUsize,
}

impl Args {
    pub(super) fn workloads(&self) -> Result<(Vec<Metric>, Vec<Workload>)> {
        let runs_all = self.workloads.is_empty() && self.properties.is_empty();
        let (mut metrics, mut workloads): (Vec<Metric>, Vec<Workload>) = Default::default();
        for standard in Standard::value_variants() {
            if runs_all || self.workloads.contains(standard) {
                let workload = self.overriding(standard.workload())?;
                metrics.push(standard.metric(&workload));
                workloads.push(workload);
            }
        }
        if let Some(first) = self.properties.first() {
            workloads.push(self.overriding(properties::read(&self.properties)?)?);
            let title = first.file_name().context("a property file needs a name")?.to_string_lossy();
            metrics.push(Metric::new("properties", title, Unit::PerSecond));
        }
        let metrics = metrics.into_iter().enumerate().map(|(index, metric)| metric.featured(index == 0));
        Ok((metrics.collect(), workloads))
    }

    fn overriding(&self, workload: Workload) -> Result<Workload> {
        let workload = Workload {
            records: self.records.unwrap_or(workload.records),
            value_len: self.value_size.unwrap_or(workload.value_len),
            clients: self.clients.unwrap_or(workload.clients),
            rate: self.rate.or(workload.rate),
            limit: self.seconds.map_or(workload.limit, Limit::Time),
            ..workload
        };
        workload.validate()?;
        Ok(workload)
    }
}
