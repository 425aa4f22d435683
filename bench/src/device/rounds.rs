//! The most that blocking writers could commit if a commit cost nothing but its wait.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::thread::futex::{self, Flags};

use super::files::open_durable;
use super::{BLOCK, Pattern};
use crate::dataset;
use crate::drivers::Throughput;
use crate::system::files;
use crate::system::threads::race;

/// How threads wait for the end of a round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    /// On a futex, from which one system call wakes them all.
    Sleeping,
    Yielding,
}

/// Threads that do nothing but sleep and wake each other.
pub fn wake_ups(threads: usize, duration: Duration) -> Result<Throughput> {
    rounds(threads, duration, Waiting::Sleeping, |_| Ok(()))
}

/// Threads that share one durable write of `group_bytes` in each round, to a zeroed file in `dir`.
/// Tries each way of waiting for the `duration`, and returns the faster.
pub fn bare_commits(
    dir: &Path,
    threads: usize,
    group_bytes: usize,
    duration: Duration,
) -> Result<(Throughput, Waiting)> {
    let pattern = Pattern::log_write(group_bytes);
    let (path, file_bytes) = (dir.join("log"), pattern.usual_file_bytes());
    fs::write(&path, vec![0; file_bytes as usize])?;
    files::evict_from_page_cache(dir)?;
    let log = open_durable(&path)?;

    let mut buffer: Vec<u8> = vec![0; pattern.size + BLOCK];
    dataset::fill_value(&dataset::key(0), &mut buffer);
    let group: &[u8] = &buffer[buffer.as_ptr().align_offset(BLOCK)..][..pattern.size];
    let groups_in_file = file_bytes / group.len() as u64;
    let write =
        |round: u32| Ok(log.write_all_at(group, u64::from(round) % groups_in_file * group.len() as u64)?);

    let run = |waiting| rounds(threads, duration, waiting, write).map(|commits| (commits, waiting));
    let (sleeping, yielding) = (run(Waiting::Sleeping)?, run(Waiting::Yielding)?);
    Ok(if sleeping.0.per_second() > yielding.0.per_second() { sleeping } else { yielding })
}

/// The threads meet again and again. The last to arrive does the round's `work`, and releases the rest.
fn rounds(
    threads: usize,
    duration: Duration,
    waiting: Waiting,
    work: impl Fn(u32) -> Result<()> + Sync,
) -> Result<Throughput> {
    let (arrived, round, is_over) = (AtomicUsize::new(0), AtomicU32::new(0), AtomicBool::new(false));
    let (_, elapsed) = race(threads, |_, start| {
        while !is_over.load(SeqCst) {
            let this_round = round.load(SeqCst);
            if arrived.fetch_add(1, SeqCst) + 1 == threads {
                // The others are released even if this fails, or they would wait for ever.
                let worked = work(this_round);
                arrived.store(0, SeqCst);
                is_over.store(worked.is_err() || start.elapsed() >= duration, SeqCst);
                round.fetch_add(1, SeqCst);
                if waiting == Waiting::Sleeping {
                    futex::wake(&round, Flags::PRIVATE, i32::MAX.cast_unsigned())?;
                }
                worked?;
            }
            while round.load(SeqCst) == this_round {
                match waiting {
                    Waiting::Sleeping => _ = futex::wait(&round, Flags::PRIVATE, this_round, None),
                    Waiting::Yielding => thread::yield_now(),
                }
            }
        }
        Ok(())
    })?;
    Ok(Throughput { count: u64::from(round.into_inner()) * threads as u64, elapsed })
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    #[test]
    fn a_failed_round_releases_every_thread() {
        for waiting in [Waiting::Sleeping, Waiting::Yielding] {
            let outcome = rounds(4, Duration::MAX, waiting, |round| {
                ensure!(round < 3, "round {round} failed");
                Ok(())
            });
            assert_eq!(outcome.unwrap_err().to_string(), "round 3 failed");
        }
    }
}
