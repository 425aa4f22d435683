//! One interface over Ringwood and its peers. Each adapter uses its engine's cheapest calls.

mod accounts;
mod engine;
#[cfg(feature = "fjall")]
mod fjall;
mod kind;
#[cfg(feature = "lmdb")]
mod lmdb;
#[cfg(feature = "redb")]
mod redb;
mod rekeyed;
mod ringwood;
#[cfg(feature = "rocksdb")]
mod rocksdb;
mod settings;
mod store;
#[cfg(feature = "surrealkv")]
mod surrealkv;
#[cfg(feature = "tidesdb")]
mod tidesdb;

pub use self::ringwood::{create_with_log, open_db, open_partitioned};
pub use accounts::Accounts;
pub use engine::{AsyncWriter, Engine, Host, OnRow, OnValue, Pipeline, Reader};
pub use kind::EngineKind;
pub use rekeyed::Rekeyed;
pub use settings::{Durability, RingwoodFlags, Settings, Tuning};
pub use store::{Change, Deletion, Get, Layout, Store, Tables, Walk};
