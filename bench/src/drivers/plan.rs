//! Which rows each writer writes, and the record of what it wrote.
//!
//! Batches are dealt to the writers in turn, so that writers share no counter and a plan limited by
//! rows writes exactly the rows `first_row..first_row + rows`.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Throughput, reads};
use crate::engines::Engine;
use crate::report::{Latencies, Percentiles, Progress, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Time(Duration),
    Rows(u64),
    /// Whichever comes first.
    Either(Duration, u64),
}

impl Limit {
    pub fn time(self) -> Option<Duration> {
        match self {
            Self::Time(time) | Self::Either(time, _) => Some(time),
            Self::Rows(_) => None,
        }
    }

    pub fn count(self) -> Option<u64> {
        match self {
            Self::Rows(count) | Self::Either(_, count) => Some(count),
            Self::Time(_) => None,
        }
    }

    /// This limit, or that count if it comes first.
    pub fn at_most(self, count: u64) -> Self {
        let count = self.count().map_or(count, |own| own.min(count));
        self.time().map_or(Self::Rows(count), |time| Self::Either(time, count))
    }

    /// The limit for a warm-up.
    pub fn shrunk(self, divisor: u32) -> Self {
        match self {
            Self::Time(time) => Self::Time(time / divisor),
            Self::Rows(count) => Self::Rows(count / u64::from(divisor)),
            Self::Either(time, count) => Self::Either(time / divisor, count / u64::from(divisor)),
        }
    }

    /// Progress with steps that suit a run this long.
    pub(super) fn progress(self, start: Instant) -> Progress {
        let step = self.time().map_or(Duration::from_millis(100), |time| time / 40);
        Progress::new(start, step.clamp(Duration::from_millis(10), Duration::from_secs(1)))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub first_row: u64,
    pub limit: Limit,
    pub value_len: usize,
}

/// One writer's share of a plan.
pub(super) struct Lane {
    first_row: u64,
    end_row: u64,
    batch: u64,
    /// The distance between the starts of this lane's batches.
    stride: u64,
    deadline: Option<Instant>,
    batches: u64,
    rows: u64,
    latencies: Latencies,
    progress: Progress,
}

impl Plan {
    pub(super) fn lane(&self, writer: usize, writers: usize, batch: u64, start: Instant) -> Lane {
        Lane {
            first_row: self.first_row + writer as u64 * batch,
            end_row: self.limit.count().map_or(u64::MAX, |rows| self.first_row + rows),
            batch,
            stride: writers as u64 * batch,
            deadline: self.limit.time().map(|time| start + time),
            batches: 0,
            rows: 0,
            latencies: Latencies::default(),
            progress: self.limit.progress(start),
        }
    }
}

impl Lane {
    fn batch(&self, index: u64) -> Range<u64> {
        let start = self.first_row + index * self.stride;
        start..self.end_row.min(start + self.batch)
    }

    /// The rows to commit next, which count as written from here on; `None` at the plan's limit.
    pub fn next_batch(&mut self, now: Instant) -> Option<Range<u64>> {
        let rows = self.batch(self.batches);
        if rows.is_empty() || self.deadline.is_some_and(|deadline| now >= deadline) {
            return None;
        }
        self.batches += 1;
        self.rows += rows.end - rows.start;
        Some(rows)
    }

    /// Notes that a commit timed from `began` has just been acknowledged, and returns the time.
    pub fn acknowledged(&mut self, began: Instant) -> Instant {
        let now = Instant::now();
        self.latencies.record(now - began);
        self.progress.observe(now, self.rows);
        now
    }
}

/// The outcome of a plan, all of whose commits were acknowledged.
pub struct Written {
    pub(super) lanes: Vec<Lane>,
    pub(super) elapsed: Duration,
    pub(super) value_len: usize,
}

impl Written {
    pub fn rows(&self) -> Throughput {
        Throughput { count: self.lanes.iter().map(|lane| lane.rows).sum(), elapsed: self.elapsed }
    }

    /// Of whole commits, however many rows each has.
    pub fn latency(&self) -> Option<Percentiles> {
        Latencies::percentiles(self.lanes.iter().map(|lane| &lane.latencies))
    }

    pub fn timeline(&self) -> Option<Timeline> {
        Progress::timeline(self.lanes.iter().map(|lane| &lane.progress))
    }

    /// Reads back a few thousand rows from all over the run, including each writer's last.
    pub fn verify(&self, engine: &dyn Engine) -> Result<()> {
        reads::verify(engine, self.sample(), self.value_len)
    }

    /// As [`verify`](Self::verify), for rows that went to several engines.
    pub fn verify_each<'a>(&self, engine_of: impl Fn(u64) -> &'a dyn Engine) -> Result<()> {
        self.sample().try_for_each(|row| reads::verify(engine_of(row), [row], self.value_len))
    }

    fn sample(&self) -> impl Iterator<Item = u64> {
        let per_lane = (2048 / self.lanes.len()).max(2) as u64;
        self.lanes.iter().flat_map(move |lane| {
            let step = lane.batches.div_ceil(per_lane).max(1) as usize;
            (0..lane.batches).rev().step_by(step).map(|index| lane.batch(index).end - 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn lanes_cover_a_row_limit_exactly_once() {
        let plan = Plan { first_row: 5, limit: Limit::Rows(103), value_len: 0 };
        for (writers, batch) in [(1, 1), (3, 10), (200, 1), (2, 512)] {
            let now = Instant::now();
            let lanes = (0..writers).map(|writer| plan.lane(writer, writers, batch, now));
            let mut rows: Vec<u64> =
                lanes.flat_map(|mut lane| iter::from_fn(move || lane.next_batch(now))).flatten().collect();
            rows.sort_unstable();
            assert_eq!(rows, Vec::from_iter(5..108), "{writers} writers, batches of {batch}");
        }
    }
}
