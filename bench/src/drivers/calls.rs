//! One call, made over and over from one thread.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::pace::Pace;
use super::{Limit, Throughput};
use crate::dataset::{self, Key, VALUE_LEN};
use crate::engines::{Store, Walk};
use crate::report::Latencies;

/// Calls `step` with 0, 1, 2 and so on for a `time`, and at least once. Each says how much it did.
pub fn repeat(time: Duration, mut step: impl FnMut(u64) -> Result<u64>) -> Result<Throughput> {
    let (start, mut calls, mut count) = (Instant::now(), 0, 0);
    loop {
        // The clock is read ever more rarely, so that it costs a quick call nothing.
        for _ in 0..=calls / 16 {
            count += step(calls)?;
            calls += 1;
        }
        let elapsed = start.elapsed();
        if elapsed >= time {
            return Ok(Throughput { count, elapsed });
        }
    }
}

/// Calls `step` with 0, 1, 2 and so on at a fixed rate, and times each call from when it was due.
pub fn paced(time: Duration, per_second: f64, mut step: impl FnMut(u64) -> Result<()>) -> Result<Latencies> {
    let mut pace = Pace::new(per_second, 0, 1, Instant::now(), Limit::Time(time));
    let mut latencies = Latencies::default();
    while let Some(due) = pace.next_due() {
        step(latencies.count())?;
        latencies.record(due.elapsed());
    }
    Ok(latencies)
}

/// Walks a table of the usual rows, checking each and their order. Returns how many there were.
pub fn walk(store: &dyn Store, how: Walk, limit: usize) -> Result<u64> {
    let descends = matches!(how, Walk::Reversed | Walk::CursorBack | Walk::BackFrom(_));
    let (mut previous, mut count): (u128, u64) = (0, 0);
    store.walk(how, limit, &mut |key, value| {
        let key: &Key = key.try_into().context("a walk gave a key of the wrong length")?;
        let position = u128::from_be_bytes(*key) ^ if descends { u128::MAX } else { 0 };
        ensure!(count == 0 || previous < position, "a walk gave key {key:02x?} out of order");
        (previous, count) = (position, count + 1);
        dataset::check(key, value, VALUE_LEN)
    })?;
    Ok(count)
}

/// As [`walk`], for one that must give exactly `rows` rows.
pub fn walk_exactly(store: &dyn Store, how: Walk, rows: u64) -> Result<u64> {
    let seen = walk(store, how, usize::MAX)?;
    ensure!(seen == rows, "a walk gave {seen} rows of {rows}");
    Ok(seen)
}
