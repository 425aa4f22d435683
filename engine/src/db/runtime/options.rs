use super::{
    Runtime,
    limits::{check_memory, check_rate, most_shards_for},
};
use crate::{
    backend::{Linux, Pinning},
    base::{
        Error, Result,
        limits::{MAX_SHARDS, MIN_MEMORY},
    },
    io::{IoPath, Platform},
    memory::{Budget, Scale},
    runtime::{Host, HostConfig, Sizing},
};
use std::sync::Arc;

/// The defaults are this fraction of what the process may have, which leaves the rest to the program.
const MEMORY_DIVISOR: usize = 4;
const OPEN_FILES_DIVISOR: u64 = 4;
const FEWEST_OPEN_FILES: usize = 8;
const MOST_DEFAULT_OPEN_FILES: usize = 8192;

/// How to start a [`Runtime`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct RuntimeOptions {
    pub(in crate::db) shards: Option<usize>,
    memory: Option<usize>,
    open_files: Option<usize>,
    background_rate: Option<u64>,
    pinning: Pinning,
    io_path: IoPath,
}

impl RuntimeOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of shard threads. The default is the number of CPUs that the process's affinity mask
    /// and cgroup quota allow, but no more than one for each 4 MiB of memory.
    pub fn shards(self, shards: usize) -> Self {
        Self { shards: Some(shards), ..self }
    }

    /// The budget in bytes for all that the runtime and its databases allocate, from 16 MiB up. Memory is taken only as
    /// it is needed. The default is a quarter of the machine's memory, or of the least limit that a cgroup or
    /// `setrlimit` puts on the process.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// How many files the databases keep open together, from 8 up, beyond the two that lock each.
    /// The default is a quarter of the process's limit, and at most 8,192.
    pub fn open_files(self, files: usize) -> Self {
        Self { open_files: Some(files), ..self }
    }

    /// A limit on the bytes a second that flushes, compactions and ingestions write. There is none by default.
    /// Commits slow down to what it lets them flush. A database that is closing is exempt.
    pub fn background_rate(self, bytes_per_second: u64) -> Self {
        Self { background_rate: Some(bytes_per_second), ..self }
    }

    /// Which CPUs the shards run on.
    pub fn pinning(self, pinning: Pinning) -> Self {
        Self { pinning, ..self }
    }

    /// How shards reach the disk. The default is io_uring, or plain system calls where that is refused.
    pub fn io_path(self, io_path: IoPath) -> Self {
        Self { io_path, ..self }
    }

    /// Starts the shards.
    pub fn start(&self) -> Result<Runtime> {
        if self.io_path == IoPath::Simulated {
            return Err(Error::invalid("a simulated database is opened with Simulation::open"));
        }
        self.start_on(Arc::new(Linux::new(self.io_path, &self.pinning)?), Scale::Real)
    }

    pub(crate) fn start_on(&self, platform: Arc<dyn Platform>, scale: Scale) -> Result<Runtime> {
        let machine = platform.machine();
        let memory =
            check_memory(self.memory.unwrap_or((machine.memory as usize / MEMORY_DIVISOR).max(MIN_MEMORY)))?;
        let shards = self.shards.unwrap_or(machine.cpus.min(most_shards_for(memory)));
        if !(1..=MAX_SHARDS).contains(&shards) {
            return Err(Error::invalid(format!("there must be from 1 to {MAX_SHARDS} shards, not {shards}")));
        }
        let default_files = (machine.open_files / OPEN_FILES_DIVISOR) as usize;
        let open_files =
            self.open_files.unwrap_or(default_files.clamp(FEWEST_OPEN_FILES, MOST_DEFAULT_OPEN_FILES));
        if open_files < FEWEST_OPEN_FILES {
            return Err(Error::invalid(format!(
                "a runtime needs at least {FEWEST_OPEN_FILES} open files, not {open_files}"
            )));
        }
        let rate = check_rate(self.background_rate)?;
        let sizing = if self.memory.is_some() { Sizing::Fixed(memory) } else { Sizing::Default(memory) };
        let host = Host::start(
            platform,
            HostConfig { sizing, budget: Budget::of(scale, memory, shards), open_files },
        )?;
        host.resources.throttle.set_rate(rate);
        Ok(Runtime(host))
    }
}
