//! Measures a storage device through the code that the engine does its own I/O with.
//!
//! ```
//! use ringwood::{IoPath, device::{Device, Pattern, Transfer}};
//! use std::time::Duration;
//!
//! # let dir = tempfile::tempdir().unwrap();
//! let device = Device::create(dir.path().join("scratch"), 1 << 20, IoPath::IoUring)?;
//! let pattern = Pattern { transfer: Transfer::DurableWrite, size: 4096, depth: 1 };
//! let latencies = device.run(pattern, Duration::from_millis(10))?;
//! println!("{} syncs, the slowest in {:?}", latencies.len(), latencies.iter().max());
//! # Ok::<(), ringwood::Error>(())
//! ```

use crate::{
    backend::{Linux, Pinning},
    base::{Error, Result, limits::MIN_MEMORY},
    io::{Disks, File, IoPath, JobQueue, Lane, Location, Mode, Platform, Time, at_once, block_on},
    memory::{BLOCK, Budget},
    runtime::{Attachment, Executor, Host, HostConfig, Sizing},
};
use futures_util::{StreamExt, future::try_join_all};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::{
    fmt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// The most bytes that a pattern may have in flight.
const MOST_IN_FLIGHT: usize = 64 << 20;

/// One kind of operation. Writes go round the file in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transfer {
    /// A write that is durable when it completes (`O_DSYNC`), as the log's are.
    DurableWrite,
    /// A write and then an `fdatasync`.
    WriteThenSync,
    /// A write with no sync, as a flush's are.
    Write,
    /// A read at a random place.
    RandomRead,
}

/// What to do to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// The operation.
    pub transfer: Transfer,
    /// Its bytes: a multiple of 4,096.
    pub size: usize,
    /// How many are in flight.
    pub depth: usize,
}

/// A scratch file, and a shard that works on it. Dropping it deletes the file.
pub struct Device {
    path: Location,
    len: u64,
    io_path: IoPath,
    caller: Lane,
    shard: JobQueue,
    attachment: Arc<Attachment>,
}

impl Device {
    /// Makes a file of `len` bytes at `path`, replacing any that is there, and writes all of it.
    pub fn create(path: impl AsRef<Path>, len: u64, io_path: IoPath) -> Result<Self> {
        let platform: Arc<dyn Platform> = Arc::new(Linux::new(io_path, &Pinning::default())?);
        let budget = Budget::new(MIN_MEMORY, 1);
        let host = Host::start(
            platform.clone(),
            HostConfig { sizing: Sizing::Fixed(budget.total), budget, open_files: 0 },
        )?;
        let (membership, caller) = (host.join(None), Lane::standalone(platform, 2 * MOST_IN_FLIGHT));
        let port = membership.ports(Disks::default(), 1).remove(0);
        let (shard, jobs) = JobQueue::new(&caller.through(port.clone()));
        let attachment = Attachment::new(vec![port.clone()], |_| {}, move |_| drop(membership));
        let mut executor = Executor::new(port, attachment.clone());
        executor
            .add_foreground(&Arc::new(()), async move |_| jobs.for_each_concurrent(None, |job| job).await);
        host.attach(executor);
        let device =
            Self { path: path.as_ref().into(), len, io_path: host.io_path(), caller, shard, attachment };
        at_once(device.fill()).map(|()| device)
    }

    async fn fill(&self) -> Result<()> {
        const STEP: usize = 1 << 20;
        self.caller.remove(&self.path).await?;
        let file = self.caller.open(&self.path, Mode::Create).await?;
        for offset in (0..self.len).step_by(STEP) {
            // Some devices store zeros, or blocks that repeat, without writing them.
            let mut buffer =
                self.caller.buffer(STEP.min((self.len - offset) as usize).next_multiple_of(BLOCK))?;
            Xoshiro256PlusPlus::seed_from_u64(offset).fill_bytes(&mut buffer);
            self.caller.write(&file, offset, buffer).await?;
        }
        self.caller.sync(&file).await
    }

    /// How the shard reaches the disk, which is not io_uring where that is refused.
    pub fn io_path(&self) -> IoPath {
        self.io_path
    }

    /// Whether the file bypasses the page cache.
    pub fn is_direct(&self) -> Result<bool> {
        at_once(self.caller.open(&self.path, Mode::Read)).map(|file| file.is_direct)
    }

    /// Keeps a pattern going for `time`, and returns the latency of each operation.
    pub fn run(&self, pattern: Pattern, time: Duration) -> Result<Vec<Duration>> {
        let Pattern { transfer, size, depth } = pattern;
        let most = MOST_IN_FLIGHT.min(self.len as usize);
        if !size.is_multiple_of(BLOCK) || !(1..=most).contains(&size.saturating_mul(depth)) {
            let message =
                format!("{pattern:?} must be of whole 4 KiB blocks, with 1 to {most} bytes in flight");
            return Err(Error::invalid(message));
        }
        let mode = match transfer {
            Transfer::DurableWrite => Mode::WriteThrough,
            Transfer::WriteThenSync | Transfer::Write => Mode::Overwrite,
            Transfer::RandomRead => Mode::Read,
        };
        let file = at_once(self.caller.open(&self.path, mode))?;
        let job = self.shard.run(async move |lane| {
            let stream =
                Stream { pattern, file, until: lane.now().saturating_add(time), written: AtomicU64::new(0) };
            Ok(try_join_all((0..depth).map(|_| stream.repeat(&lane))).await?.concat())
        });
        block_on(self.caller.platform(), job)
    }
}

/// What the operations in flight share.
struct Stream {
    pattern: Pattern,
    file: File,
    until: Time,
    written: AtomicU64,
}

impl Stream {
    async fn repeat(&self, lane: &Lane) -> Result<Vec<Duration>> {
        let (Pattern { transfer, size, .. }, file) = (self.pattern, &self.file);
        let seed = u128::from_le_bytes(lane.platform().random()?) as u64;
        let (mut rng, places) = (Xoshiro256PlusPlus::seed_from_u64(seed), file.len / size as u64);
        let (mut latencies, mut start) = (Vec::new(), lane.now());
        while start < self.until {
            if transfer == Transfer::RandomRead {
                let offset = rng.random_range(0..places) * size as u64;
                lane.read(file, offset..offset + size as u64).await?;
            } else {
                let mut buffer = lane.buffer(size)?;
                // New memory is zeros, which some devices do not write. A used buffer only has to differ from the last.
                if buffer.ends_with(&[0; 8]) {
                    rng.fill_bytes(&mut buffer);
                }
                buffer.chunks_mut(BLOCK).for_each(|block| rng.fill_bytes(&mut block[..16]));
                lane.write(file, self.written.fetch_add(1, Relaxed) % places * size as u64, buffer).await?;
            }
            if transfer == Transfer::WriteThenSync {
                lane.sync(file).await?;
            }
            let end = lane.now();
            latencies.push(end - std::mem::replace(&mut start, end));
        }
        Ok(latencies)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.attachment.shut_down(Ok(()));
        let _ = at_once(self.caller.remove(&self.path));
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.path.path()).finish()
    }
}
