//! Latencies and their percentiles.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// How many raw latencies the process has made room for.
static RAW_IN_PROCESS: AtomicUsize = AtomicUsize::new(0);
/// 512 MiB of them, which no run of a few seconds reaches.
const MOST_RAW: usize = 64 << 20;

/// Latencies in nanoseconds. A histogram for each of a thousand writers would cost a cache miss per
/// record, so they are kept raw until a long run has used up the memory for that.
#[derive(Default)]
pub struct Latencies {
    raw: Vec<u64>,
    later: Option<Box<Histogram<u64>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50_us: f64,
    pub p90_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
}

fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits are supported")
}

impl Drop for Latencies {
    fn drop(&mut self) {
        RAW_IN_PROCESS.fetch_sub(self.raw.capacity(), Relaxed);
    }
}

impl Latencies {
    pub fn count(&self) -> u64 {
        self.raw.len() as u64 + self.later.as_ref().map_or(0, |later| later.len())
    }

    pub fn record(&mut self, latency: Duration) {
        let nanos = latency.as_nanos() as u64;
        if self.raw.len() < self.raw.capacity() {
            self.raw.push(nanos);
        } else {
            self.record_when_full(nanos, MOST_RAW);
        }
    }

    fn record_when_full(&mut self, nanos: u64, most_raw: usize) {
        let before = self.raw.capacity();
        if self.later.is_none() && RAW_IN_PROCESS.load(Relaxed) + before < most_raw {
            self.raw.push(nanos);
            RAW_IN_PROCESS.fetch_add(self.raw.capacity() - before, Relaxed);
        } else {
            **self.later.get_or_insert_with(|| Box::new(histogram())) += nanos;
        }
    }

    /// The percentiles of all the `parts` together, or `None` if they are empty.
    pub fn percentiles<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Option<Percentiles> {
        let mut histogram = histogram();
        for part in parts {
            part.raw.iter().for_each(|&nanos| histogram += nanos);
            part.later.iter().for_each(|later| histogram += &**later);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latencies_past_the_allowance_count_but_take_no_more_memory() {
        let [mut raw, mut bounded] = [(); 2].map(|()| Latencies::default());
        for micros in 1..=10_000 {
            raw.record(Duration::from_micros(micros));
            if micros > 64 && bounded.raw.len() == bounded.raw.capacity() && bounded.later.is_none() {
                bounded.record_when_full(micros * 1000, 64);
            } else {
                bounded.record(Duration::from_micros(micros));
            }
        }
        assert!(raw.later.is_none() && bounded.raw.capacity() <= 128);
        assert_eq!(bounded.count(), 10_000);
        assert_eq!(Latencies::percentiles([&bounded]), Latencies::percentiles([&raw]));
    }
}
