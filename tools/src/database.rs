//! Opening the database and the table that a command names.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use ringwood::examine::Examiner;
use ringwood::limits::{MAX_KEY, MAX_SHARDS, MAX_TABLE_NAME, MAX_VALUE, MIN_MEMORY};
use ringwood::{Access, Db, ErrorKind, Options, Table, TableOptions};

use crate::output::messages::quoted_list;
use crate::output::progress::Progress;

/// The options of every command that opens a database.
#[derive(Args, Clone)]
#[command(next_help_heading = "Database options")]
pub struct Settings {
    /// Number of shards [default: the CPUs this process may use]
    #[arg(long, global = true, value_name = "N")]
    shards: Option<NonZeroUsize>,
    /// Memory budget of the engine, such as 512MiB or 2GB
    #[arg(long, global = true, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Directory of the commit log, remembered once given [default: inside the database]
    #[arg(long, global = true, value_name = "DIR")]
    log_dir: Option<PathBuf>,
}

impl Settings {
    /// The number of shards, for a command that opens no database.
    pub fn shards(&self) -> Result<usize> {
        let cpus = || thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_SHARDS);
        let shards = self.shards.map_or_else(cpus, NonZeroUsize::get);
        ensure!(shards <= MAX_SHARDS, "--shards must be from 1 to {MAX_SHARDS}.");
        Ok(shards)
    }

    pub fn open(&self, dir: &Path, access: Access) -> ringwood::Result<Db> {
        let options = self.log_dir.iter().fold(self.resources(), Options::log_dir);
        // Recovery replays the log, which can take a while.
        Progress::during("Opening the database", || options.access(access).open(dir))
    }

    /// For a command that reads each row once, and so would fill a cache for nothing.
    pub fn for_one_pass(&self) -> Self {
        Self { memory: self.memory.or(Some(ByteSize::mib(32))), ..self.clone() }
    }

    pub fn examiner(&self) -> Examiner {
        let examiner = self.log_dir.iter().fold(Examiner::new(), Examiner::log_dir);
        // The other half is for reading and writing files.
        self.memory()
            .into_iter()
            .fold(examiner, |examiner, memory| examiner.memory(memory.max(MIN_MEMORY) / 2))
    }

    fn memory(&self) -> Option<usize> {
        self.memory.map(|memory| usize::try_from(memory.as_u64()).unwrap_or(usize::MAX))
    }

    /// The options that say nothing of any one database.
    pub fn resources(&self) -> Options {
        let mut options = Options::new();
        if let Some(shards) = self.shards {
            options = options.shards(shards.get());
        }
        if let Some(memory) = self.memory() {
            options = options.memory(memory);
        }
        options
    }
}

/// The `DIR TABLE` arguments.
#[derive(Args)]
pub struct Target {
    /// The database's directory
    dir: PathBuf,
    /// The table's name
    #[arg(value_parser = table_name)]
    table: String,
}

/// The engine would refuse such a name only once the database had been created.
fn table_name(name: &str) -> Result<String> {
    ensure!((1..=MAX_TABLE_NAME).contains(&name.len()), "a table's name has 1 to {MAX_TABLE_NAME} bytes");
    Ok(name.to_owned())
}

impl Target {
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Opens the table, creating it and the database where they are missing.
    pub fn create(&self, settings: &Settings, options: TableOptions) -> Result<(Db, Table)> {
        let db = settings.open(&self.dir, Access::Create)?;
        let table = db.table_with(&self.table, options)?;
        Ok((db, table))
    }

    /// Opens the table if there is one. A writer needs its key types to judge a row, and must not create
    /// anything for a row that it then refuses.
    pub fn find(&self, settings: &Settings) -> Result<Option<(Db, Table)>> {
        match settings.open(&self.dir, Access::Write) {
            Ok(db) => Ok(db.existing_table(&self.table)?.map(|table| (db, table))),
            // There is no database, or else a bad setting that `create` then reports.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens the table. A mistyped name is an error and leaves nothing behind.
    pub fn open(&self, settings: &Settings, access: Access) -> Result<(Db, Table)> {
        let db = settings.open(&self.dir, access)?;
        let Some(table) = db.existing_table(&self.table)? else {
            let (dir, tables) = (self.dir.display(), quoted_list(db.table_names()));
            bail!("The database in {dir} has no table {:?}. Its tables: {tables}.", self.table);
        };
        Ok((db, table))
    }
}

/// Applies the engine's limits ahead of it, so that a refusal is about one row and not its whole batch.
pub fn check_size(key: &[u8], value: &[u8]) -> Result<()> {
    for (part, size, limit) in [("key", key.len(), MAX_KEY), ("value", value.len(), MAX_VALUE)] {
        ensure!(size <= limit, "The {part} has {size} bytes, and the limit is {limit}.");
    }
    Ok(())
}
