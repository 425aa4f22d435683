use super::{
    RuntimeStats,
    limits::{check_memory, check_rate},
};
use crate::{base::Result, runtime::Host};
use std::{fmt, sync::Arc};

/// The threads, the cache, the memory budget and the open files that databases share. Clones are the same runtime.
///
/// [`Db::open`](crate::Db::open) uses one that the whole process shares, so you need your own only to choose its limits.
/// It runs until its last clone is dropped and its last database has closed.
///
/// ```
/// use ringwood::{Options, RuntimeOptions};
///
/// # let dir = tempfile::tempdir().unwrap();
/// let runtime = RuntimeOptions::new().memory(256 << 20).start()?;
/// let options = Options::new().runtime(&runtime);
/// let tenants = [options.open(dir.path().join("ada"))?, options.open(dir.path().join("grace"))?];
/// assert_eq!(runtime.stats().databases, tenants.len());
///
/// runtime.set_memory(512 << 20)?;
/// runtime.set_background_rate(Some(100 << 20))?;
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Host>);

impl Runtime {
    /// Changes the [memory budget](super::RuntimeOptions::memory). The cache has shrunk to a lower one when this returns,
    /// and write buffers follow as they are flushed.
    pub fn set_memory(&self, bytes: usize) -> Result<()> {
        self.0.check_process()?;
        self.0.set_memory(check_memory(bytes)?);
        Ok(())
    }

    /// Changes the [limit on flushes and compactions](super::RuntimeOptions::background_rate), for those that are running too.
    /// `None` lifts it.
    pub fn set_background_rate(&self, bytes_per_second: Option<u64>) -> Result<()> {
        self.0.check_process()?;
        self.0.resources.throttle.set_rate(check_rate(bytes_per_second)?);
        Ok(())
    }

    /// How it is running. In a forked child, everything is zero.
    pub fn stats(&self) -> RuntimeStats {
        RuntimeStats::of(&self.0)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("shards", &self.0.shards()).finish_non_exhaustive()
    }
}
