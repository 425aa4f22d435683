//! What every engine can do.

use std::path::Path;

use anyhow::{Result, bail};
use futures_util::future::BoxFuture;

use crate::dataset::{Key, Rows};

/// Receives a key's value, or `None` if the key is absent.
pub type OnValue<'a> = &'a mut dyn FnMut(&Key, Option<&[u8]>) -> Result<()>;
/// Receives a row's key and value.
pub type OnRow<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<()>;

/// Opens or creates the database in a folder. All that it opens share threads and a memory budget.
pub type Host = Box<dyn Fn(&Path) -> Result<Box<dyn Engine>>>;

/// An open database with one table.
pub trait Engine: Send + Sync {
    /// Commits the rows atomically, as durably as the [`Settings`](super::Settings) say.
    fn write(&self, rows: &Rows) -> Result<()>;

    /// The engine's own async write, if it has one.
    fn async_writer(&self) -> Option<Box<dyn AsyncWriter>> {
        None
    }

    /// A way to keep many commits in flight from one thread, if the engine has one.
    fn pipeline(&self) -> Option<Box<dyn Pipeline + '_>> {
        None
    }

    /// Stores ascending rows atomically, bypassing the log. Files may be staged in `dir`.
    fn ingest(&self, _dir: &Path, _rows: &dyn Fn(OnRow) -> Result<()>) -> Result<()> {
        bail!("this engine cannot ingest")
    }

    /// Brings a new database's log to the state it has in a long-running one.
    fn age_log(&self) -> Result<()> {
        Ok(())
    }

    /// As [`age_log`](Self::age_log), but quicker, for a run that will log no more than this many bytes.
    fn age_short_log(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Puts all that was written into the engine's main files, durably.
    fn flush(&self) -> Result<()>;

    /// A reader for one thread. It sees at least what was written before this call.
    fn reader(&self) -> Result<Box<dyn Reader + '_>>;

    /// A hashed table can be scanned only from the least key, and gives its rows in token order.
    fn is_hashed(&self) -> bool {
        false
    }

    /// What the engine says about how it ran.
    fn describe(&self) -> Option<String> {
        None
    }

    /// For engines that need more than being dropped.
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl dyn Engine {
    /// Does `work`, then closes the engine, which fails if closing does.
    pub fn close_after<T>(self: Box<Self>, work: impl FnOnce(&dyn Engine) -> Result<T>) -> Result<T> {
        let result: T = work(&*self)?;
        self.close()?;
        Ok(result)
    }
}

pub trait AsyncWriter: Send + Sync {
    /// Commits the row with this number.
    fn put<'a>(&'a self, number: u64, buffer: &'a mut Rows) -> BoxFuture<'a, Result<()>>;
}

pub trait Pipeline {
    /// Starts one commit.
    fn submit(&mut self, rows: &Rows) -> Result<()>;

    /// Waits until the oldest commit in flight is durable.
    fn wait_oldest(&mut self) -> Result<()>;
}

/// Keeps a transaction or cursor between calls where that is cheaper, and lends rows without copying.
pub trait Reader {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()>;

    fn get_many(&mut self, keys: &[Key], on_value: OnValue) -> Result<()> {
        keys.iter().try_for_each(|key| self.get(key, on_value))
    }

    /// Visits up to `limit` rows, at least one, in key order from the first at or after `from`.
    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()>;
}
