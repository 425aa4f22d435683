//! One measurement.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Percentiles, Timeline};

/// The engine name that targets usually apply to.
pub const RINGWOOD: &str = "ringwood";
/// The engine name of the bare device, which is not a peer.
pub const DEVICE: &str = "device";
/// Threads that only share syncs, with no database. It is not a peer either.
pub const BARE_LOOP: &str = "bare loop";
/// The same device, as fio measures it.
pub const FIO: &str = "fio";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The name of a [`Metric`](super::Metric).
    pub metric: String,
    /// An engine's name, or that of a way to use Ringwood.
    pub engine: String,
    pub value: f64,
    pub latency: Option<Percentiles>,
    pub timeline: Option<Timeline>,
    /// What a reader must know to interpret the value.
    pub note: Option<String>,
}

impl Sample {
    pub fn new(metric: &str, engine: &str, value: f64) -> Self {
        Self {
            metric: metric.to_owned(),
            engine: engine.to_owned(),
            value,
            latency: None,
            timeline: None,
            note: None,
        }
    }

    pub fn latency(self, latency: Option<Percentiles>) -> Self {
        Self { latency, ..self }
    }

    pub fn timeline(self, timeline: Option<Timeline>) -> Self {
        Self { timeline, ..self }
    }

    pub fn note(self, note: impl Into<Option<String>>) -> Self {
        Self { note: note.into(), ..self }
    }
}

/// The value of the first such sample.
pub fn value_of(metric: &str, engine: &str, samples: &[Sample]) -> Result<f64> {
    let sample = samples.iter().find(|sample| sample.metric == metric && sample.engine == engine);
    Ok(sample.with_context(|| format!("no worker reported {metric} for {engine}"))?.value)
}
