//! What is measured, and what Ringwood aims for.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::RINGWOOD;

#[derive(Debug, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    pub title: String,
    pub unit: Unit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
    /// Whether a page should show its latency and its course over time unasked.
    pub is_featured: bool,
    #[serde(skip)]
    pub targets: Vec<Target>,
    /// Whether to meet one of the targets for the value itself is enough.
    #[serde(skip)]
    pub needs_one_target: bool,
    /// The results that the targets apply to.
    #[serde(skip)]
    pub subjects: &'static [&'static str],
}

/// A metric's place in a plot. The points of one plot come in the order of their metrics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    pub plot: String,
    /// What varies from point to point.
    pub axis: String,
    /// Its value here.
    pub at: String,
    /// The line that it is on, if the engine's name does not say.
    pub line: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    BytesPerSecond,
    CommitsPerSync,
    BytesPerByte,
    Bytes,
    Microseconds,
    Nanoseconds,
    TimesMean,
    Count,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Target {
    pub statistic: Statistic,
    /// Limits the statistic itself, or its ratio to the baseline's if there is one.
    pub bound: Bound,
    #[serde(skip)]
    pub baseline: Option<Baseline>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    Value,
    /// The worst of the repeats. A baseline is still taken at its median.
    Worst,
    P50,
    P99,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
    Between(f64, f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Baseline {
    /// The peer with the best value.
    BestPeer,
    /// The best of these engines.
    BestOf(&'static [&'static str]),
}

impl Metric {
    pub fn new(name: impl Into<String>, title: impl Into<String>, unit: Unit) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            unit,
            point: None,
            is_featured: false,
            targets: Vec::new(),
            needs_one_target: false,
            subjects: &[RINGWOOD],
        }
    }

    /// Makes it the point `at` on a plot's `axis`.
    pub fn plotted(self, plot: &str, axis: &str, at: impl ToString) -> Self {
        let point = Point { plot: plot.to_owned(), axis: axis.to_owned(), at: at.to_string(), line: None };
        Self { point: Some(point), ..self }
    }

    /// Names the line that its point is on.
    pub fn on_line(self, line: &str) -> Self {
        Self { point: self.point.map(|point| Point { line: Some(line.to_owned()), ..point }), ..self }
    }

    pub fn featured(self, is_featured: bool) -> Self {
        Self { is_featured, ..self }
    }

    /// Applies the targets to each of these results instead of to Ringwood's.
    pub fn judging(self, subjects: &'static [&'static str]) -> Self {
        Self { subjects, ..self }
    }

    /// Adds a target for the value itself.
    pub fn aim(self, bound: Bound) -> Self {
        self.target(Target { statistic: Statistic::Value, bound, baseline: None })
    }

    /// Adds a target for the value's ratio to a baseline.
    pub fn aim_ratio(self, bound: Bound, baseline: Baseline) -> Self {
        self.target(Target { statistic: Statistic::Value, bound, baseline: Some(baseline) })
    }

    /// Makes the targets for the value itself alternatives. If one is met, the others are not shown.
    pub fn any_target(self) -> Self {
        Self { needs_one_target: true, ..self }
    }

    pub fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }
}

impl Unit {
    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::PerSecond | Self::BytesPerSecond | Self::CommitsPerSync)
    }

    pub fn format(self, value: f64) -> String {
        match self {
            Self::PerSecond if value >= 1e6 => format!("{:.2}M/s", value / 1e6),
            Self::PerSecond if value >= 1e3 => format!("{:.1}k/s", value / 1e3),
            Self::PerSecond => format!("{value:.0}/s"),
            Self::BytesPerSecond if value >= 1e9 => format!("{:.2} GB/s", value / 1e9),
            Self::BytesPerSecond if value >= 1e7 => format!("{:.0} MB/s", value / 1e6),
            Self::BytesPerSecond => format!("{:.1} MB/s", value / 1e6),
            Self::CommitsPerSync => format!("{value:.1} per sync"),
            Self::BytesPerByte => format!("{value:.2}"),
            Self::Bytes => ByteSize(value as u64).to_string(),
            Self::Microseconds if value >= 1e6 => format!("{:.2} s", value / 1e6),
            Self::Microseconds if value >= 1e3 => format!("{:.2} ms", value / 1e3),
            Self::Microseconds if value < 10.0 => format!("{value:.1} µs"),
            Self::Microseconds => format!("{value:.0} µs"),
            Self::Nanoseconds => format!("{value:.0} ns"),
            Self::Count => format!("{value:.0}"),
            Self::TimesMean => format!("{value:.2}× mean"),
        }
    }

    /// As [`format`](Self::format), without the zeros that end a round number's decimals.
    pub fn format_round(self, value: f64) -> String {
        let text = self.format(value);
        let (number, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let number =
            if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
        format!("{number}{unit}")
    }
}

impl Bound {
    pub fn admits(self, value: f64) -> bool {
        match self {
            Self::AtLeast(limit) => value >= limit,
            Self::AtMost(limit) => value <= limit,
            Self::Between(least, most) => (least..=most).contains(&value),
        }
    }
}
