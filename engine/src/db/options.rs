use super::{
    Db,
    handle::{Absolute, directory},
};
use crate::{
    backend::{Linux, Pinning},
    base::{
        Error, Result,
        limits::{MAX_SHARDS, MIN_MEMORY},
    },
    io::{IoPath, Platform},
    memory::Budget,
    run::PageCache,
    shard::{self, Access, Config, Paths},
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

const LONGEST_SYNC_WINDOW: Duration = Duration::from_secs(10);
/// Past this, more budget would only be address space that no machine can fill.
const MOST_MEMORY: usize = 1 << 44;
/// By default, there are no more shards than can have this much of the budget each.
const MEMORY_PER_SHARD: usize = 4 << 20;
/// With a simulation's tiny sizes, a larger budget scales them up by at most this factor.
const LARGEST_TINY_SCALE: usize = 64;

/// How to open a database. Each may differ from one opening to the next.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// let db = ringwood::Options::new().shards(4).memory(512 << 20).open(dir.path())?;
/// assert_eq!(db.stats().shards, 4);
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    shards: Option<usize>,
    memory: Option<usize>,
    log_dir: Option<PathBuf>,
    sync_window: Option<Duration>,
    change_retention: Option<u64>,
    pinning: Pinning,
    io_path: IoPath,
    page_cache: PageCache,
    access: Access,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Db {
    /// Opens the database in `dir` with default [`Options`], creating or recovering it as needed.
    ///
    /// One writer has a directory open at a time. Share the `Db`, and do not open it twice.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// let db = ringwood::Db::open(dir.path())?;
    /// assert_eq!(ringwood::Db::open(dir.path()).unwrap_err().kind(), ringwood::ErrorKind::Locked);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(dir)
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            shards: None,
            memory: None,
            log_dir: None,
            sync_window: None,
            change_retention: None,
            pinning: Pinning::default(),
            io_path: IoPath::default(),
            page_cache: PageCache::default(),
            access: Access::Create,
        }
    }

    /// The number of shard threads. The default is the number of CPUs that the process's affinity mask
    /// and cgroup quota allow, but no more than one for each 4 MiB of memory.
    pub fn shards(self, shards: usize) -> Self {
        Self { shards: Some(shards), ..self }
    }

    /// The budget in bytes for all that the engine allocates, from 16 MiB up. Memory is taken only as it
    /// is needed. The default is a quarter of the machine's memory, or of the least limit that a cgroup or
    /// `setrlimit` puts on the process.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Where the commit log is, such as on a disk of its own. The default is inside the data directory.
    ///
    /// It is remembered. To move the log, close the database, move the directory and give its new path.
    pub fn log_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { log_dir: Some(dir.into()), ..self }
    }

    /// The longest that a write may wait for others to share its sync. A lone writer never waits.
    /// The default is 100 µs, or 5 ms if syncs are measured to take 2 ms or more.
    pub fn sync_window(self, window: Duration) -> Self {
        Self { sync_window: Some(window), ..self }
    }

    /// Keeps the last `bytes` of the log for the [change feed](Db::changes), and at times a little more.
    /// Each sync takes at least 4 KiB of log. It is remembered, and zero, as at first, turns the feed off.
    pub fn change_retention(self, bytes: u64) -> Self {
        Self { change_retention: Some(bytes), ..self }
    }

    /// Which CPUs the shards run on.
    pub fn pinning(self, pinning: Pinning) -> Self {
        Self { pinning, ..self }
    }

    /// How shards reach the disk. The default is io_uring, or plain system calls where that is refused.
    pub fn io_path(self, io_path: IoPath) -> Self {
        Self { io_path, ..self }
    }

    /// Whether reads that miss the engine's cache go through the kernel's. The default is that they do.
    /// Bypass it to measure a device, or to leave that cache to other programs.
    pub fn page_cache(self, page_cache: PageCache) -> Self {
        Self { page_cache, ..self }
    }

    /// Whether the opening may create the database, or change it at all. The default allows both.
    ///
    /// ```
    /// use ringwood::{Access, Db, ErrorKind, Options};
    ///
    /// # let dir = tempfile::tempdir().unwrap();
    /// Db::open(dir.path())?.table("users")?.put("ada", "1815")?;
    /// let users = Options::new().access(Access::Read).open(dir.path())?.table("users")?;
    /// assert!(users.get("ada")?.is_some());
    /// assert_eq!(users.delete("ada").unwrap_err().kind(), ErrorKind::ReadOnly);
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Opens the database in `dir`, creating or recovering it as needed.
    pub fn open(&self, dir: impl AsRef<Path>) -> Result<Db> {
        if self.io_path == IoPath::Simulated {
            return Err(Error::invalid("a simulated database is opened with Simulation::open"));
        }
        let platform = Arc::new(Linux::new(self.io_path, &self.pinning)?);
        self.open_on(platform, dir.as_ref(), |path| std::path::absolute(path), false)
    }

    pub(crate) fn open_on(
        &self,
        platform: Arc<dyn Platform>,
        dir: &Path,
        absolute: Absolute,
        has_tiny_sizes: bool,
    ) -> Result<Db> {
        let machine = platform.machine();
        let memory = self.memory.unwrap_or((machine.memory as usize / 4).max(MIN_MEMORY)).min(MOST_MEMORY);
        if memory < MIN_MEMORY {
            return Err(Error::invalid(format!(
                "a memory budget of {memory} bytes is below the least, which is 16 MiB"
            )));
        }
        let shards = self.shards.unwrap_or(machine.cpus.min(memory / MEMORY_PER_SHARD).min(MAX_SHARDS));
        if !(1..=MAX_SHARDS).contains(&shards) {
            return Err(Error::invalid(format!("there must be from 1 to {MAX_SHARDS} shards, not {shards}")));
        }
        if self.sync_window.is_some_and(|window| window > LONGEST_SYNC_WINDOW) {
            return Err(Error::invalid(format!("the sync window must be at most {LONGEST_SYNC_WINDOW:?}")));
        }
        let paths = Paths {
            data: directory(absolute, dir)?,
            log: self.log_dir.as_deref().map(|log| directory(absolute, log)).transpose()?,
            access: self.access,
        };
        let scale = self.memory.map_or(1, |memory| (memory / MIN_MEMORY).min(LARGEST_TINY_SCALE));
        let budget = if has_tiny_sizes { Budget::tiny(scale) } else { Budget::new(memory, shards) };
        let Self { page_cache, sync_window, change_retention, .. } = *self;
        let config = Config { paths, shards, budget, page_cache, sync_window, change_retention };
        Db::start(shard::open(platform, config)?, absolute)
    }
}
