//! Turns samples into medians, judges them against their targets, and prints them.

mod document;
mod latency;
mod metric;
mod printing;
mod sample;
mod summary;
pub mod table;
mod timeline;

use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;

use crate::system::machine::Machine;
use crate::system::messages::say;
pub use document::{Advice, Document};
pub use latency::{Latencies, Percentiles};
pub use metric::{Baseline, Bound, Metric, Point, Statistic, Target, Unit};
pub use sample::{BARE_LOOP, DEVICE, FIO, RINGWOOD, Sample, value_of};
pub use summary::{Median, Summary, median};
pub use timeline::{Progress, Timeline};

/// Collects the samples of one command.
pub struct Report {
    command: &'static str,
    metrics: Vec<Metric>,
    samples: Vec<Sample>,
}

impl Report {
    /// `metrics` lists all that the command can measure, in the order to print them.
    pub fn new(command: &'static str, metrics: Vec<Metric>) -> Self {
        Self { command, metrics, samples: Vec::new() }
    }

    /// Adds a metric after the others, unless it is there already.
    pub fn declare(&mut self, metric: Metric) {
        if self.metrics.iter().all(|known| known.name != metric.name) {
            self.metrics.push(metric);
        }
    }

    /// Keeps the samples, and shows them on standard error as progress.
    pub fn record(&mut self, samples: impl IntoIterator<Item = Sample>) {
        for sample in samples {
            let metric = self.metrics.iter().find(|metric| metric.name == sample.metric);
            let unit = metric.expect("every sample belongs to a declared metric").unit;
            say(&format!("{:<25} {:<12} {}", sample.metric, sample.engine, unit.format(sample.value)));
            self.samples.push(sample);
        }
    }

    pub fn finish(self, parameters: &impl Serialize, machine: Machine) -> Result<Document> {
        Ok(Document {
            command: self.command.to_owned(),
            finished: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            machine,
            parameters: serde_json::to_value(parameters)?,
            metrics: self
                .metrics
                .into_iter()
                .filter_map(|metric| Summary::of(metric, &self.samples))
                .collect(),
            advice: Vec::new(),
            conclusions: serde_json::Map::new(),
        })
    }
}
