//! The core workload of the Yahoo! Cloud Serving Benchmark: a mix of operations from blocking clients.

mod choice;
mod client;
mod records;
mod updates;
mod workload;

use std::time::{Duration, Instant};

use anyhow::Result;

use super::pace::Pace;
use super::{Limit, Throughput, reads};
use crate::dataset;
use crate::engines::Engine;
use crate::report::{Latencies, Percentiles, Progress, Timeline};
use crate::system::threads::race;
pub(super) use choice::ranks;
use client::{Client, Tally};
use records::Records;
pub use workload::{Operation, Popularity, ScanLengths, Workload};

/// A workload and an engine that holds its records. Records inserted by one run are there for the next.
pub struct Session<'a> {
    engine: &'a dyn Engine,
    workload: &'a Workload,
    records: Records,
    runs: u64,
}

pub struct Outcome {
    tallies: Vec<Tally>,
    elapsed: Duration,
}

impl<'a> Session<'a> {
    pub fn new(engine: &'a dyn Engine, workload: &'a Workload) -> Self {
        Self { engine, workload, records: Records::new(workload.records), runs: 0 }
    }

    /// Reads every record, and fails unless they are just those loaded and inserted, each whole.
    pub fn scan_all(&self) -> Result<()> {
        reads::scan_all(self.engine, self.records.readable(), |key, value| {
            dataset::version_of(key, value, self.workload.value_len).map(drop)
        })
    }

    /// Runs until `limit`, which counts operations.
    pub fn run(&mut self, limit: Limit) -> Result<Outcome> {
        let Workload { clients, rate, .. } = *self.workload;
        self.runs += 1;
        let (tallies, elapsed) = race(clients, |index, start| {
            let id = self.runs * clients as u64 + index as u64;
            let mut client =
                Client::new(self.engine, self.workload, &self.records, id, limit.progress(start))?;
            let mut pace = rate.map(|rate| Pace::new(rate as f64, index, clients, start, limit));
            let deadline = limit.time().map(|time| start + time);
            // One clock reading serves as the end of an operation and the start of the next.
            let mut now = Instant::now();
            for _ in (index as u64..limit.count().unwrap_or(u64::MAX)).step_by(clients) {
                let began = match &mut pace {
                    Some(pace) => pace.next_due(),
                    None => deadline.is_none_or(|deadline| now < deadline).then_some(now),
                };
                let Some(began) = began else { break };
                now = client.operate(began)?;
            }
            Ok(client.finish())
        })?;
        tallies.iter().try_for_each(|tally| tally.updates.verify(self.engine, self.workload))?;
        Ok(Outcome { tallies, elapsed })
    }
}

impl Outcome {
    pub fn operations(&self) -> Throughput {
        Throughput { count: self.tallies.iter().map(|tally| tally.done).sum(), elapsed: self.elapsed }
    }

    pub fn latency(&self) -> Option<Percentiles> {
        Latencies::percentiles(self.tallies.iter().flat_map(|tally| &tally.latencies))
    }

    pub fn latency_of(&self, operation: Operation) -> Option<Percentiles> {
        Latencies::percentiles(self.tallies.iter().map(|tally| &tally.latencies[operation as usize]))
    }

    pub fn timeline(&self) -> Option<Timeline> {
        Progress::timeline(self.tallies.iter().map(|tally| &tally.progress))
    }
}
