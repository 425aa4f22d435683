use super::{
    Db, Runtime, RuntimeOptions,
    handle::{Absolute, directory},
    runtime::{check_memory, most_shards_for, process_runtimes},
};
use crate::{
    backend::Pinning,
    base::{Error, Result, limits::MAX_LOG_WRITES},
    engine::{self, Access, Config, Paths},
    io::IoPath,
    run::PageCache,
};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

const LONGEST_SYNC_WINDOW: Duration = Duration::from_secs(10);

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
    runtime: Option<Runtime>,
    /// Which of the shared runtimes to use, if none is given.
    shared_runtime: RuntimeOptions,
    pub(crate) memory: Option<usize>,
    log_dir: Option<PathBuf>,
    sync_window: Option<Duration>,
    log_writes: Option<usize>,
    change_retention: Option<u64>,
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

    /// The runtime that it runs on.
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// let db = ringwood::Db::open(dir.path())?;
    /// db.runtime()?.set_background_rate(Some(50 << 20))?;
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn runtime(&self) -> Result<Runtime> {
        self.engine().read_states.check_open()?;
        self.engine().host.upgrade().map(Runtime).ok_or_else(Error::closed)
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            runtime: None,
            shared_runtime: RuntimeOptions::new(),
            memory: None,
            log_dir: None,
            sync_window: None,
            log_writes: None,
            change_retention: None,
            page_cache: PageCache::default(),
            access: Access::Create,
        }
    }

    /// The runtime to run on. Without one, the database shares a runtime with all others in the process that have the
    /// same [`shards`](Self::shards), [`pinning`](Self::pinning) and [`io_path`](Self::io_path). With one, setting
    /// those here is an error.
    pub fn runtime(self, runtime: &Runtime) -> Self {
        Self { runtime: Some(runtime.clone()), ..self }
    }

    /// As [`RuntimeOptions::shards`], for the runtime that the database shares.
    pub fn shards(self, shards: usize) -> Self {
        Self { shared_runtime: self.shared_runtime.shards(shards), ..self }
    }

    /// A cap in bytes, from 16 MiB up, on what this database takes of its runtime's
    /// [budget](RuntimeOptions::memory). There is none by default. A runtime whose budget has not been set grows
    /// to the largest cap of its databases.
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

    /// How many writes the log may have in flight, from 1 to 4. By default it has one, or four for as long as the device
    /// is measured to gain by that. After a crash, damage to any of the last `in_flight` groups of commits can be
    /// mistaken for a write that the crash cut short.
    pub fn log_writes(self, in_flight: usize) -> Self {
        Self { log_writes: Some(in_flight), ..self }
    }

    /// Keeps the last `bytes` of the log for the [change feed](Db::changes), and at times a little more.
    /// Each sync takes at least 4 KiB of log. It is remembered, and zero, as at first, turns the feed off.
    pub fn change_retention(self, bytes: u64) -> Self {
        Self { change_retention: Some(bytes), ..self }
    }

    /// Which CPUs the shards run on.
    pub fn pinning(self, pinning: Pinning) -> Self {
        Self { shared_runtime: self.shared_runtime.pinning(pinning), ..self }
    }

    /// How shards reach the disk. The default is io_uring, or plain system calls where that is refused.
    pub fn io_path(self, io_path: IoPath) -> Self {
        Self { shared_runtime: self.shared_runtime.io_path(io_path), ..self }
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
        let shared = |options: &RuntimeOptions| process_runtimes().get_or_start(options, || options.start());
        self.open_with(
            dir.as_ref(),
            |path| std::path::absolute(path),
            shared,
            |runtime| runtime.0.io_path() != IoPath::Simulated,
        )
    }

    /// `shared` gives the runtime if these options have none. If they have, it must be one that `suits`.
    pub(crate) fn open_with(
        &self,
        dir: &Path,
        absolute: Absolute,
        shared: impl FnOnce(&RuntimeOptions) -> Result<Runtime>,
        suits: impl FnOnce(&Runtime) -> bool,
    ) -> Result<Db> {
        let memory_cap = self.memory.map(check_memory).transpose()?;
        if self.sync_window.is_some_and(|window| window > LONGEST_SYNC_WINDOW) {
            return Err(Error::invalid(format!("the sync window must be at most {LONGEST_SYNC_WINDOW:?}")));
        }
        if self.log_writes.is_some_and(|in_flight| !(1..=MAX_LOG_WRITES).contains(&in_flight)) {
            return Err(Error::invalid(format!(
                "the log can have from 1 to {MAX_LOG_WRITES} writes in flight"
            )));
        }
        let paths = Paths {
            data: directory(absolute, dir)?,
            log: self.log_dir.as_deref().map(|log| directory(absolute, log)).transpose()?,
            access: self.access,
        };
        let Runtime(host) = match &self.runtime {
            Some(runtime) => self.check_given(runtime, suits)?,
            None => shared(&self.shared_runtime)?,
        };
        let is_bound_by_cap = |_: &usize| self.shared_runtime.shards.is_none();
        let shards = memory_cap
            .filter(is_bound_by_cap)
            .map_or(host.shards(), |cap| most_shards_for(cap).min(host.shards()));
        let Self { page_cache, sync_window, log_writes, change_retention, .. } = *self;
        let config =
            Config { paths, shards, memory_cap, page_cache, sync_window, log_writes, change_retention };
        Db::start(engine::open(&host, config)?, absolute)
    }

    fn check_given(&self, runtime: &Runtime, suits: impl FnOnce(&Runtime) -> bool) -> Result<Runtime> {
        runtime.0.check_process()?;
        if self.shared_runtime != RuntimeOptions::new() {
            return Err(Error::invalid(
                "a database that is given a runtime takes its shards, pinning and I/O path from it",
            ));
        }
        if !suits(runtime) {
            return Err(Error::invalid(
                "a simulated runtime serves only its own simulation, and a real one serves none",
            ));
        }
        Ok(runtime.clone())
    }
}
