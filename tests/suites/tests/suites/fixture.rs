//! The database under a case.

use ringwood::{Db, Options, Result, limits::MIN_MEMORY};
use std::sync::Arc;
use tempfile::TempDir;

/// Where reads find committed rows. No case writes enough to bring a flush by itself.
#[derive(Clone, Copy)]
pub enum Home {
    Memtables,
    Runs,
}

/// A database in a temporary directory. Clones share it.
#[derive(Clone)]
pub struct Fixture {
    pub db: Db,
    home: Home,
    _dir: Arc<TempDir>,
}

impl Fixture {
    pub fn new(home: Home) -> Self {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let db = Options::new().shards(2).memory(MIN_MEMORY).open(dir.path()).unwrap();
        Self { db, home, _dir: dir.into() }
    }

    /// Moves what has been committed to its home.
    pub fn move_rows_home(&self) -> Result<()> {
        match self.home {
            Home::Memtables => Ok(()),
            Home::Runs => self.db.flush(),
        }
    }
}
