//! The measures, their metrics and their targets.

use bytesize::ByteSize;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::scale::Scale;
use crate::report::Baseline::{BestOf, BestPeer};
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{DEVICE, Metric, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Measure {
    /// Writes and reads in `--databases` databases, and in ten times as many, under a limit on descriptors:
    /// 1,024 for 200, and 8,192 for 2,000
    Open,
    /// The memory, descriptors and disk that one more idle database of 1,000 rows takes
    Idle,
    /// Durable puts from `--threads` threads, spread evenly over the databases, beside the bare device
    Puts,
    /// The same, with some databases far more popular than others
    ZipfianPuts,
    /// All databases load batches on one budget of `--memory`: the rate, and peak memory
    Load,
    /// The 99th percentile of one database's commits, and of its gets, while another loads at full speed
    Neighbour,
    /// Creating a database, writing a row and closing it
    Create,
    /// Opening a database, getting a row and closing it
    Reopen,
}

impl Measure {
    pub fn scales(self, scale: Scale) -> Vec<Scale> {
        match self {
            Self::Open => vec![scale, Scale { databases: 10 * scale.databases, ..scale }],
            _ => vec![scale],
        }
    }

    pub fn has_device_row(self) -> bool {
        matches!(self, Self::Puts | Self::ZipfianPuts)
    }

    /// In the order in which a case gives its figures.
    pub fn metrics(self, scale: Scale) -> Vec<Metric> {
        let Scale { databases, threads, memory, .. } = scale;
        let rate = |name: &str, title: &str| {
            Metric::new(name, title, Unit::PerSecond).aim_ratio(AtLeast(2.0), BestPeer)
        };
        let puts = |name: &str, spread: &str| {
            rate(name, &format!("puts, {threads} threads, {spread} over {databases} databases"))
                .aim_ratio(AtLeast(0.9), BestOf(&[DEVICE]))
                .any_target()
        };
        let count = |name: &str, what: &str| {
            Metric::new(format!("{name}-{databases}"), format!("{databases} databases: {what}"), Unit::Count)
        };
        let neighbour = |what: &str| {
            Metric::new(
                format!("neighbour-{what}"),
                format!("p99 of {what} beside a load"),
                Unit::Microseconds,
            )
            .aim_ratio(AtMost(0.5), BestPeer)
        };
        match self {
            Self::Open => vec![
                count("open", &format!("failed, with {} descriptors", scale.descriptor_limit()))
                    .aim(AtMost(0.0)),
                count("threads", "threads"),
                count("more-threads", &format!("threads at rest, more than with {}", scale.few()))
                    .aim(AtMost(0.0)),
                count("descriptors", "descriptors"),
            ],
            Self::Idle => vec![
                Metric::new("idle-memory", "an idle database's memory", Unit::Bytes)
                    .aim(AtMost(128.0 * 1024.0)),
                Metric::new("idle-descriptors", "an idle database's descriptors", Unit::Count)
                    .aim(AtMost(3.0)),
                Metric::new("idle-disk", "an idle database's disk", Unit::Bytes)
                    .aim_ratio(AtMost(1.0), BestPeer),
            ],
            Self::Puts => vec![puts("puts", "evenly")],
            Self::ZipfianPuts => vec![puts("zipfian-puts", "Zipfian")],
            Self::Load => vec![
                rate("load", &format!("load, {databases} databases")),
                Metric::new(
                    "load-memory",
                    format!("peak memory, loading on {}", ByteSize(memory as u64)),
                    Unit::Bytes,
                )
                .aim(AtMost(1.15 * memory as f64)),
            ],
            Self::Neighbour => vec![neighbour("commits"), neighbour("gets")],
            Self::Create => vec![rate("create", "create, put and close")],
            Self::Reopen => vec![rate("reopen", "reopen, get and close")],
        }
    }
}
