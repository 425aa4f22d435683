//! openraft's log storage and state-machine storage on Ringwood.
//!
//! Any number of Raft groups share one database, and so one sync. Implement [`Application`] to say what
//! a command does, and give the two halves that [`open`] returns to [`openraft::Raft::new`].
//! `docs/replication.md` has an example.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

// Each module uses only those before it.
mod encoding;

mod frames;
mod tables;

mod log;
mod rows;

mod staging;

mod snapshot;
mod state;

mod application;
mod machine;

/// Keeps the manual's example compiling.
#[cfg(doctest)]
#[doc = include_str!("../docs/replication.md")]
struct Manual;

pub use application::{Application, IntoCommand};
pub use encoding::{check_command, decode, encode};
pub use log::{LogReader, LogStore};
pub use machine::{SnapshotBuilder, StateMachine};
pub use rows::{Changes, MAX_KEY, View};
pub use snapshot::SnapshotData;
pub use state::State;

use openraft::RaftTypeConfig;
use std::io;

/// Opens a Raft group's storage, creating it if need be. It blocks, like [`ringwood::Db::open`].
///
/// The group has the tables `raft/GROUP/log`, `raft/GROUP/meta` and `raft/GROUP/rows`. Nothing else may
/// write to them, so shut a group's `Raft` down before opening the group again.
pub fn open<C: RaftTypeConfig, A: Application<C>>(
    db: &ringwood::Db,
    group: &str,
    application: A,
) -> io::Result<(LogStore<C>, StateMachine<C, A>)> {
    let tables = tables::Tables::open(db, group)?;
    Ok((LogStore::new(tables.clone()), StateMachine::new(State::recover(tables)?, application)))
}
