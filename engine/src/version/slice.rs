//! A key range of a run, and what its sampled keys say of it.
//!
//! A run keeps keys in memory that are sampled by logical bytes, each standing for the rows around it. A flush
//! notes which of them it replaces, and each has its row's deadline. So dead and expired bytes are estimated
//! without I/O, and a few huge values count as surely as many small ones.

use super::Horizon;
use crate::{
    base::{KeyRange, Timestamp},
    format::{
        manifest::{Expiry, Part},
        tail::SampledKey,
    },
    run::Run,
};
use std::{sync::Arc, time::Duration};

/// The rows of a run in a key range. Vnodes share runs this way, and split without rewriting them.
#[derive(Clone)]
pub(crate) struct Slice {
    pub run: Arc<Run>,
    pub part: Part,
}

/// A slice that a flush or an ingestion wrote.
pub(crate) struct Flushed {
    pub slice: Slice,
    /// The dead logical bytes that it adds and no sampled key shows, such as rows that only snapshots need.
    pub stale: u64,
}

impl Slice {
    /// The bytes of keys and values, before compression.
    pub fn logical_bytes(&self) -> u64 {
        self.part.span.end - self.part.span.start
    }

    /// The fraction of the run's logical bytes that is in this slice.
    pub fn share(&self) -> f64 {
        self.logical_bytes() as f64 / self.run.logical_bytes.max(1) as f64
    }

    /// Otherwise the run has other rows, which may be dead.
    pub fn is_whole_run(&self) -> bool {
        self.part.span == (0..self.run.logical_bytes)
    }

    /// The part inside `range`, unless that is nothing.
    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let whole = &self.part;
        let range = whole.range.intersection(range)?;
        let start =
            if range.start == whole.range.start { whole.span.start } else { self.cut_at(&range.start) };
        let end = if range.end == whole.range.end { whole.span.end } else { self.cut_at(&range.end) };
        let span = start..end.max(start);

        // Rounding up keeps a slice that may hold a tombstone from passing for one that does not.
        let fraction = (span.end - span.start).max(1) as f64 / self.logical_bytes().max(1) as f64;
        let scaled = |count: u64| (count as f64 * fraction).ceil() as u64;
        let is_inside = |&position: &u32| range.contains(&self.sample(position).key);
        let part = Part {
            span,
            rows: scaled(whole.rows),
            tombstones: scaled(whole.tombstones),
            dead_samples: whole.dead_samples.iter().copied().filter(is_inside).collect(),
            expiry: whole.expiry.map(|expiry| Expiry { rows: scaled(expiry.rows), ..expiry }),
            range,
        };
        Some(Self { run: self.run.clone(), part })
    }

    /// Estimates the run's logical bytes before a key inside the slice.
    fn cut_at(&self, key: &[u8]) -> u64 {
        let span = &self.part.span;
        let estimate = self.run.bytes_before(key, span);
        // Each side of a cut gets a byte, so that neither passes for the whole run.
        if self.logical_bytes() < 2 { estimate } else { estimate.clamp(span.start + 1, span.end - 1) }
    }

    /// Undoes the cut between this and `next`, if they are neighbours in one run. Says whether they were.
    pub(super) fn rejoin(&mut self, next: &Self) -> bool {
        let part = &mut self.part;
        if self.run.record.id != next.run.record.id || part.range.end != next.part.range.start {
            return false;
        }
        part.range.end = next.part.range.end.clone();
        part.span.end = part.span.end.max(next.part.span.end);
        part.dead_samples.extend(&next.part.dead_samples);
        part.rows += next.part.rows;
        part.tombstones += next.part.tombstones;
        if let Some(expiry) = next.part.expiry {
            part.add_expiry(expiry);
        }
        true
    }

    pub(super) fn sample(&self, position: u32) -> &SampledKey {
        &self.run.samples[position as usize]
    }

    /// The positions of the run's sampled keys in `range` that are not yet dead.
    pub(super) fn live_samples(&self, range: &KeyRange) -> impl Iterator<Item = u32> + use<'_> {
        let positions = self.run.samples_in(range).map(|position| position as u32);
        positions.filter(|position| !self.part.dead_samples.contains(position))
    }

    /// The slice's sampled keys in `range`, dead or not.
    pub(super) fn samples_in(&self, range: &KeyRange) -> &[SampledKey] {
        match self.part.range.intersection(range) {
            Some(inside) => &self.run.samples[self.run.samples_in(&inside)],
            None => &[],
        }
    }

    pub fn dead_bytes(&self) -> u64 {
        self.part.dead_samples.iter().map(|&position| self.sample(position).stands_for).sum()
    }

    /// Each live sampled key that has a deadline, with that deadline.
    fn expiring_samples(&self) -> impl Iterator<Item = (&SampledKey, Timestamp)> {
        let samples = self.live_samples(&self.part.range).map(|position| self.sample(position));
        samples.filter_map(|sample| Some((sample, sample.deadline?)))
    }

    pub fn may_have_expired(&self, horizon: &Horizon) -> bool {
        self.part.expiry.is_some_and(|expiry| expiry.first <= horizon.bounds(&self.part.range).latest)
    }

    /// Counts only what a compaction would surely drop, or else the same one would be due for ever.
    pub(super) fn expired_bytes(&self, horizon: &Horizon) -> u64 {
        let Some(expiry) = self.part.expiry.filter(|_| self.may_have_expired(horizon)) else { return 0 };
        let expired =
            self.expiring_samples().filter(|&(sample, deadline)| deadline <= horizon.at(&sample.key));
        let sampled: u64 = expired.map(|(sample, _)| sample.stands_for).sum();

        // A small slice has few sampled keys, but once its last deadline has passed it needs none.
        let earliest = horizon.bounds(&self.part.range).earliest;
        let rows = if expiry.last <= earliest { expiry.rows } else { u64::from(expiry.first <= earliest) };
        let mean_row_bytes = (self.logical_bytes() / self.part.rows.max(1)).max(1);
        sampled.max(rows * mean_row_bytes)
    }

    /// How long it is until [`expired_bytes`](Self::expired_bytes) may grow.
    pub(super) fn next_expiry(&self, horizon: &Horizon) -> Option<Duration> {
        let until_last = self.part.expiry?.last.since(horizon.bounds(&self.part.range).earliest);
        let waits = self.expiring_samples().map(|(sample, deadline)| deadline.since(horizon.at(&sample.key)));
        waits.chain([until_last]).filter(|wait| !wait.is_zero()).min()
    }
}
