//! Ringwood's wider interface.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use ringwood::{Batch, Cursor, Db, Iter, Operation, Partitioner, Table, TableOptions};

use super::{Ringwood, options};
use crate::dataset::{Key, Rows};
use crate::engines::store::pick;
use crate::engines::{Change, Deletion, Engine, Get, Layout, OnRow, OnValue, Settings, Store, Tables, Walk};
use crate::system::threads::RUNTIME;

pub fn open_store(dir: &Path, settings: &Settings, layout: Layout) -> Result<Box<dyn Store>> {
    let db: Db = match layout {
        Layout::Followed => options(settings).change_retention(1 << 30).open(dir)?,
        _ => options(settings).open(dir)?,
    };
    layout.table_names().try_for_each(|name| db.table(&name).map(drop))?;
    let table: TableOptions = match layout {
        Layout::Indexed => TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true),
        _ => TableOptions::new(),
    };
    Ok(Box::new(Ringwood::new(db, table, settings)?))
}

fn visit(rows: impl Iterator<Item = <Iter as Iterator>::Item>, limit: usize, on_row: OnRow) -> Result<()> {
    rows.take(limit).try_for_each(|row| {
        let (key, value) = row?;
        on_row(&key, &value)
    })
}

impl Ringwood {
    /// `step` is told whether this is the cursor's first.
    fn step(
        &self,
        limit: usize,
        on_row: OnRow,
        step: impl Fn(&mut Cursor, bool) -> ringwood::Result<Option<(&[u8], &[u8])>>,
    ) -> Result<()> {
        let mut cursor = self.table.cursor();
        for position in 0..limit {
            let Some((key, value)) = step(&mut cursor, position == 0)? else { break };
            on_row(key, value)?;
        }
        Ok(())
    }
}

impl Store for Ringwood {
    fn change(&self, change: Change) -> Result<()> {
        let (table, mut batch) = (&self.table, Batch::new());
        match change {
            Change::Put(key, value) => table.put(key, value),
            Change::PutAsync(key, value) => RUNTIME.block_on(table.put_async(key, value)),
            Change::PutWithTtl(key, value) => table.put_with_ttl(key, value, Duration::from_secs(86_400)),
            Change::PutThenSync(key, value) => {
                batch.put(table, key, value);
                self.db.write_deferred(batch).and_then(|_| self.db.sync())
            }
            Change::Delete(key) => table.delete(key),
            Change::DeleteRange(from, to) => {
                batch.delete_range(table, from..to);
                self.db.write(batch)
            }
        }?;
        Ok(())
    }

    fn delete_and_put(&self, deletion: Deletion, rows: &Rows) -> Result<()> {
        let mut batch = Batch::new();
        match deletion {
            Deletion::Key(key) => batch.delete(&self.table, key),
            Deletion::Prefix(prefix) => batch.delete_prefix(&self.table, prefix),
        }
        rows.iter().for_each(|(key, value)| batch.put(&self.table, key, value));
        if self.defers { self.db.write_deferred(batch) } else { self.db.write(batch) }?;
        Ok(())
    }

    fn compare_and_swap(&self, key: &[u8], expected: Option<&[u8]>, new: &[u8]) -> Result<bool> {
        Ok(self.table.compare_and_swap(key, expected, Some(new))?)
    }

    fn add(&self, key: &[u8], amount: i64) -> Result<i64> {
        Ok(self.table.add(key, amount)?)
    }

    fn lend(&self, key: &[u8], on_value: &mut dyn FnMut(Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.table.get_with(key, |value| on_value(Some(value)))?.unwrap_or_else(|| on_value(None))
    }

    fn get_each(&self, how: Get, keys: &[Key], on_value: OnValue) -> Result<()> {
        let table = &self.table;
        match how {
            Get::Owned => keys.iter().try_for_each(|key| on_value(key, table.get(key)?.as_deref())),
            Get::Async => RUNTIME.block_on(async {
                for key in keys {
                    on_value(key, table.get_async(key).await?.as_deref())?;
                }
                Ok(())
            }),
            Get::Many => self.reader()?.get_many(keys, on_value),
            Get::Snapshot => {
                let snapshot = self.db.snapshot();
                keys.iter().try_for_each(|key| on_value(key, snapshot.get(table, key)?.as_deref()))
            }
        }
    }

    fn walk(&self, how: Walk, limit: usize, on_row: OnRow) -> Result<()> {
        let table = &self.table;
        match how {
            Walk::Iter => visit(table.iter(), limit, on_row),
            Walk::Snapshot => visit(self.db.snapshot().iter(table), limit, on_row),
            Walk::Range(from, to) => visit(table.range(from..to), limit, on_row),
            Walk::Prefix(prefix) => visit(table.prefix(prefix), limit, on_row),
            Walk::Reversed => visit(table.iter().rev(), limit, on_row),
            Walk::Cursor => self.step(limit, on_row, |cursor, _| cursor.next()),
            Walk::CursorBack => self.step(limit, on_row, |cursor, _| cursor.prev()),
            Walk::BackFrom(key) => {
                self.step(
                    limit,
                    on_row,
                    |cursor, is_first| if is_first { cursor.seek(key) } else { cursor.prev() },
                )
            }
            Walk::Stream => RUNTIME.block_on(async {
                let mut rows = table.iter().stream();
                for _ in 0..limit {
                    let Some((key, value)) = rows.next().await.transpose()? else { break };
                    on_row(&key, &value)?;
                }
                Ok(())
            }),
        }
    }

    fn position(&self) -> u64 {
        self.db.snapshot().seq().into()
    }

    fn changes(&self, after: u64, on_row: OnRow) -> Result<()> {
        for batch in self.db.changes(after.into())? {
            for change in batch?.changes {
                if let Operation::Put { key, value, .. } = change.operation {
                    on_row(&key, &value)?;
                }
            }
        }
        Ok(())
    }

    fn file_bytes(&self) -> Result<u64> {
        Ok(self.db.stats().file_bytes)
    }

    fn compact(&self) -> Result<()> {
        Ok(self.db.compact()?)
    }

    fn checkpoint(&self, dir: &Path) -> Result<()> {
        Ok(self.db.checkpoint(dir).map(drop)?)
    }

    fn create_table(&mut self, name: &str) -> Result<()> {
        Ok(self.db.table(name).map(drop)?)
    }

    fn drop_table(&mut self, name: &str) -> Result<()> {
        ensure!(self.db.drop_table(name)?, "there is no table {name}");
        Ok(())
    }

    fn tables(&self, count: usize) -> Result<Box<dyn Tables + '_>> {
        let tables = Layout::Tables(count).table_names().map(|name| self.db.table(&name));
        Ok(Box::new(Spread { db: &self.db, tables: tables.collect::<Result<_, _>>()? }))
    }
}

struct Spread<'a> {
    db: &'a Db,
    tables: Vec<Table>,
}

impl Tables for Spread<'_> {
    fn write(&self, rows: &Rows) -> Result<()> {
        let mut batch = Batch::new();
        rows.iter().for_each(|(key, value)| batch.put(pick(&self.tables, key), key, value));
        Ok(self.db.write(batch).map(drop)?)
    }

    fn get(&self, key: &Key, on_value: OnValue) -> Result<()> {
        on_value(key, pick(&self.tables, key).get(key)?.as_deref())
    }

    fn flush(&self) -> Result<()> {
        Ok(self.db.flush()?)
    }
}
