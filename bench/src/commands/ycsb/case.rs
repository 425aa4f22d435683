//! One engine under one workload.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::drivers::ycsb::{Operation, Outcome, Session, Workload};
use crate::drivers::{Limit, Plan, writes};
use crate::engines::{Durability, Engine, EngineKind, Settings};
use crate::report::{Sample, Unit};
use crate::system::counters;
use crate::system::worker::Job;

/// The bytes in each commit of the load. A B-tree copies each page that a commit touches, so it needs more.
const LOAD_BATCH_BYTES: usize = 1 << 20;
const BTREE_BATCH_BYTES: usize = 100 << 20;

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub(super) dir: PathBuf,
    pub(super) metric: String,
    pub(super) engine: EngineKind,
    pub(super) settings: Settings,
    pub(super) workload: Workload,
    /// Where the run ends early, so as not to fill the disk.
    pub(super) most_operations: Option<u64>,
}

impl Job for Case {
    const WORKER: &'static str = "ycsb";
    type Output = Sample;

    fn perform(self) -> Result<Sample> {
        let unsynced = Settings { durability: Durability::Unsynced, ..self.settings };
        self.engine.open(&self.dir, &unsynced)?.close_after(|engine| self.load(engine))?;
        self.engine.open(&self.dir, &self.settings)?.close_after(|engine| self.measure(engine))
    }
}

impl Case {
    fn load(&self, engine: &dyn Engine) -> Result<()> {
        let Workload { records, value_len, .. } = self.workload;
        let batch_bytes = if self.engine.is_btree() { BTREE_BATCH_BYTES } else { LOAD_BATCH_BYTES };
        let plan = Plan { first_row: self.workload.first_row(), limit: Limit::Rows(records), value_len };
        writes::load(engine, plan, 2, batch_bytes.div_ceil(value_len) as u64)?;
        engine.flush()
    }

    fn measure(&self, engine: &dyn Engine) -> Result<Sample> {
        if self.workload.writes() {
            engine.age_log()?;
        }
        counters::wait_for_quiet()?;
        let mut session = Session::new(engine, &self.workload);
        // The first scan fills the cache, and the last finds any insert that was lost.
        session.scan_all()?;
        let limit =
            self.most_operations.map_or(self.workload.limit, |most| self.workload.limit.at_most(most));
        session.run(limit.shrunk(2))?;
        let outcome = session.run(limit)?;
        session.scan_all()?;
        let sample = Sample::new(&self.metric, self.engine.name(), outcome.operations().per_second());
        Ok(sample.latency(outcome.latency()).timeline(outcome.timeline()).note(self.note(&outcome)))
    }

    fn note(&self, outcome: &Outcome) -> String {
        let latencies = Operation::ALL.into_iter().filter_map(|operation| {
            let latency = outcome.latency_of(operation)?;
            let [p50, p99] = [latency.p50_us, latency.p99_us].map(|us| Unit::Microseconds.format(us));
            Some(format!("{} p50 {p50}, p99 {p99}", operation.name()))
        });
        let held = self.workload.rate.map(|rate| outcome.operations().held_of(rate as f64));
        let is_cut = self.most_operations == Some(outcome.operations().count);
        let cut = is_cut.then(|| "ended early, for lack of disk space".to_owned());
        cut.into_iter().chain(held).chain(latencies).collect::<Vec<String>>().join("; ")
    }
}
