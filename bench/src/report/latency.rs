//! Latencies and their percentiles.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// Raw latencies, in nanoseconds. A histogram for each of a thousand writers would cost a cache miss
/// per record, so one is built only at the end.
#[derive(Default)]
pub struct Latencies(Vec<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50_us: f64,
    pub p90_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
}

impl Latencies {
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn record(&mut self, latency: Duration) {
        self.0.push(latency.as_nanos() as u64);
    }

    /// The percentiles of all the `parts` together, or `None` if they are empty.
    pub fn percentiles<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Option<Percentiles> {
        let mut histogram: Histogram<u64> = Histogram::new(3).expect("three digits are supported");
        parts.into_iter().flat_map(|part| &part.0).for_each(|&nanos| histogram += nanos);
        let micros = |quantile: f64| histogram.value_at_quantile(quantile) as f64 / 1e3;
        (!histogram.is_empty()).then(|| Percentiles {
            p50_us: micros(0.5),
            p90_us: micros(0.9),
            p99_us: micros(0.99),
            p999_us: micros(0.999),
            max_us: micros(1.0),
        })
    }
}
