//! Threads and tasks for the drivers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

/// The one Tokio runtime, shared by async writers and by engines that need one.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("cannot start Tokio"));

/// Does `work` while another thread runs `background`, whose argument says whether `work` is still going.
pub fn beside<B: Send, W>(
    background: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> Result<B> + Send,
    work: impl FnOnce() -> Result<W>,
) -> Result<(B, W)> {
    let is_going = AtomicBool::new(true);
    thread::scope(|scope| {
        let thread = scope.spawn(|| background(&|| is_going.load(Relaxed)));
        let worked = panic::catch_unwind(panic::AssertUnwindSafe(work));
        is_going.store(false, Relaxed);
        match (thread.join(), worked) {
            (Ok(background), Ok(worked)) => Ok((background?, worked?)),
            (Err(payload), _) | (_, Err(payload)) => panic::resume_unwind(payload),
        }
    })
}

/// Runs `work(index, start)` on `count` threads, released together at `start` once all exist.
/// Returns their results and the time until the last one finished.
pub fn race<T: Send>(
    count: usize,
    work: impl Fn(usize, Instant) -> Result<T> + Sync,
) -> Result<(Vec<T>, Duration)> {
    let gate: OnceLock<Option<Instant>> = OnceLock::new();
    let run = |index: usize| -> Result<(T, Duration)> {
        let start = gate.wait().context("another thread could not be started")?;
        Ok((work(index, start)?, start.elapsed()))
    };
    thread::scope(|scope| {
        let threads: io::Result<Vec<_>> =
            (0..count).map(|index| thread::Builder::new().spawn_scoped(scope, move || run(index))).collect();
        // Opened even after a failed spawn, or the scope would wait for ever.
        gate.get_or_init(|| threads.is_ok().then(Instant::now));
        let (results, times): (Vec<T>, Vec<Duration>) = threads
            .with_context(|| format!("cannot start {count} threads"))?
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
            .collect::<Result<_>>()?;
        Ok((results, times.into_iter().max().unwrap_or_default()))
    })
}
