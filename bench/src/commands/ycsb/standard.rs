//! Workloads A to F, and their targets.

use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;

use crate::drivers::Limit;
use crate::drivers::ycsb::{Popularity, ScanLengths, Workload};
use crate::report::{Baseline, Bound, Metric, Unit};

/// The clients that the targets are stated for.
const CLIENTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Standard {
    /// 50% reads, 50% updates
    A,
    /// 95% reads, 5% updates
    B,
    /// Only reads
    C,
    /// 95% reads, mostly of the latest records, and 5% inserts
    D,
    /// 95% scans of 1 to 100 records, 5% inserts
    E,
    /// 50% reads, 50% reads followed by an update
    F,
}

impl Standard {
    pub fn workload(self) -> Workload {
        // Read, update, insert, scan, read-modify-write.
        let mix = match self {
            Self::A => [0.5, 0.5, 0.0, 0.0, 0.0],
            Self::B => [0.95, 0.05, 0.0, 0.0, 0.0],
            Self::C => [1.0, 0.0, 0.0, 0.0, 0.0],
            Self::D => [0.95, 0.0, 0.05, 0.0, 0.0],
            Self::E => [0.0, 0.0, 0.05, 0.95, 0.0],
            Self::F => [0.5, 0.0, 0.0, 0.0, 0.5],
        };
        Workload {
            mix,
            popularity: if self == Self::D { Popularity::Latest } else { Popularity::Zipfian },
            scan_lengths: ScanLengths::Uniform(1..=100),
            records: 1_000_000,
            value_len: 1000,
            is_ordered: false,
            clients: CLIENTS,
            rate: None,
            limit: Limit::Time(Duration::from_secs(4)),
        }
    }

    /// `workload` is this one as the flags have changed it.
    pub fn metric(self, workload: &Workload) -> Metric {
        let (name, title, ratio) = match self {
            Self::A => ("a", "A: half updates", 3.0),
            Self::B => ("b", "B: mostly reads", 2.0),
            Self::C => ("c", "C: only reads", 1.5),
            Self::D => ("d", "D: read the latest", 2.0),
            Self::E => ("e", "E: short scans", 2.0),
            Self::F => ("f", "F: read-modify-write", 3.0),
        };
        let metric = Metric::new(name, title, Unit::PerSecond);
        if workload.clients == CLIENTS && workload.rate.is_none() {
            metric.aim_ratio(Bound::AtLeast(ratio), Baseline::BestPeer)
        } else {
            metric
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_writes_that_could_fill_the_disk_limit_a_run() {
        let room = 5000 * Standard::A.workload().row_len();
        let fit = |standard: Standard, memory: u64| standard.workload().operations_that_fit(room, memory);
        assert_eq!(fit(Standard::A, room), Some(2000));
        assert_eq!(fit(Standard::A, room / 4), None);
        assert_eq!(fit(Standard::C, room), None);
        assert_eq!(fit(Standard::D, room / 4), Some(20_000));
    }
}
