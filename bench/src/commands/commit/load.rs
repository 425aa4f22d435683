//! The loads and their targets.

use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::commands::trial::{Shape, Trial, Writers};
use crate::device::Pattern;
use crate::drivers::writes::ROWS_IN_FLIGHT;
use crate::engines::RingwoodFlags;
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{BARE_LOOP, Baseline, DEVICE, Metric, Statistic, Target, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    /// The bare device: 4 KiB overwrites with O_DIRECT and O_DSYNC, one at a time
    Device,
    /// The bare scheduler: 1,024 threads that do nothing but sleep and wake each other
    WakeUps,
    /// 1 blocking thread
    #[value(name = "threads-1")]
    Threads1,
    /// 16 blocking threads
    #[value(name = "threads-16")]
    Threads16,
    /// 64 blocking threads
    #[value(name = "threads-64")]
    Threads64,
    /// 1,024 blocking threads
    #[value(name = "threads-1024")]
    Threads1024,
    /// 1,024 Tokio tasks; a peer with no async API sits behind a thread that batches
    Tasks,
    /// 1,024 single-row commits in flight from one thread; peers: two threads, batches of 512
    Pipelined,
    /// Ringwood alone: bytes written to the log and by flushes for 64 KiB values, beside the device's bandwidth
    Bandwidth,
    /// Ringwood alone: 64 writers on a simulated disk whose sync takes 8 ms
    Simulated,
    /// Only if named, and for Ringwood alone: 64 threads beside the limit of a slow disk, as from bench/slow-disk.sh
    SlowDisk,
}

const SIMULATED_WRITERS: u64 = 64;
const LARGE_VALUE_LEN: usize = 64 << 10;

impl Load {
    pub fn involves_peers(self) -> bool {
        !matches!(self, Self::Device | Self::WakeUps | Self::Bandwidth | Self::Simulated | Self::SlowDisk)
    }

    /// The bare loop that it is judged against, if any.
    pub(super) fn bare_loop(self) -> Option<Shape> {
        match self {
            Self::Threads16 => Some(Shape::BareLoop { threads: 16 }),
            Self::Threads64 => Some(Shape::BareLoop { threads: 64 }),
            Self::Threads1024 => Some(Shape::BareLoop { threads: 1024 }),
            _ => None,
        }
    }

    /// Ringwood's trial, or the bare machine's.
    pub(in crate::commands) fn trial(self, duration: Duration, ringwood: RingwoodFlags, seed: u64) -> Trial {
        let trial = |shape: Shape| Trial::new(&self.metric().name, shape, duration, ringwood);
        match self {
            Self::Device => trial(Shape::Device { pattern: Pattern::log_write(1), worth: 1 }),
            Self::WakeUps => trial(Shape::WakeUps { threads: 1024 }),
            Self::Threads1 => trial(Shape::Writes(Writers::Threads(1))),
            Self::Threads16 => trial(Shape::Writes(Writers::Threads(16))),
            Self::Threads64 | Self::SlowDisk => trial(Shape::Writes(Writers::Threads(64))),
            Self::Threads1024 => trial(Shape::Writes(Writers::Threads(1024))),
            Self::Tasks => trial(Shape::Writes(Writers::Tasks(1024))),
            Self::Pipelined => trial(Shape::Writes(Writers::RowsInFlight(ROWS_IN_FLIGHT))),
            // Until the log has segments to recycle, writing zeros to new ones would count as well.
            Self::Bandwidth => Trial {
                value_len: LARGE_VALUE_LEN,
                warm_up: duration / 2,
                ..trial(Shape::Bandwidth(Writers::RowsInFlight(64)))
            },
            Self::Simulated => trial(Shape::Simulated { writers: SIMULATED_WRITERS, seed }),
        }
    }

    pub fn metric(self) -> Metric {
        let rate = |name: &'static str, title: &str, ratio: f64| {
            Metric::new(name, title, Unit::PerSecond).aim_ratio(AtLeast(ratio), Baseline::BestPeer)
        };
        let threads = |name: &'static str, title: &str, count: usize, ratio: f64| {
            rate(name, title, ratio).plotted("Durable writes, by blocking threads", "threads", count)
        };
        let many_threads = |name: &'static str, title: &str, count: usize| {
            threads(name, title, count, 3.0)
                .aim_ratio(AtLeast(0.9), Baseline::BestOf(&[BARE_LOOP]))
                .any_target()
        };
        match self {
            Self::Device => Metric::new("device", "4 KiB durable overwrite", Unit::PerSecond),
            Self::WakeUps => Metric::new("wake-ups", "1,024 threads woken, no I/O", Unit::PerSecond),
            Self::Threads1 => threads("threads-1", "1 thread", 1, 0.95),
            Self::Threads16 => many_threads("threads-16", "16 threads", 16),
            Self::Threads64 => many_threads("threads-64", "64 threads", 64)
                .featured(true)
                .target(Target { statistic: Statistic::P50, bound: AtMost(1000.0), baseline: None })
                .target(Target {
                    statistic: Statistic::P99,
                    bound: AtMost(1.0),
                    baseline: Some(Baseline::BestPeer),
                }),
            Self::Threads1024 => many_threads("threads-1024", "1,024 threads", 1024),
            Self::Tasks => rate("tasks", "1,024 Tokio tasks", 4.0),
            Self::Pipelined => rate("pipelined", "1,024 rows in flight", 5.0),
            Self::Bandwidth => {
                Metric::new("bandwidth", "64 KiB values, bytes to the disk", Unit::BytesPerSecond)
                    .aim_ratio(AtLeast(0.8), Baseline::BestOf(&[DEVICE]))
            }
            Self::Simulated => {
                Metric::new("simulated", "64 writers, 8 ms sync (simulated)", Unit::CommitsPerSync)
                    .aim(AtLeast(0.8 * SIMULATED_WRITERS as f64))
            }
            Self::SlowDisk => Metric::new("slow-disk", "64 threads, slow disk", Unit::PerSecond)
                .aim_ratio(AtLeast(0.95), Baseline::BestOf(&[DEVICE])),
        }
    }
}
