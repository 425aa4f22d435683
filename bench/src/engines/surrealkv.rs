//! SurrealKV.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::Result;
use futures_util::future::BoxFuture;
use surrealkv::{Durability, Error, LSMIterator, Mode, Options, Transaction, Tree, TreeBuilder};

use super::accounts::{self, Accounts};
use super::{AsyncWriter, Engine, OnRow, OnValue, Reader, Settings, Tuning};
use crate::dataset::{Key, Rows};
use crate::system::threads::RUNTIME;

#[derive(Clone)]
struct Surrealkv {
    tree: Arc<Tree>,
    durability: Durability,
}

pub fn open(dir: &Path, settings: &Settings) -> Result<Box<dyn Engine>> {
    Ok(Box::new(open_tree(dir, settings)?))
}

pub fn open_accounts(dir: &Path, settings: &Settings) -> Result<Box<dyn Accounts>> {
    Ok(Box::new(open_tree(dir, settings)?))
}

fn open_tree(dir: &Path, settings: &Settings) -> Result<Surrealkv> {
    let mut options = Options::new().with_path(dir.to_owned());
    if settings.tuning != Tuning::Stock {
        // Writing into zeroed blocks spares each sync the filesystem's journal.
        options =
            options.with_wal_preallocation(settings.synced()).with_enable_vlog(settings.has_large_values());
    }
    if let Some(bytes) = settings.budget() {
        options = options.with_block_cache_capacity(bytes as u64);
    }
    // The tree spawns its background work on the current runtime.
    let _runtime = RUNTIME.enter();
    let tree = Arc::new(TreeBuilder::with_options(options).build()?);
    let durability = if settings.synced() { Durability::Immediate } else { Durability::Eventual };
    Ok(Surrealkv { tree, durability })
}

impl Surrealkv {
    async fn commit(&self, rows: &Rows) -> Result<(), Error> {
        let mut transaction = self.tree.begin_with_mode(Mode::WriteOnly)?;
        transaction.set_durability(self.durability);
        rows.iter().try_for_each(|(key, value)| transaction.set(key, value))?;
        transaction.commit().await
    }
}

impl Engine for Surrealkv {
    fn write(&self, rows: &Rows) -> Result<()> {
        // Two writes to one key conflict, even if neither reads. Losers queue here, lest they keep
        // defeating each other.
        static LOSERS: [Mutex<()>; 256] = [const { Mutex::new(()) }; 256];
        let mut turn = None;
        loop {
            match RUNTIME.block_on(self.commit(rows)) {
                Err(Error::TransactionWriteConflict | Error::TransactionRetry) => {}
                outcome => return Ok(outcome?),
            }
            let first_byte: u8 = rows.iter().next().map_or(0, |(key, _)| key[0]);
            turn.get_or_insert_with(|| LOSERS[usize::from(first_byte)].lock());
            thread::yield_now();
        }
    }

    fn async_writer(&self) -> Option<Box<dyn AsyncWriter>> {
        Some(Box::new(self.clone()))
    }

    /// Only syncs the log: there is no public call that just flushes the memtables.
    fn flush(&self) -> Result<()> {
        Ok(self.tree.flush_wal(true)?)
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(self.tree.begin_with_mode(Mode::ReadOnly)?))
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(RUNTIME.block_on(self.tree.close())?)
    }
}

impl Accounts for Surrealkv {
    fn create(&self, accounts: &[Key]) -> Result<()> {
        let mut tx = self.tree.begin()?;
        tx.set_durability(self.durability);
        accounts.iter().try_for_each(|account| tx.set(&account[..], &[0; 8][..]))?;
        Ok(RUNTIME.block_on(tx.commit())?)
    }

    fn transfer(&self, legs: [(Key, i64); 2]) -> Result<bool> {
        let mut tx = self.tree.begin()?;
        tx.set_durability(self.durability);
        for (account, amount) in legs {
            tx.set(&account[..], &accounts::plus(Transaction::get(&tx, &account[..])?, amount)?[..])?;
        }
        match RUNTIME.block_on(tx.commit()) {
            Err(Error::TransactionWriteConflict | Error::TransactionRetry) => Ok(false),
            committed => Ok(committed.map(|()| true)?),
        }
    }

    fn balance(&self, account: &Key) -> Result<i64> {
        accounts::balance(self.tree.begin_with_mode(Mode::ReadOnly)?.get(&account[..])?)
    }
}

impl AsyncWriter for Surrealkv {
    fn put<'a>(&'a self, number: u64, buffer: &'a mut Rows) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { Ok(self.commit(buffer.fill([number])).await?) })
    }
}

impl Reader for Transaction {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()> {
        on_value(key, Transaction::get(self, key)?.as_deref())
    }

    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()> {
        let mut rows = Transaction::scan(self, from..)?;
        for position in 0..limit {
            let found = if position == 0 { rows.seek_first()? } else { rows.next()? };
            if !found {
                break;
            }
            on_row(rows.key().user_key(), &rows.value()?)?;
        }
        Ok(())
    }
}
