//! The stores that are compared.

use crate::load::{Command, Entry, Load, Log, Types};
use anyhow::Result;
use openraft::{
    storage::{IOFlushed, RaftLogStorage},
    type_config::alias::LogIdOf,
};
use ringwood_openraft::{Application, Changes, LogStore, View};
use std::{io, path::Path};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Store {
    /// The adapter, on a database with default options
    Ringwood,
    /// Each append is a synced write, from the group's own thread
    #[cfg(feature = "rocksdb")]
    RocksdbSynced,
    /// One thread gathers the groups' appends into synced writes
    #[cfg(feature = "rocksdb")]
    RocksdbBatched,
    /// Each append is an unsynced write, and one thread syncs the log for all
    #[cfg(feature = "rocksdb")]
    RocksdbShared,
}

impl Store {
    pub fn measure(self, dir: &Path, load: Load) -> Result<f64> {
        match self {
            Self::Ringwood => {
                let db = ringwood::Db::open(dir)?;
                let open = |group: usize| Ok(ringwood_openraft::open(&db, &group.to_string(), Discard)?.0);
                let rate = load.on_tasks((0..load.groups).map(open).collect::<Result<_>>()?)?;
                db.close()?;
                Ok(rate)
            }
            #[cfg(feature = "rocksdb")]
            Self::RocksdbSynced => crate::rocks::synced(dir, load),
            #[cfg(feature = "rocksdb")]
            Self::RocksdbBatched => crate::rocks::batched(dir, load),
            #[cfg(feature = "rocksdb")]
            Self::RocksdbShared => crate::rocks::shared(dir, load),
        }
    }
}

/// Only the log is measured, so nothing is ever applied.
struct Discard;

impl Application<Types> for Discard {
    async fn apply(&mut self, _: Command, _: &View, _: &mut Changes) -> io::Result<()> {
        Ok(())
    }
}

impl Log for LogStore<Types> {
    async fn append(&mut self, entry: Entry, callback: IOFlushed<Types>) -> Result<()> {
        Ok(RaftLogStorage::append(self, [entry], callback).await?)
    }

    async fn purge(&mut self, id: LogIdOf<Types>) -> Result<()> {
        Ok(RaftLogStorage::purge(self, id).await?)
    }

    async fn last(&mut self) -> Result<Option<LogIdOf<Types>>> {
        Ok(self.get_log_state().await?.last_log_id)
    }
}
