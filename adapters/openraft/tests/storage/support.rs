//! An application to test with, and a simulated machine that runs Tokio's tasks too.

use futures_util::{StreamExt, io::Cursor, stream};
use openraft::{
    RaftLogReader,
    entry::RaftEntry,
    storage::{IOFlushed, RaftLogStorage, RaftStateMachine},
    type_config::{
        TypeConfigExt,
        alias::{EntryOf, LogIdOf, OneshotReceiverOf},
    },
};
use ringwood::{Db, Options, sim::Simulation};
use ringwood_openraft::{Application, Changes, LogStore, StateMachine, View};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, io, time::Duration};

openraft::declare_raft_types!(pub Types: D = Command, R = usize);

pub type Entry = EntryOf<Types>;
pub type Log = LogStore<Types>;
pub type Machine = StateMachine<Types, Texts>;
pub type Rows = BTreeMap<String, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Answers with the new length. Applying it twice, or not at all, shows in the rows.
    Append { key: String, text: String },
    /// Answers with the number of rows removed.
    Clear { from: String, to: String },
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

pub struct Texts;

impl Application<Types> for Texts {
    async fn apply(&mut self, command: Command, rows: &View, changes: &mut Changes) -> io::Result<usize> {
        match command {
            Command::Append { key, text } => {
                let value = [rows.get(&key).await?.as_deref().unwrap_or_default(), text.as_bytes()].concat();
                changes.put(key, &value);
                Ok(value.len())
            }
            Command::Clear { from, to } => {
                changes.delete_range(&from..&to);
                Ok(rows.range(from..to).count().await)
            }
        }
    }
}

pub fn id(term: u64, index: u64) -> LogIdOf<Types> {
    openraft::testing::log_id::<Types>(term, 0, index)
}

pub fn entry(id: LogIdOf<Types>, key: impl ToString, text: impl ToString) -> Entry {
    Entry::new_normal(id, Command::Append { key: key.to_string(), text: text.to_string() })
}

pub fn group(db: &Db, name: &str) -> (Log, Machine) {
    ringwood_openraft::open(db, name, Texts).unwrap()
}

/// Returns what the callback will be told.
pub async fn append(
    log: &mut Log,
    entries: Vec<Entry>,
) -> io::Result<OneshotReceiverOf<Types, io::Result<()>>> {
    let (sender, receiver) = Types::oneshot();
    log.append(entries, IOFlushed::signal(sender)).await.map(|()| receiver)
}

pub async fn apply(machine: &mut Machine, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
    let entries: Vec<_> = entries.into_iter().map(|entry| Ok((entry, None))).collect();
    machine.apply(stream::iter(entries)).await
}

pub async fn ids(log: &mut Log) -> Vec<LogIdOf<Types>> {
    log.get_log_reader().await.try_get_log_entries(..).await.unwrap().iter().map(Entry::log_id).collect()
}

pub async fn rows(machine: &Machine) -> Rows {
    let text = |bytes: &[u8]| str::from_utf8(bytes).unwrap().to_owned();
    let rows = machine.state().view().await.unwrap().range(..);
    rows.map(Result::unwrap).map(|(key, value)| (text(&key), text(&value))).collect().await
}

/// The rows on disk, live or not.
pub fn stored_rows(db: &Db, group: &str) -> usize {
    db.table(&format!("raft/{group}/rows")).unwrap().iter().map(Result::unwrap).count()
}

pub async fn chunks(machine: &mut Machine) -> Vec<Vec<u8>> {
    machine
        .get_current_snapshot()
        .await
        .unwrap()
        .unwrap()
        .snapshot
        .into_chunks()
        .map(Result::unwrap)
        .collect()
        .await
}

pub async fn install(machine: &mut Machine, bytes: &[u8]) -> io::Result<()> {
    let received = machine.state().receive(Cursor::new(bytes)).await?;
    machine.install_snapshot(&received.meta, received.snapshot).await
}

pub fn database(sim: &Simulation) -> Db {
    sim.open(Options::new().shards(2).memory(64 << 20), "/data").unwrap()
}

/// Runs a test on one thread, where the simulation and the adapter's tasks take turns.
pub fn simulate<T>(sim: Simulation, test: impl AsyncFnOnce(&Simulation) -> T) -> T {
    let pass_time = async {
        loop {
            assert!(sim.elapsed() < Duration::from_secs(60), "the test is stuck");
            sim.block_on(sim.sleep(Duration::from_micros(10)));
            tokio::task::yield_now().await;
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        tokio::select! {
            biased;
            outcome = test(&sim) => outcome,
            never = pass_time => never,
        }
    })
}
