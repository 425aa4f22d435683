//! RocksDB.

pub mod host;
pub mod store;

use std::path::Path;
use std::thread;

use anyhow::Result;
use rocksdb::{
    BlockBasedOptions, Cache, DB, DBCompressionType, DBRawIterator, DataBlockIndexType, ErrorKind,
    IngestExternalFileOptions, OptimisticTransactionDB, OptimisticTransactionOptions, Options, ReadOptions,
    SstFileWriter, WriteBatch, WriteBatchWithTransaction, WriteBufferManager, WriteOptions,
};

use super::accounts::{self, Accounts};
use super::{Durability, Engine, OnRow, OnValue, Reader, Settings, Tuning};
use crate::dataset::{Key, Rows};

/// RocksDB's default memtable size, which is also about the size of a log file.
const MEMTABLE_BYTES: usize = 64 << 20;

struct Rocksdb<D = DB> {
    db: D,
    options: Options,
    write_options: WriteOptions,
    read_options: ReadOptions,
}

pub fn open(dir: &Path, settings: &Settings) -> Result<Box<dyn Engine>> {
    Ok(Box::new(open_with(settings, |options| DB::open(options, dir))?))
}

pub fn open_accounts(dir: &Path, settings: &Settings) -> Result<Box<dyn Accounts>> {
    let accounts: Rocksdb<OptimisticTransactionDB> =
        open_with(settings, |options| OptimisticTransactionDB::open(options, dir))?;
    age_log(
        MEMTABLE_BYTES,
        |key, value| accounts.db.put(key, value),
        |key| accounts.db.delete(key).and_then(|()| accounts.db.flush()),
    )?;
    Ok(Box::new(accounts))
}

fn open_with<D>(
    settings: &Settings,
    open: impl FnOnce(&Options) -> Result<D, rocksdb::Error>,
) -> Result<Rocksdb<D>> {
    let (options, _) = options(settings)?;
    Rocksdb::new(options, settings, open)
}

impl<D> Rocksdb<D> {
    fn new(
        options: Options,
        settings: &Settings,
        open: impl FnOnce(&Options) -> Result<D, rocksdb::Error>,
    ) -> Result<Self> {
        let mut write_options = WriteOptions::default();
        write_options.set_sync(settings.synced());
        Ok(Self { db: open(&options)?, options, write_options, read_options: ReadOptions::default() })
    }
}

/// Also returns the manager of the memtables' half of the budget, if there is a budget.
fn options(settings: &Settings) -> Result<(Options, Option<WriteBufferManager>)> {
    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    let memtables = if settings.tuning == Tuning::Stock { None } else { tune(&mut options, settings)? };
    Ok((options, memtables))
}

fn tune(options: &mut Options, settings: &Settings) -> Result<Option<WriteBufferManager>> {
    options.increase_parallelism(thread::available_parallelism()?.get().max(2).try_into()?);
    let compression = if settings.tuning == Tuning::Incompressible {
        DBCompressionType::None
    } else {
        DBCompressionType::Lz4
    };
    options.set_compression_type(compression);
    options.set_max_write_buffer_number(4);
    if settings.synced() {
        // Overwriting an old log spares each sync the filesystem's journal.
        options.set_recycle_log_file_num(4);
        // By default each writer of a group is woken to insert its own rows. Leaving that to the group's
        // leader, while the next group syncs, nearly doubles the rate when writers outnumber cores.
        options.set_allow_concurrent_memtable_write(false);
        options.set_enable_pipelined_write(true);
    }
    if settings.durability == Durability::Deferred {
        // Writers insert their rows without waiting for their group, and sleep rather than spin for the log.
        // That is the fastest where writers outnumber cores, and costs a lone writer nothing.
        options.set_unordered_write(true);
        options.set_enable_write_thread_adaptive_yield(false);
    }
    if settings.has_large_values() {
        options.set_enable_blob_files(true);
        options.set_blob_compression_type(compression);
    }

    let mut table = BlockBasedOptions::default();
    table.set_bloom_filter(10.0, false);
    table.set_data_block_index_type(DataBlockIndexType::BinaryAndHash);
    let memtables = settings.budget().map(|budget| {
        let cache = Cache::new_hyper_clock_cache(budget, 0);
        table.set_block_cache(&cache);
        options.set_blob_cache(&cache);
        // Filters and indexes are faster outside the cache, so they join it only where they would
        // otherwise break the budget.
        if budget < 1 << 30 {
            table.set_cache_index_and_filter_blocks(true);
            table.set_pin_l0_filter_and_index_blocks_in_cache(true);
        }
        let memtables = WriteBufferManager::new_write_buffer_manager_with_cache(budget / 2, false, cache);
        options.set_write_buffer_manager(&memtables);
        memtables
    });
    options.set_block_based_table_factory(&table);
    Ok(memtables)
}

/// Recycling starts with the third log file, which a short run would never reach. This fills and
/// retires two, of `bytes` each if a memtable holds that many, leaving no rows behind.
fn age_log(
    bytes: usize,
    put: impl Fn(&str, &[u8]) -> Result<(), rocksdb::Error>,
    delete_and_flush: impl Fn(&str) -> Result<(), rocksdb::Error>,
) -> Result<()> {
    let filler = vec![1_u8; 1 << 20];
    for _ in 0..2 {
        // Short of a full memtable, so that only the flush switches logs.
        for _ in 0..bytes.min(MEMTABLE_BYTES * 7 / 8).div_ceil(filler.len()) {
            put("filler", &filler)?;
        }
        delete_and_flush("filler")?;
    }
    Ok(())
}

impl Accounts for Rocksdb<OptimisticTransactionDB> {
    fn create(&self, accounts: &[Key]) -> Result<()> {
        let mut batch = WriteBatchWithTransaction::<true>::default();
        accounts.iter().for_each(|account| batch.put(account, [0; 8]));
        Ok(self.db.write_opt(batch, &self.write_options)?)
    }

    fn transfer(&self, legs: [(Key, i64); 2]) -> Result<bool> {
        let tx = self.db.transaction_opt(&self.write_options, &OptimisticTransactionOptions::default());
        for (account, amount) in legs {
            tx.put(account, accounts::plus(tx.get_pinned_for_update(account, true)?, amount)?)?;
        }
        match tx.commit() {
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::TryAgain) => Ok(false),
            committed => Ok(committed.map(|()| true)?),
        }
    }

    fn balance(&self, account: &Key) -> Result<i64> {
        accounts::balance(self.db.get_pinned(account)?)
    }
}

impl Engine for Rocksdb {
    fn write(&self, rows: &Rows) -> Result<()> {
        let mut batch = WriteBatch::default();
        rows.iter().for_each(|(key, value)| batch.put(key, value));
        Ok(self.db.write_opt(batch, &self.write_options)?)
    }

    fn age_log(&self) -> Result<()> {
        self.age_short_log(MEMTABLE_BYTES)
    }

    fn age_short_log(&self, bytes: usize) -> Result<()> {
        age_log(
            bytes,
            |key, value| self.db.put(key, value),
            |key| self.db.delete_opt(key, &self.write_options).and_then(|()| self.db.flush()),
        )
    }

    fn ingest(&self, dir: &Path, rows: &dyn Fn(OnRow) -> Result<()>) -> Result<()> {
        let (path, mut writer) = (dir.join("ingested.sst"), SstFileWriter::create(&self.options));
        writer.open(&path)?;
        rows(&mut |key, value| Ok(writer.put(key, value)?))?;
        writer.finish()?;
        let mut moving = IngestExternalFileOptions::default();
        moving.set_move_files(true);
        Ok(self.db.ingest_external_file_opts(&moving, vec![path])?)
    }

    fn flush(&self) -> Result<()> {
        Ok(self.db.flush()?)
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(DbReader { db: &self.db, options: &self.read_options, iterator: None }))
    }
}

struct DbReader<'a> {
    db: &'a DB,
    options: &'a ReadOptions,
    iterator: Option<DBRawIterator<'a>>,
}

impl Reader for DbReader<'_> {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()> {
        on_value(key, self.db.get_pinned_opt(key, self.options)?.as_deref())
    }

    fn get_many(&mut self, keys: &[Key], on_value: OnValue) -> Result<()> {
        let values = self.db.multi_get_opt(keys, self.options);
        keys.iter().zip(values).try_for_each(|(key, value)| on_value(key, value?.as_deref()))
    }

    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()> {
        let iterator = self.iterator.get_or_insert_with(|| self.db.raw_iterator());
        for position in 0..limit {
            match position {
                0 => iterator.seek(from),
                _ => iterator.next(),
            }
            let Some((key, value)) = iterator.item() else { break };
            on_row(key, value)?;
        }
        Ok(iterator.status()?)
    }
}
