//! fjall.

use std::path::Path;

use anyhow::Result;
use fjall::config::{HashRatioPolicy, PinningPolicy};
use fjall::{
    CompressionType, Database, Keyspace, KeyspaceCreateOptions, KvSeparationOptions, OptimisticTxDatabase,
    OptimisticTxKeyspace, PersistMode, Readable,
};

use super::accounts::{self, Accounts};
use super::{Engine, OnRow, OnValue, Reader, Settings, Tuning};
use crate::dataset::{Key, Rows};

struct Fjall {
    keyspace: Keyspace,
    db: Database,
    persist: PersistMode,
}

pub fn open(dir: &Path, settings: &Settings) -> Result<Box<dyn Engine>> {
    let mut builder = Database::builder(dir);
    if let Some(bytes) = settings.budget() {
        builder = builder.cache_size(bytes as u64);
    }
    if settings.tuning == Tuning::Incompressible {
        builder = builder.journal_compression(CompressionType::None);
    }
    let db = builder.open()?;
    let keyspace = db.keyspace("rows", || keyspace_options(settings))?;
    let persist = if settings.synced() { PersistMode::SyncData } else { PersistMode::Buffer };
    Ok(Box::new(Fjall { keyspace, db, persist }))
}

/// fjall stores these with the keyspace, so they outlast a reopening with other settings.
fn keyspace_options(settings: &Settings) -> KeyspaceCreateOptions {
    let options = KeyspaceCreateOptions::default();
    if settings.tuning == Tuning::Stock {
        return options;
    }
    let mut separation = KvSeparationOptions::default();
    if settings.tuning == Tuning::Incompressible {
        separation = separation.compression(CompressionType::None);
    }
    options
        .filter_block_pinning_policy(PinningPolicy::all(true))
        .index_block_pinning_policy(PinningPolicy::all(true))
        .data_block_hash_ratio_policy(HashRatioPolicy::all(1.33))
        .with_kv_separation(settings.has_large_values().then_some(separation))
}

impl Engine for Fjall {
    fn write(&self, rows: &Rows) -> Result<()> {
        let mut batch = self.db.batch().durability(Some(self.persist));
        rows.iter().for_each(|(key, value)| batch.insert(&self.keyspace, key, value));
        Ok(batch.commit()?)
    }

    fn flush(&self) -> Result<()> {
        Ok(self.keyspace.rotate_memtable_and_wait()?)
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(&self.keyspace))
    }
}

impl Reader for &Keyspace {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()> {
        on_value(key, Keyspace::get(self, key)?.as_deref())
    }

    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()> {
        self.range(from.as_slice()..).take(limit).try_for_each(|row| {
            let (key, value) = row.into_inner()?;
            on_row(&key, &value)
        })
    }
}

struct Transactional {
    keyspace: OptimisticTxKeyspace,
    db: OptimisticTxDatabase,
}

pub fn open_accounts(dir: &Path, settings: &Settings) -> Result<Box<dyn Accounts>> {
    let db = OptimisticTxDatabase::builder(dir).open()?;
    Ok(Box::new(Transactional { keyspace: db.keyspace("accounts", || keyspace_options(settings))?, db }))
}

impl Accounts for Transactional {
    fn create(&self, accounts: &[Key]) -> Result<()> {
        let mut tx = self.db.write_tx()?.durability(Some(PersistMode::SyncData));
        accounts.iter().for_each(|account| tx.insert(&self.keyspace, account, [0; 8]));
        Ok(tx.commit()??)
    }

    fn transfer(&self, legs: [(Key, i64); 2]) -> Result<bool> {
        let mut tx = self.db.write_tx()?.durability(Some(PersistMode::SyncData));
        for (account, amount) in legs {
            tx.insert(&self.keyspace, account, accounts::plus(tx.get(&self.keyspace, account)?, amount)?);
        }
        Ok(tx.commit()?.is_ok())
    }

    fn balance(&self, account: &Key) -> Result<i64> {
        accounts::balance(self.keyspace.get(account)?)
    }
}
