//! The application: its commands, and what they do to a group's rows.

use ringwood_openraft::{Application, Changes, StateMachine, View};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{fmt, io};

openraft::declare_raft_types!(pub Types: D = Command, R = ());

pub type Raft = openraft::Raft<Types, StateMachine<Types, Store>>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Put { key: String, value: ByteBuf },
    Delete { key: String },
}

impl Command {
    pub fn key(&self) -> &str {
        let (Self::Put { key, .. } | Self::Delete { key }) = self;
        key
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Put { key, .. } => write!(f, "put {key:?}"),
            Self::Delete { key } => write!(f, "delete {key:?}"),
        }
    }
}

pub struct Store;

impl Application<Types> for Store {
    async fn apply(&mut self, command: Command, _: &View, changes: &mut Changes) -> io::Result<()> {
        match command {
            Command::Put { key, value } => changes.put(key, value),
            Command::Delete { key } => changes.delete(key),
        }
        Ok(())
    }
}
