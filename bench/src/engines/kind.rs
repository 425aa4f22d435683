//! The engines by name.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Accounts, Engine, Host, Layout, Settings, Store};
use crate::report::RINGWOOD;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    Ringwood,
    Rocksdb,
    Tidesdb,
    Fjall,
    Surrealkv,
    Redb,
    Lmdb,
}

type Opener = fn(&Path, &Settings) -> Result<Box<dyn Engine>>;

impl EngineKind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ringwood => RINGWOOD,
            Self::Rocksdb => "rocksdb",
            Self::Tidesdb => "tidesdb",
            Self::Fjall => "fjall",
            Self::Surrealkv => "surrealkv",
            Self::Redb => "redb",
            Self::Lmdb => "lmdb",
        }
    }

    pub fn is_btree(self) -> bool {
        matches!(self, Self::Redb | Self::Lmdb)
    }

    /// Whether its default write is [`Deferred`](super::Durability::Deferred), or it has a mode as safe.
    /// A kill undoes redb's unsynced commits, and a power cut can corrupt a database that has LMDB's.
    pub fn can_defer(self) -> bool {
        !self.is_btree()
    }

    /// The engines in this build.
    pub fn built() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().filter(|kind| kind.ensure_built().is_ok())
    }

    pub fn ensure_built(self) -> Result<()> {
        self.opener().map(drop)
    }

    /// Opens the database in `dir`, creating it if the folder is empty.
    pub fn open(self, dir: &Path, settings: &Settings) -> Result<Box<dyn Engine>> {
        self.opener()?(dir, settings).with_context(|| format!("cannot open {}", self.name()))
    }

    /// Creates a database in `dir` for serializable transactions, or the nearest that the engine has.
    pub fn open_accounts(self, dir: &Path, settings: &Settings) -> Result<Box<dyn Accounts>> {
        match self {
            Self::Ringwood => super::ringwood::open_accounts(dir, settings),
            #[cfg(feature = "rocksdb")]
            Self::Rocksdb => super::rocksdb::open_accounts(dir, settings),
            #[cfg(feature = "tidesdb")]
            Self::Tidesdb => super::tidesdb::open_accounts(dir, settings),
            #[cfg(feature = "fjall")]
            Self::Fjall => super::fjall::open_accounts(dir, settings),
            #[cfg(feature = "surrealkv")]
            Self::Surrealkv => super::surrealkv::open_accounts(dir, settings),
            _ => bail!("{} has no concurrent transactions", self.name()),
        }
    }

    /// As [`open`](Self::open), for the engines that have the wider interface.
    pub fn open_store(self, dir: &Path, settings: &Settings, layout: Layout) -> Result<Box<dyn Store>> {
        match self {
            Self::Ringwood => super::ringwood::store::open_store(dir, settings, layout),
            #[cfg(feature = "rocksdb")]
            Self::Rocksdb => super::rocksdb::store::open_store(dir, settings, layout),
            _ => bail!("{} lacks the calls for this", self.name()),
        }
    }

    /// Starts what many databases can share. The budget in the `settings` is for all of them together.
    pub fn host(self, settings: Settings) -> Result<Host> {
        match self {
            Self::Ringwood => super::ringwood::host(settings),
            #[cfg(feature = "rocksdb")]
            Self::Rocksdb => super::rocksdb::host::start(settings),
            _ => bail!("{} cannot share a budget between databases", self.name()),
        }
    }

    fn opener(self) -> Result<Opener> {
        let openers: &[(Self, Opener)] = &[
            (Self::Ringwood, super::ringwood::open),
            #[cfg(feature = "rocksdb")]
            (Self::Rocksdb, super::rocksdb::open),
            #[cfg(feature = "tidesdb")]
            (Self::Tidesdb, super::tidesdb::open),
            #[cfg(feature = "fjall")]
            (Self::Fjall, super::fjall::open),
            #[cfg(feature = "surrealkv")]
            (Self::Surrealkv, super::surrealkv::open),
            #[cfg(feature = "redb")]
            (Self::Redb, super::redb::open),
            #[cfg(feature = "lmdb")]
            (Self::Lmdb, super::lmdb::open),
        ];
        let name = self.name();
        openers.iter().find_map(|&(kind, open)| (kind == self).then_some(open)).with_context(|| {
            format!("{name} is not in this build: use bench/compare.sh, or build with `--features {name}`")
        })
    }
}
