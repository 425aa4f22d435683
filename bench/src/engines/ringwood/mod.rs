//! Ringwood.

pub mod store;

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use ringwood::{
    Batch, Commit, Cursor, Db, Options, Partitioner, Runtime, RuntimeOptions, Table, TableOptions,
};

use super::accounts::{self, Accounts};
use super::{AsyncWriter, Durability, Engine, Host, OnRow, OnValue, Pipeline, Reader, Settings};
use crate::dataset::{Key, Rows};

#[derive(Clone)]
struct Ringwood {
    db: Db,
    table: Table,
    defers: bool,
}

pub fn open(dir: &Path, settings: &Settings) -> Result<Box<dyn Engine>> {
    open_partitioned(dir, settings, Partitioner::ByteOrdered)
}

/// Opens Ringwood with its table under this partitioner.
pub fn open_partitioned(
    dir: &Path,
    settings: &Settings,
    partitioner: Partitioner,
) -> Result<Box<dyn Engine>> {
    Ok(Box::new(Ringwood::new(
        open_db(dir, settings)?,
        TableOptions::new().partitioner(partitioner),
        settings,
    )?))
}

pub fn open_accounts(dir: &Path, settings: &Settings) -> Result<Box<dyn Accounts>> {
    let db: Db = open_db(dir, settings)?;
    Ok(Box::new(Ringwood { table: db.table("accounts")?, db, defers: false }))
}

pub fn host(settings: Settings) -> Result<Host> {
    let mut shared = RuntimeOptions::new().io_path(settings.ringwood.io_path());
    if let Some(bytes) = settings.budget() {
        shared = shared.memory(bytes);
    }
    if let Some(shards) = settings.ringwood.shards {
        shared = shared.shards(shards.get());
    }
    let runtime: Runtime = shared.start()?;
    Ok(Box::new(move |dir| {
        let db: Db = database_options(&settings).runtime(&runtime).open(dir)?;
        Ok(Box::new(Ringwood::new(db, TableOptions::new(), &settings)?))
    }))
}

/// Opens Ringwood itself, for what [`Engine`] cannot express.
pub fn open_db(dir: &Path, settings: &Settings) -> Result<Db> {
    Ok(options(settings).open(dir)?)
}

fn options(settings: &Settings) -> Options {
    let mut options = database_options(settings).io_path(settings.ringwood.io_path());
    if let Some(bytes) = settings.budget() {
        options = options.memory(bytes);
    }
    if let Some(shards) = settings.ringwood.shards {
        options = options.shards(shards.get());
    }
    options
}

/// The options that a shared runtime leaves to each database.
fn database_options(settings: &Settings) -> Options {
    settings.ringwood.sync_window.map_or_else(Options::new, |window| Options::new().sync_window(window))
}

/// Creates an empty database, which remembers where its log is.
pub fn create_with_log(dir: &Path, log_dir: &Path) -> Result<()> {
    Ok(Options::new().log_dir(log_dir).open(dir)?.close()?)
}

fn is_hashed(table: &Table) -> bool {
    table.options().partitioner != Partitioner::ByteOrdered
}

impl Ringwood {
    fn new(db: Db, table: TableOptions, settings: &Settings) -> Result<Self> {
        Ok(Self {
            table: db.table_with("rows", table)?,
            db,
            defers: settings.durability == Durability::Deferred,
        })
    }

    fn batch(&self, rows: &Rows) -> Batch {
        let mut batch = Batch::new();
        rows.iter().for_each(|(key, value)| batch.put(&self.table, key, value));
        batch
    }
}

impl Engine for Ringwood {
    fn write(&self, rows: &Rows) -> Result<()> {
        match rows.single() {
            Some((key, value)) if self.defers => self.table.put_deferred(key, value)?,
            None if self.defers => self.db.write_deferred(self.batch(rows))?,
            Some((key, value)) => self.table.put(key, value)?,
            None => self.db.write(self.batch(rows))?,
        };
        Ok(())
    }

    fn async_writer(&self) -> Option<Box<dyn AsyncWriter>> {
        Some(Box::new(self.clone()))
    }

    fn pipeline(&self) -> Option<Box<dyn Pipeline + '_>> {
        Some(Box::new(InFlight { engine: self, commits: VecDeque::new() }))
    }

    fn ingest(&self, _: &Path, rows: &dyn Fn(OnRow) -> Result<()>) -> Result<()> {
        let mut ingestion = self.table.ingestion()?;
        rows(&mut |key, value| Ok(ingestion.put(key, value)?))?;
        Ok(ingestion.finish().map(drop)?)
    }

    fn flush(&self) -> Result<()> {
        Ok(self.db.flush()?)
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(TableReader { table: &self.table, cursor: None }))
    }

    fn is_hashed(&self) -> bool {
        is_hashed(&self.table)
    }

    fn describe(&self) -> Option<String> {
        let stats = self.db.stats();
        let caching = if stats.direct_io { "direct" } else { "buffered" };
        let grouping = stats.commits as f64 / stats.groups.max(1) as f64;
        Some(format!("{}, {caching}, {} shards, {grouping:.1} commits/sync", stats.io_path, stats.shards))
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.db.close()?)
    }
}

impl Accounts for Ringwood {
    fn create(&self, accounts: &[Key]) -> Result<()> {
        let mut batch = Batch::new();
        accounts.iter().for_each(|account| batch.put(&self.table, account, [0; 8]));
        Ok(self.db.write(batch).map(drop)?)
    }

    fn transfer(&self, legs: [(Key, i64); 2]) -> Result<bool> {
        self.db.transact(|tx| {
            for (account, amount) in legs {
                tx.put(&self.table, account, accounts::plus(tx.get(&self.table, account)?, amount)?);
            }
            Ok(true)
        })
    }

    fn balance(&self, account: &Key) -> Result<i64> {
        accounts::balance(self.table.get(account)?)
    }
}

impl AsyncWriter for Ringwood {
    fn put<'a>(&'a self, number: u64, buffer: &'a mut Rows) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.db.write_async(self.batch(buffer.fill([number]))).await?;
            Ok(())
        })
    }
}

struct InFlight<'a> {
    engine: &'a Ringwood,
    commits: VecDeque<Commit>,
}

impl Pipeline for InFlight<'_> {
    fn submit(&mut self, rows: &Rows) -> Result<()> {
        self.commits.push_back(self.engine.db.submit(self.engine.batch(rows))?);
        Ok(())
    }

    fn wait_oldest(&mut self) -> Result<()> {
        self.commits.pop_front().context("no commit is in flight")?.wait()?;
        Ok(())
    }
}

struct TableReader<'a> {
    table: &'a Table,
    cursor: Option<Cursor>,
}

impl Reader for TableReader<'_> {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()> {
        self.table.get_with(key, |value| on_value(key, Some(value)))?.unwrap_or_else(|| on_value(key, None))
    }

    fn get_many(&mut self, keys: &[Key], on_value: OnValue) -> Result<()> {
        let values = self.table.get_many(keys)?;
        keys.iter().zip(values).try_for_each(|(key, value)| on_value(key, value.as_deref()))
    }

    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()> {
        // A hashed table cannot seek, but a new cursor starts before its first row.
        let rewinds: bool = *from == Key::default() && is_hashed(self.table);
        if rewinds {
            self.cursor = None;
        }
        let cursor = self.cursor.get_or_insert_with(|| self.table.cursor());
        for position in 0..limit {
            let row = if position == 0 && !rewinds { cursor.seek(from)? } else { cursor.next()? };
            let Some((key, value)) = row else { break };
            on_row(key, value)?;
        }
        Ok(())
    }
}
