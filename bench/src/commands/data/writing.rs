//! The steps that write a table.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::args::Measure;
use super::{Case, metrics};
use crate::drivers::{Limit, Plan, Throughput, Written, writes};
use crate::engines::Engine;
use crate::report::{Sample, Unit};
use crate::system::{counters, files};

/// The shape of the paced load: enough commits in a minute to give the 99.9th percentile a meaning.
const PACED_THREADS: usize = 8;
const PACED_BATCH: u64 = 100;

impl Case {
    fn plan(&self, first_row: u64, limit: Limit) -> Plan {
        Plan { first_row, limit, value_len: self.settings.value_len }
    }

    pub(super) fn write(&self, engine: &dyn Engine, rows: Range<u64>) -> Result<Written> {
        let plan = self.plan(rows.start, Limit::Rows(rows.end - rows.start));
        writes::load(engine, plan, self.effort.threads.get(), self.batch)
    }

    /// Loads and flushes the table, then lets compactions finish. Returns the rate and the bytes written per
    /// byte, both up to the end of the flush; the latter counts from the start of the process.
    pub(super) fn load(&self, engine: &dyn Engine, written_metric: &str) -> Result<(Sample, Sample)> {
        let amplification = || anyhow::Ok(counters::bytes_written()? as f64 / self.user_bytes() as f64);
        let start = Instant::now();
        let written = self.write(engine, 0..self.rows)?;
        engine.flush()?;
        let rate = Throughput { count: self.rows, elapsed: start.elapsed() }.per_second();
        let at_flush = amplification()?;
        counters::wait_for_quiet()?;
        let at_rest = amplification()?;
        written.verify(engine)?;
        Ok((
            self.sample(metrics::LOAD, rate)
                .latency(written.latency())
                .timeline(written.timeline())
                .note(format!("batches of {}", self.batch)),
            self.sample(written_metric, at_flush).note(format!("{at_rest:.2} once compactions end")),
        ))
    }

    pub(super) fn load_and_read(&self, engine: &dyn Engine, reads: &[Measure]) -> Result<Vec<Sample>> {
        let (rate, written) = self.load(engine, metrics::WRITTEN)?;
        let mut samples =
            vec![rate, written, self.sample(metrics::SPACE, files::allocated_bytes(&self.dir) as f64)];
        samples.extend(self.read(engine, reads)?);
        Ok(samples)
    }

    pub(super) fn budget(&self, engine: &dyn Engine, size: usize) -> Result<Vec<Sample>> {
        let (rate, written) = self.load(engine, metrics::BUDGET_WRITTEN[size])?;
        // Reads fill the cache, which is part of the budget.
        let gets = self.read(engine, &[Measure::Get])?;
        let [load, get] = [&rate, &gets[0]].map(|sample| Unit::PerSecond.format(sample.value));
        let resident = self.sample(metrics::BUDGET_RESIDENT[size], counters::peak_resident()? as f64);
        Ok(vec![written, resident.note(format!("load {load}, get {get}"))])
    }

    pub(super) fn top_rate(&self, engine: &dyn Engine, duration: Duration) -> Result<Vec<Sample>> {
        engine.age_log()?;
        let written =
            writes::blocking(engine, self.plan(0, Limit::Time(duration)), PACED_THREADS, PACED_BATCH)?;
        written.verify(engine)?;
        let sample = self.sample(metrics::TOP_RATE, written.rows().per_second()).latency(written.latency());
        Ok(vec![sample.note(format!("{PACED_THREADS} threads, batches of {PACED_BATCH}"))])
    }

    pub(super) fn paced(
        &self,
        engine: &dyn Engine,
        duration: Duration,
        rows_per_second: f64,
    ) -> Result<Vec<Sample>> {
        engine.age_log()?;
        let plan = self.plan(0, Limit::Time(duration));
        let written = writes::paced(engine, plan, PACED_THREADS, PACED_BATCH, rows_per_second)?;
        written.verify(engine)?;
        let latency = written.latency().context("no commit fell due")?;
        let sample = self.sample(metrics::PACED, latency.p999_us).latency(Some(latency));
        Ok(vec![sample.timeline(written.timeline()).note(written.rows().held_of(rows_per_second))])
    }
}
