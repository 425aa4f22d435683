//! TidesDB.

use std::path::Path;
use std::thread;

use anyhow::Result;
use self_cell::self_cell;
use tidesdb::{
    ColumnFamily, ColumnFamilyConfig, Config, IsolationLevel, LogLevel, SyncMode, TidesDB, Transaction,
};

use super::accounts::{self, Accounts};
use super::{Durability, Engine, OnRow, OnValue, Reader, Settings, Tuning};
use crate::dataset::{Key, Rows};

const FAMILY: &str = "rows";
/// In every mode but `None`, each value in the value log costs a sync of its own. Below this size, that is
/// slower than writing the value twice. The default is 1 KiB.
const SYNCED_VALUE_LOG_THRESHOLD: usize = 128 << 10;

self_cell!(
    /// Keeps the column family, which borrows the database, so that no write has to look it up.
    struct Tidesdb {
        owner: TidesDB,
        #[covariant]
        dependent: ColumnFamily,
    }
);

pub fn open(dir: &Path, settings: &Settings) -> Result<Box<dyn Engine>> {
    Ok(Box::new(open_family(dir, settings)?))
}

pub fn open_accounts(dir: &Path, settings: &Settings) -> Result<Box<dyn Accounts>> {
    Ok(Box::new(open_family(dir, settings)?))
}

/// The defaults have Bloom filters and no compression.
fn open_family(dir: &Path, settings: &Settings) -> Result<Tidesdb> {
    let mut config =
        Config::new(dir).log_level(LogLevel::Error).memtable_sync_mode(match settings.durability {
            Durability::Synced => SyncMode::Full,
            // `None` acknowledges a commit that is still in the process's memory. `Interval` waits for the write.
            Durability::Deferred => SyncMode::Interval,
            Durability::Unsynced => SyncMode::None,
        });
    if settings.tuning != Tuning::Stock && settings.durability != Durability::Unsynced {
        config = config.value_separation_threshold(SYNCED_VALUE_LOG_THRESHOLD);
    }
    if let Some(bytes) = settings.budget() {
        config = config.block_cache_size(bytes);
    }
    let db = TidesDB::open(config)?;
    if db.get_column_family(FAMILY).is_err() {
        db.create_column_family(FAMILY, ColumnFamilyConfig::new())?;
    }
    Ok(Tidesdb::try_new(db, |db| db.get_column_family(FAMILY))?)
}

/// Any call may report passing contention, in which case it has done nothing.
fn retrying<T>(mut call: impl FnMut() -> tidesdb::Result<T>) -> tidesdb::Result<T> {
    loop {
        match call() {
            Err(error) if error.is_locked() => thread::yield_now(),
            outcome => return outcome,
        }
    }
}

impl Tidesdb {
    fn commit<'a, I: Iterator<Item = (&'a [u8], &'a [u8])>>(&self, rows: impl Fn() -> I) -> Result<()> {
        Ok(retrying(|| {
            let mut tx = self.borrow_owner().begin_transaction()?;
            rows().try_for_each(|(key, value)| tx.put(self.borrow_dependent(), key, value))?;
            tx.commit()
        })?)
    }

    fn get(&self, tx: &Transaction, key: &Key) -> Result<Option<Vec<u8>>> {
        match retrying(|| tx.get_notrack(self.borrow_dependent(), key)) {
            Err(error) if error.is_not_found() => Ok(None),
            value => Ok(Some(value?)),
        }
    }
}

impl Engine for Tidesdb {
    fn write(&self, rows: &Rows) -> Result<()> {
        self.commit(|| rows.iter())
    }

    fn flush(&self) -> Result<()> {
        Ok(retrying(|| self.borrow_owner().checkpoint())?)
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        let view = View::new(self.borrow_owner().begin_transaction()?, |_| None);
        Ok(Box::new(FamilyReader { engine: self, view }))
    }
}

impl Accounts for Tidesdb {
    fn create(&self, accounts: &[Key]) -> Result<()> {
        self.commit(|| accounts.iter().map(|account| (&account[..], &[0; 8][..])))
    }

    fn transfer(&self, legs: [(Key, i64); 2]) -> Result<bool> {
        // A transfer writes all that it reads, so checking the writes alone makes it serializable.
        let mut tx = self.borrow_owner().begin_transaction_with_isolation(IsolationLevel::Snapshot)?;
        for (account, amount) in legs {
            tx.put(self.borrow_dependent(), &account, &accounts::plus(self.get(&tx, &account)?, amount)?)?;
        }
        match tx.commit() {
            Err(error) if error.is_conflict() || error.is_locked() => Ok(false),
            committed => Ok(committed.map(|()| true)?),
        }
    }

    fn balance(&self, account: &Key) -> Result<i64> {
        accounts::balance(self.get(&self.borrow_owner().begin_transaction()?, account)?)
    }
}

type LazyIterator<'a> = Option<tidesdb::Iterator<'a>>;

self_cell!(
    /// A transaction and, from its first scan, its iterator.
    struct View<'a> {
        owner: Transaction<'a>,
        #[covariant]
        dependent: LazyIterator,
    }
);

struct FamilyReader<'a> {
    engine: &'a Tidesdb,
    view: View<'a>,
}

impl Reader for FamilyReader<'_> {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()> {
        on_value(key, self.engine.get(self.view.borrow_owner(), key)?.as_deref())
    }

    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()> {
        let family = self.engine.borrow_dependent();
        self.view.with_dependent_mut(|tx, iterator| {
            let iterator = match iterator {
                Some(iterator) => iterator,
                None => iterator.insert(retrying(|| tx.new_iterator(family))?),
            };
            for position in 0..limit {
                retrying(|| if position == 0 { iterator.seek(from) } else { iterator.next() })?;
                if !iterator.is_valid() {
                    break;
                }
                let (key, value) = retrying(|| iterator.key_value())?;
                on_row(&key, &value)?;
            }
            Ok(())
        })
    }
}
