use super::{Activity, File, Mailbox, QueueEvent, Reply, Request, Time};
use crate::base::{Error, Result};
use std::{
    fmt,
    ops::Range,
    sync::{Arc, atomic::AtomicU32},
    time::{Duration, SystemTime},
};

/// How shards reach the disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoPath {
    /// One io_uring for each shard.
    #[default]
    IoUring,
    /// Plain system calls, on a few helper threads.
    Syscalls,
    /// The disk of a [`Simulation`](crate::sim::Simulation).
    Simulated,
}

impl fmt::Display for IoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::IoUring => "io_uring",
            Self::Syscalls => "system calls",
            Self::Simulated => "simulated",
        })
    }
}

/// What this process may use.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Machine {
    pub cpus: usize,
    pub memory: u64,
    /// Whether reserving address space takes it from the program.
    pub has_address_limit: bool,
    pub open_files: u64,
}

pub(crate) trait Platform: Send + Sync {
    fn machine(&self) -> Machine;

    /// Carries out a request on this thread.
    fn perform(&self, request: Request) -> Result<Reply>;

    /// Copies bytes from the kernel's page cache if all are there, and never waits for the device.
    /// Otherwise it may begin to fetch `around`.
    fn read_resident(&self, _: &File, _wanted: Range<u64>, _around: Option<Range<u64>>) -> Option<Vec<u8>> {
        None
    }

    /// Puts bytes in a file that was opened with [`Mode::Map`](super::Mode::Map), where they outlive this process.
    /// Says whether it could. Threads may write different parts at once.
    fn write_mapped(&self, _: &File, _offset: usize, _pieces: [&[u8]; 2]) -> bool {
        false
    }

    fn now(&self) -> Time;

    /// As [`now`](Self::now), but it also counts the time for which the machine was suspended.
    fn uptime(&self) -> Duration {
        self.now()
    }

    /// Unlike those, this can step either way.
    fn wall_clock(&self) -> SystemTime;

    fn sleep(&self, time: Duration);

    fn random(&self) -> Result<[u8; 16]>;

    /// Stays awake until `is_over`, but no longer than `patience`, and only while the CPU is not wanted.
    fn linger(&self, patience: Duration, is_over: &dyn Fn() -> bool);

    /// Blocks while `word` holds `expected`, until [`wake`](Self::wake). May return early.
    fn wait(&self, word: &AtomicU32, expected: u32);

    /// Wakes up to `most` of the threads that are blocked on `word`, and returns how many.
    fn wake(&self, word: &AtomicU32, most: u32) -> u32;

    /// Starts a shard, which carries out the mailbox's operations and gives the worker turns until it is
    /// done. The worker is dropped last, when no operation is in flight.
    fn spawn(&self, mailbox: Arc<Mailbox>, worker: Box<dyn Worker>) -> Result<IoPath>;

    /// Whether a shard that started with io_uring has had to go on without it.
    fn has_lost_io_uring(&self) -> bool {
        false
    }

    /// Whether this thread is a shard's, and so must not wait for one.
    fn on_shard(&self) -> bool;

    /// A caller's code runs on a shard in a `tracing` subscriber or a waker.
    fn check_may_block(&self) -> Result<()> {
        const REFUSAL: &str = "a call that waits for the engine cannot be made on one of its own threads";
        if self.on_shard() { Err(Error::invalid(REFUSAL)) } else { Ok(()) }
    }

    /// Lets a simulation see which paths it reaches.
    fn note(&self, _: Activity) {}

    fn note_queue_event(&self, _: QueueEvent) {}
}

/// A shard's logic.
pub(crate) trait Worker: Send {
    /// Does one short piece of work.
    fn turn(&mut self) -> Turn;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    /// Did work that a caller waits for.
    Foreground,
    /// Likewise, and more is likely to follow at once.
    Streak,
    Background,
    /// There is nothing to do until the mailbox is woken.
    Idle,
    Done,
}
