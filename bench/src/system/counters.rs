//! The kernel's counters for this process.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use procfs_core::FromRead;
use procfs_core::process::{Io, Status};
use rustix::time::{ClockId, clock_gettime};

fn read<T: FromRead>(file: &str) -> Result<T> {
    T::from_file(file).with_context(|| format!("cannot read {file}"))
}

fn status() -> Result<Status> {
    read("/proc/self/status")
}

/// Bytes sent towards storage by any means: direct, buffered or mapped.
pub fn bytes_written() -> Result<u64> {
    Ok(read::<Io>("/proc/self/io")?.write_bytes)
}

/// The [`bytes_written`], less those that were deleted from the page cache before they reached storage.
pub fn bytes_stored() -> Result<u64> {
    let io: Io = read("/proc/self/io")?;
    Ok(io.write_bytes.saturating_sub(io.cancelled_write_bytes))
}

/// The most memory that was ever resident, in bytes. It includes mapped files but not the page cache.
pub fn peak_resident() -> Result<u64> {
    Ok(status()?.vmhwm.context("the kernel does not report peak memory")? * 1024)
}

/// The memory that is resident now, in bytes.
pub fn resident() -> Result<u64> {
    Ok(status()?.vmrss.context("the kernel does not report resident memory")? * 1024)
}

pub fn threads() -> Result<u64> {
    Ok(status()?.threads)
}

/// The [`threads`] other than io_uring's, which the kernel starts and ends as it sees fit.
pub fn own_threads() -> Result<u64> {
    // A thread may end before its name is read.
    let tasks = fs::read_dir("/proc/self/task")?.flatten();
    let names = tasks.filter_map(|task| fs::read(task.path().join("comm")).ok());
    Ok(names.filter(|name| !name.starts_with(b"iou-")).count() as u64)
}

pub fn open_files() -> Result<usize> {
    Ok(fs::read_dir("/proc/self/fd")?.count())
}

/// The CPU time that all threads have used.
pub fn process_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

/// The CPU time that the calling thread has used.
pub fn thread_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}

/// Waits until the process stops writing, which tells for any engine that its compactions are over.
pub fn wait_for_quiet() -> Result<()> {
    const QUIET: Duration = Duration::from_millis(300);
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let before = bytes_written()?;
        thread::sleep(QUIET);
        if bytes_written()? == before || Instant::now() > deadline {
            return Ok(());
        }
    }
}
