//! RocksDB's wider interface. Every walk uses its raw iterator, which copies nothing.

use std::path::Path;

use anyhow::{Context, Result};
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    ColumnFamily, DB, FlushOptions, IterateBounds, PrefixRange, ReadOptions, WriteBatch, WriteBatchIterator,
    properties,
};

use super::{Rocksdb, open_with};
use crate::dataset::{Key, Rows};
use crate::engines::store::pick;
use crate::engines::{
    Change, Deletion, Engine, Get, Layout, OnRow, OnValue, Settings, Store, Tables, Walk, accounts,
};

pub fn open_store(dir: &Path, settings: &Settings, layout: Layout) -> Result<Box<dyn Store>> {
    Ok(Box::new(open_with(settings, |options| match layout {
        // Families made while opening share one rewrite of the options file.
        Layout::Tables(_) => {
            DB::open_cf_with_opts(options, dir, layout.table_names().map(|name| (name, options.clone())))
        }
        _ => DB::open(options, dir),
    })?))
}

impl Store for Rocksdb {
    fn change(&self, change: Change) -> Result<()> {
        let (db, synced) = (&self.db, &self.write_options);
        Ok(match change {
            Change::Put(key, value) | Change::PutAsync(key, value) | Change::PutWithTtl(key, value) => {
                db.put_opt(key, value, synced)
            }
            Change::PutThenSync(key, value) => db.put(key, value).and_then(|()| db.flush_wal(true)),
            Change::Delete(key) => db.delete_opt(key, synced),
            Change::DeleteRange(from, to) => {
                let mut batch = WriteBatch::default();
                batch.delete_range(from, to);
                db.write_opt(batch, synced)
            }
        }?)
    }

    fn delete_and_put(&self, deletion: Deletion, rows: &Rows) -> Result<()> {
        let mut batch = WriteBatch::default();
        match deletion {
            Deletion::Key(key) => batch.delete(key),
            Deletion::Prefix(prefix) => {
                let (_, end) = PrefixRange(prefix).into_bounds();
                batch.delete_range(prefix, &end.context("no key follows the prefix")?);
            }
        }
        rows.iter().for_each(|(key, value)| batch.put(key, value));
        Ok(self.db.write_opt(batch, &self.write_options)?)
    }

    fn compare_and_swap(&self, key: &[u8], expected: Option<&[u8]>, new: &[u8]) -> Result<bool> {
        if self.db.get_pinned_opt(key, &self.read_options)?.as_deref() != expected {
            return Ok(false);
        }
        self.change(Change::Put(key, new)).map(|()| true)
    }

    fn add(&self, key: &[u8], amount: i64) -> Result<i64> {
        let value = self.db.get_pinned_opt(key, &self.read_options)?;
        let total = accounts::plus(value.as_deref().or(Some(&[0; 8])), amount)?;
        self.change(Change::Put(key, &total)).map(|()| i64::from_le_bytes(total))
    }

    fn lend(&self, key: &[u8], on_value: &mut dyn FnMut(Option<&[u8]>) -> Result<()>) -> Result<()> {
        on_value(self.db.get_pinned_opt(key, &self.read_options)?.as_deref())
    }

    fn get_each(&self, how: Get, keys: &[Key], on_value: OnValue) -> Result<()> {
        let mut options = ReadOptions::default();
        let _snapshot = match how {
            Get::Many => return self.reader()?.get_many(keys, on_value),
            Get::Snapshot => Some(self.db.snapshot()).inspect(|snapshot| options.set_snapshot(snapshot)),
            Get::Owned | Get::Async => None,
        };
        keys.iter().try_for_each(|key| on_value(key, self.db.get_pinned_opt(key, &options)?.as_deref()))
    }

    fn walk(&self, how: Walk, limit: usize, on_row: OnRow) -> Result<()> {
        let mut options = ReadOptions::default();
        let snapshot = matches!(how, Walk::Snapshot).then(|| self.db.snapshot());
        snapshot.iter().for_each(|snapshot| options.set_snapshot(snapshot));
        match how {
            Walk::Range(from, to) => options.set_iterate_range(from..to),
            Walk::Prefix(prefix) => options.set_iterate_range(PrefixRange(prefix)),
            _ => {}
        }
        let mut iterator = self.db.raw_iterator_opt(options);
        for position in 0..limit {
            match (position, how) {
                (0, Walk::Reversed | Walk::CursorBack) => iterator.seek_to_last(),
                (0, Walk::BackFrom(key)) => iterator.seek_for_prev(key),
                (0, _) => iterator.seek_to_first(),
                (_, Walk::Reversed | Walk::CursorBack | Walk::BackFrom(_)) => iterator.prev(),
                _ => iterator.next(),
            }
            let Some((key, value)) = iterator.item() else { break };
            on_row(key, value)?;
        }
        Ok(iterator.status()?)
    }

    fn position(&self) -> u64 {
        self.db.snapshot().sequence_number()
    }

    fn changes(&self, after: u64, on_row: OnRow) -> Result<()> {
        let mut puts = Puts { on_row, outcome: Ok(()) };
        for update in self.db.get_updates_since(after)? {
            update?.1.iterate(&mut puts);
        }
        puts.outcome
    }

    fn file_bytes(&self) -> Result<u64> {
        // The report that it builds is the nearest thing to all of Ringwood's figures at once.
        self.db.property_value(properties::STATS)?;
        self.db.property_int_value(properties::LIVE_SST_FILES_SIZE)?.context("RocksDB gave no size")
    }

    fn compact(&self) -> Result<()> {
        self.db.compact_range(None::<&[u8]>, None::<&[u8]>);
        Ok(())
    }

    fn checkpoint(&self, dir: &Path) -> Result<()> {
        Ok(Checkpoint::new(&self.db)?.create_checkpoint(dir)?)
    }

    fn create_table(&mut self, name: &str) -> Result<()> {
        Ok(self.db.create_cf(name, &self.options)?)
    }

    fn drop_table(&mut self, name: &str) -> Result<()> {
        Ok(self.db.drop_cf(name)?)
    }

    fn tables(&self, count: usize) -> Result<Box<dyn Tables + '_>> {
        let families: Option<_> =
            Layout::Tables(count).table_names().map(|name| self.db.cf_handle(&name)).collect();
        Ok(Box::new(Spread { engine: self, families: families.context("a column family is missing")? }))
    }
}

/// Passes on a batch's puts until the first error.
struct Puts<'a> {
    on_row: OnRow<'a>,
    outcome: Result<()>,
}

impl WriteBatchIterator for Puts<'_> {
    fn put(&mut self, key: &[u8], value: &[u8]) {
        if self.outcome.is_ok() {
            self.outcome = (self.on_row)(key, value);
        }
    }

    fn delete(&mut self, _: &[u8]) {}
}

struct Spread<'a> {
    engine: &'a Rocksdb,
    families: Vec<&'a ColumnFamily>,
}

impl Tables for Spread<'_> {
    fn write(&self, rows: &Rows) -> Result<()> {
        let mut batch = WriteBatch::default();
        rows.iter().for_each(|(key, value)| batch.put_cf(pick(&self.families, key), key, value));
        Ok(self.engine.db.write_opt(batch, &self.engine.write_options)?)
    }

    fn get(&self, key: &Key, on_value: OnValue) -> Result<()> {
        let Rocksdb { db, read_options, .. } = self.engine;
        on_value(key, db.get_pinned_cf_opt(pick(&self.families, key), key, read_options)?.as_deref())
    }

    fn flush(&self) -> Result<()> {
        Ok(self.engine.db.flush_cfs_opt(&self.families, &FlushOptions::default())?)
    }
}
