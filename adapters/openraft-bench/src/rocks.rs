//! The adapter's log on RocksDB: the same encoding, keys and range deletes, and three ways to sync.

use crate::load::{Entry, Load, Log, Types};
use anyhow::Result;
use crossbeam_channel::Sender;
use openraft::{
    entry::RaftEntry,
    storage::IOFlushed,
    type_config::{TypeConfigExt, alias::LogIdOf},
};
use rocksdb::{DB, DBCompressionType, Options, WriteBatch, WriteOptions};
use std::{io, iter, path::Path, sync::Arc, thread};

type Key = [u8; 12];

#[derive(Clone)]
enum Durability {
    SyncedWrites,
    /// The queue of the thread that writes.
    BatchedWrites(Sender<(Key, Vec<u8>, IOFlushed<Types>)>),
    /// The queue of the thread that syncs the log.
    SharedSync(Sender<IOFlushed<Types>>),
}

struct RocksLog {
    db: Arc<DB>,
    group: u32,
    durability: Durability,
    append_options: WriteOptions,
}

pub fn synced(dir: &Path, load: Load) -> Result<f64> {
    let mut options = tuned()?;
    options.set_enable_pipelined_write(true);
    load.on_threads(logs(&open(dir, &options)?, load, Durability::SyncedWrites))
}

pub fn batched(dir: &Path, load: Load) -> Result<f64> {
    with_helper(&open(dir, &tuned()?)?, load, Durability::BatchedWrites, |db, appends| {
        let mut batch = WriteBatch::default();
        appends.iter().for_each(|(key, bytes, _)| batch.put(key, bytes));
        let outcome = db.write_opt(batch, &write_options(true));
        (outcome, appends.into_iter().map(|(.., callback)| callback).collect())
    })
}

pub fn shared(dir: &Path, load: Load) -> Result<f64> {
    let mut options = tuned()?;
    // An append then makes no system call.
    options.set_manual_wal_flush(true);
    with_helper(&open(dir, &options)?, load, Durability::SharedSync, |db, callbacks| {
        (db.flush_wal(true), callbacks)
    })
}

/// Runs the load beside a thread that makes all that is in its queue durable at once.
fn with_helper<T: Send>(
    db: &Arc<DB>,
    load: Load,
    durability: fn(Sender<T>) -> Durability,
    sync: impl Fn(&DB, Vec<T>) -> (Result<(), rocksdb::Error>, Vec<IOFlushed<Types>>) + Sync,
) -> Result<f64> {
    let (sender, queue) = crossbeam_channel::unbounded();
    thread::scope(|scope| {
        scope.spawn(|| {
            for first in &queue {
                let (outcome, callbacks) = sync(db, iter::once(first).chain(queue.try_iter()).collect());
                for callback in callbacks {
                    callback.io_completed(outcome.clone().map_err(io::Error::other));
                }
            }
        });
        load.on_tasks(logs(db, load, durability(sender)))
    })
}

fn write_options(is_synced: bool) -> WriteOptions {
    let mut options = WriteOptions::default();
    options.set_sync(is_synced);
    options
}

/// The settings that `ringwood-bench commit` gives it.
fn tuned() -> Result<Options> {
    let mut options = Options::default();
    options.create_if_missing(true);
    options.increase_parallelism(thread::available_parallelism()?.get().max(2).try_into()?);
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_max_write_buffer_number(4);
    options.set_recycle_log_file_num(4);
    options.set_allow_concurrent_memtable_write(false);
    Ok(options)
}

/// Opens a database whose log files are already being recycled, which starts with the third.
fn open(dir: &Path, options: &Options) -> Result<Arc<DB>> {
    let (db, filler) = (DB::open(options, dir)?, vec![1_u8; 1 << 20]);
    for _ in 0..2 {
        (0..56).try_for_each(|_| db.put("filler", &filler))?;
        db.delete("filler")?;
        db.flush_wal(true)?;
        db.flush()?;
    }
    Ok(Arc::new(db))
}

fn logs(db: &Arc<DB>, load: Load, durability: Durability) -> Vec<RocksLog> {
    let log = |group| {
        let append_options = write_options(matches!(durability, Durability::SyncedWrites));
        RocksLog { db: db.clone(), group, durability: durability.clone(), append_options }
    };
    (0..).take(load.groups).map(log).collect()
}

impl RocksLog {
    fn key(&self, index: u64) -> Key {
        let mut key = [0; 12];
        key[..4].copy_from_slice(&self.group.to_be_bytes());
        key[4..].copy_from_slice(&index.to_be_bytes());
        key
    }
}

impl Log for RocksLog {
    async fn append(&mut self, entry: Entry, callback: IOFlushed<Types>) -> Result<()> {
        let mut bytes = Vec::with_capacity(256);
        rmp_serde::encode::write_named(&mut bytes, &entry)?;
        let key = self.key(entry.index());
        match &self.durability {
            Durability::SyncedWrites => {
                self.db.put_opt(key, bytes, &self.append_options)?;
                callback.io_completed(Ok(()));
            }
            Durability::BatchedWrites(queue) => {
                // The entry must be readable on return, so this waits for the write.
                let (sender, written) = Types::oneshot();
                queue.send((key, bytes, IOFlushed::signal(sender)))?;
                callback.io_completed(written.await?);
            }
            Durability::SharedSync(queue) => {
                self.db.put_opt(key, bytes, &self.append_options)?;
                queue.send(callback)?;
            }
        }
        Ok(())
    }

    async fn purge(&mut self, id: LogIdOf<Types>) -> Result<()> {
        let mut batch = WriteBatch::default();
        batch.put(format!("purged/{}", self.group), rmp_serde::to_vec_named(&id)?);
        batch.delete_range(self.key(0), self.key(id.index + 1));
        Ok(self.db.write(batch)?)
    }

    async fn last(&mut self) -> Result<Option<LogIdOf<Types>>> {
        let mut rows = self.db.raw_iterator();
        rows.seek_for_prev(self.key(u64::MAX));
        rows.status()?;
        Ok(rows.value().map(rmp_serde::from_slice::<Entry>).transpose()?.map(|entry| entry.log_id))
    }
}
