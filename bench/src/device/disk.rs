//! A scratch file, worked on by one of the engine's own shards.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use ringwood::IoPath;
use ringwood::device::{self, Device, Transfer};

use super::fio::{FILE_NAME, Fio};
use super::{Access, Pattern};
use crate::drivers::Throughput;
use crate::report::{DEVICE, Latencies, Percentiles, Sample};
use crate::system::{files, worker};

/// A longer run is made of several, so that it can be interrupted and its memory is bounded.
const LONGEST_PERIOD: Duration = Duration::from_secs(2);

pub struct Disk {
    device: Device,
    fio: Fio,
}

pub struct Measured {
    operations: Throughput,
    latency: Option<Percentiles>,
}

impl Disk {
    /// Writes a file of this many bytes in `dir`, which must be a scratch folder of its own.
    pub fn open(dir: &Path, bytes: u64, io_path: IoPath) -> Result<Self> {
        files::ensure_room(dir, bytes)?;
        let device = Device::create(dir.join(FILE_NAME), bytes, io_path)?;
        let has_io_uring = device.io_path() == IoPath::IoUring;
        Ok(Self { device, fio: Fio { dir: dir.to_owned(), file_bytes: bytes, has_io_uring } })
    }

    pub fn fio(&self) -> &Fio {
        &self.fio
    }

    pub fn run(&self, pattern: Pattern, duration: Duration) -> Result<Measured> {
        let Pattern { access, size, depth } = pattern;
        let transfer = match access {
            Access::Dsync => Transfer::DurableWrite,
            Access::Fdatasync => Transfer::WriteThenSync,
            Access::Unsynced => Transfer::Write,
            Access::RandomRead => Transfer::RandomRead,
        };
        let (mut latencies, mut busy, mut left) = (Latencies::default(), Duration::ZERO, duration);
        while !left.is_zero() {
            worker::ensure_not_interrupted()?;
            let period = left.min(LONGEST_PERIOD);
            let times: Vec<Duration> = self
                .device
                .run(device::Pattern { transfer, size, depth }, period)
                .with_context(|| format!("cannot measure {pattern}"))?;
            times.iter().for_each(|&time| latencies.record(time));
            busy += times.iter().sum::<Duration>();
            left -= period;
        }
        // Each operation begins as another ends, so their times add up to the run's, `depth` times over.
        let operations = Throughput { count: latencies.count(), elapsed: busy / u32::try_from(depth)? };
        Ok(Measured { operations, latency: Latencies::percentiles([&latencies]) })
    }
}

impl Measured {
    /// Counts each operation as `worth` rows or bytes.
    pub fn sample(&self, metric: &str, worth: u64) -> Sample {
        Sample::new(metric, DEVICE, self.operations.per_second() * worth as f64).latency(self.latency)
    }
}
