//! What a sweep can vary, and one point's setup.

use std::num::NonZeroUsize;
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::commands::parse;
use crate::commands::trial::{Shape, Trial, Writers};
use crate::engines::RingwoodFlags;
use crate::report::{Baseline, Bound, Metric, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Axis {
    /// Blocking threads: 1 to 1,024
    Writers,
    /// Bytes in a value: 100 to 64KiB
    ValueSize,
    /// Ringwood's sync window: 0 to 5ms
    SyncWindow,
    /// Ringwood's shards: 1 to twice the CPUs
    Shards,
    /// Writes per second, at a fixed rate: 1k to 200k
    Rate,
}

/// The load at one point.
#[derive(Clone, Copy)]
pub struct Setup {
    pub writers: usize,
    pub value_len: usize,
    pub rate: Option<u64>,
    pub ringwood: RingwoodFlags,
}

impl Axis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Writers => "writers",
            Self::ValueSize => "value size",
            Self::SyncWindow => "sync window",
            Self::Shards => "shards",
            Self::Rate => "rate",
        }
    }

    pub fn applies_to_peers(self) -> bool {
        !matches!(self, Self::SyncWindow | Self::Shards)
    }

    /// Spelled as `--at` takes them.
    pub fn usual_points(self) -> Vec<String> {
        let points: &[&str] = match self {
            Self::Writers => &["1", "4", "16", "64", "256", "1024"],
            Self::ValueSize => &["100B", "1KiB", "4KiB", "16KiB", "64KiB"],
            Self::SyncWindow => &["0", "25us", "100us", "500us", "5ms"],
            Self::Rate => &["1k", "10k", "50k", "100k", "200k"],
            Self::Shards => {
                let cpus: usize = thread::available_parallelism().map_or(1, Into::into);
                let most = (2 * cpus).min(ringwood::limits::MAX_SHARDS);
                let counts = iter::successors(Some(1), |count| Some(count * 2));
                return counts.take_while(|&count| count <= most).map(|count| count.to_string()).collect();
            }
        };
        points.iter().map(|&point| point.to_owned()).collect()
    }

    /// `base`, moved to the point `at`.
    pub fn setup(self, mut base: Setup, at: &str) -> Result<Setup> {
        let mut parse = || {
            match self {
                Self::Writers => base.writers = parse::threads(at)?,
                Self::ValueSize => base.value_len = parse::value_size(at)?,
                Self::SyncWindow => base.ringwood.sync_window = Some(humantime::parse_duration(at)?),
                Self::Shards => base.ringwood.shards = Some(at.parse::<NonZeroUsize>()?),
                Self::Rate => base.rate = Some(parse::count(at)?),
            }
            anyhow::Ok(base)
        };
        parse().with_context(|| format!("cannot use {at:?} for the {}", self.name()))
    }
}

impl Setup {
    pub fn metric(self, axis: Axis, at: &str) -> Metric {
        let (what, unit) = match self.rate {
            Some(_) => ("p99 latency at a fixed rate", Unit::Microseconds),
            None => ("Durable writes", Unit::PerSecond),
        };
        let name = axis.name();
        let title = format!("{name} {at}{}", if self.rate.is_some() { ", p99" } else { "" });
        let mut metric = Metric::new(format!("{name} {at}").replace(' ', "-"), title, unit);
        if axis == Axis::Rate {
            metric = metric.aim_ratio(Bound::AtMost(1.0), Baseline::BestPeer);
        }
        metric.plotted(&format!("{what}, by {name}"), name, at)
    }

    pub fn trial(self, metric: &str, duration: Duration) -> Trial {
        let shape = match self.rate {
            Some(rows_per_second) => Shape::Paced { threads: self.writers, rows_per_second },
            None => Shape::Writes(Writers::Threads(self.writers)),
        };
        Trial { value_len: self.value_len, ..Trial::new(metric, shape, duration, self.ringwood) }
    }
}
