//! What each group does, whatever the store.

use anyhow::{Result, ensure};
use openraft::{
    entry::RaftEntry,
    storage::IOFlushed,
    type_config::{
        TypeConfigExt,
        alias::{EntryOf, LogIdOf},
    },
};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    fmt,
    time::{Duration, Instant},
};

/// openraft's defaults: a snapshot after this many entries, and then a purge of all but the last `KEPT`.
const PURGE_EVERY: u64 = 5000;
const KEPT: u64 = 1000;

openraft::declare_raft_types!(pub Types: D = Command, R = ());

pub type Entry = EntryOf<Types>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Command(#[serde(with = "serde_bytes")] Vec<u8>);

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

/// The part of openraft's log storage that is measured.
pub trait Log: Send + 'static {
    fn append(&mut self, entry: Entry, callback: IOFlushed<Types>)
    -> impl Future<Output = Result<()>> + Send;
    fn purge(&mut self, id: LogIdOf<Types>) -> impl Future<Output = Result<()>> + Send;
    fn last(&mut self) -> impl Future<Output = Result<Option<LogIdOf<Types>>>> + Send;
}

#[derive(Clone, Copy)]
pub struct Load {
    pub groups: usize,
    pub in_flight: usize,
    pub time: Duration,
}

impl Load {
    /// Runs one group from `start`, and returns its durable appends per second after the warm-up.
    pub async fn drive(self, mut log: impl Log, group: usize, start: Instant) -> Result<f64> {
        let id = |index| openraft::testing::log_id::<Types>(1, 1, index);
        let measured = start + self.time / 3..start + self.time / 3 + self.time;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(group as u64);
        let (mut callbacks, mut index, mut durable) = (VecDeque::new(), 0, 0_u64);
        loop {
            let mut command = vec![0; 100];
            rng.fill_bytes(&mut command[..50]);
            let (sender, receiver) = Types::oneshot();
            log.append(Entry::new_normal(id(index), Command(command)), IOFlushed::signal(sender)).await?;
            callbacks.push_back(receiver);
            if index > 0 && index % PURGE_EVERY == 0 {
                log.purge(id(index - KEPT)).await?;
            }
            if callbacks.len() == self.in_flight
                && let Some(oldest) = callbacks.pop_front()
            {
                oldest.await??;
                let now = Instant::now();
                if now >= measured.end {
                    break;
                }
                durable += u64::from(measured.contains(&now));
            }
            index += 1;
        }
        for callback in callbacks {
            callback.await??;
        }
        ensure!(log.last().await? == Some(id(index)), "group {group} does not end with its last append");
        Ok(durable as f64 / self.time.as_secs_f64())
    }

    /// Runs each group as a Tokio task, as openraft does, and returns the rate of all together.
    pub fn on_tasks(self, logs: Vec<impl Log>) -> Result<f64> {
        let (runtime, start) = (tokio::runtime::Builder::new_multi_thread().build()?, Instant::now());
        let tasks: Vec<_> =
            (0..).zip(logs).map(|(at, log)| runtime.spawn(self.drive(log, at, start))).collect();
        tasks.into_iter().map(|task| runtime.block_on(task)?).sum()
    }

    /// The same with a thread for each group, for a store whose appends block.
    #[cfg(feature = "rocksdb")]
    pub fn on_threads(self, logs: Vec<impl Log>) -> Result<f64> {
        let start = Instant::now();
        let run = move |at, log| {
            tokio::runtime::Builder::new_current_thread().build()?.block_on(self.drive(log, at, start))
        };
        let threads: Vec<_> =
            (0..).zip(logs).map(|(at, log)| std::thread::spawn(move || run(at, log))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow::anyhow!("a group panicked"))?)
            .sum()
    }
}
