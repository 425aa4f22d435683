//! The ways to write: blocking threads, paced threads, async tasks and a pipeline.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::pace::Pace;
use super::{Plan, Throughput, Written, batcher, reads};
use crate::dataset::{Rows, SEQUENTIAL_ROWS, VALUE_LEN};
use crate::engines::{AsyncWriter, Engine, Pipeline};
use crate::system::threads::{RUNTIME, race};

/// The usual rows in each commit of a load.
pub const LOAD_BATCH: u64 = 1000;
/// The batches that a load keeps in flight, in an engine that can.
pub const LOAD_DEPTH: usize = 8;
/// The single-row commits that the pipelined load keeps in flight.
pub const ROWS_IN_FLIGHT: usize = 1024;

/// Loads in batches: from the calling thread if the engine has a pipeline, or else from `threads`.
pub fn load(engine: &dyn Engine, plan: Plan, threads: usize, batch: u64) -> Result<Written> {
    match engine.pipeline() {
        Some(mut pipeline) => pipelined(&mut *pipeline, plan, LOAD_DEPTH, batch),
        None => blocking(engine, plan, threads, batch),
    }
}

/// Ingests this many ascending rows, staging files in `dir`, and reads some back.
pub fn ingest(engine: &dyn Engine, dir: &Path, count: u64) -> Result<Throughput> {
    let (numbers, start) = (SEQUENTIAL_ROWS.start..SEQUENTIAL_ROWS.start + count, Instant::now());
    engine.ingest(dir, &|on_row| {
        let mut rows = Rows::new(VALUE_LEN);
        numbers
            .clone()
            .try_for_each(|number| rows.fill([number]).iter().try_for_each(|(key, value)| on_row(key, value)))
    })?;
    let elapsed = start.elapsed();
    reads::verify(engine, numbers.rev().step_by(997), VALUE_LEN)?;
    Ok(Throughput { count, elapsed })
}

/// Keeps this many rows in flight: as a commit each if the engine has a pipeline, or else as two threads' batches.
pub fn in_flight(engine: &dyn Engine, plan: Plan, rows: usize) -> Result<Written> {
    match engine.pipeline() {
        Some(mut pipeline) => pipelined(&mut *pipeline, plan, rows, 1),
        None => blocking(engine, plan, 2, rows as u64 / 2),
    }
}

/// Each thread commits `batch` rows at a time, as fast as it can.
pub fn blocking(engine: &dyn Engine, plan: Plan, threads: usize, batch: u64) -> Result<Written> {
    routed(|_, rows| engine.write(rows), plan, threads, batch)
}

/// As [`blocking`], with each commit made by `write`, which also gets the number of its first row.
pub fn routed(
    write: impl Fn(u64, &Rows) -> Result<()> + Sync,
    plan: Plan,
    threads: usize,
    batch: u64,
) -> Result<Written> {
    on_threads(write, plan, threads, batch, None)
}

/// Commits fall due at a fixed rate, and each is timed from when it was due.
pub fn paced(
    engine: &dyn Engine,
    plan: Plan,
    threads: usize,
    batch: u64,
    rows_per_second: f64,
) -> Result<Written> {
    on_threads(|_, rows| engine.write(rows), plan, threads, batch, Some(rows_per_second / batch as f64))
}

fn on_threads(
    write: impl Fn(u64, &Rows) -> Result<()> + Sync,
    plan: Plan,
    threads: usize,
    batch: u64,
    commits_per_second: Option<f64>,
) -> Result<Written> {
    let (lanes, elapsed) = race(threads, |thread, start| {
        let mut lane = plan.lane(thread, threads, batch, start);
        let mut rows = Rows::new(plan.value_len);
        let mut pace = commits_per_second.map(|rate| Pace::new(rate, thread, threads, start, plan.limit));
        while let Some(began) = pace.as_mut().map_or_else(|| Some(Instant::now()), Pace::next_due)
            && let Some(numbers) = lane.next_batch(began)
        {
            write(numbers.start, rows.fill(numbers))?;
            lane.acknowledged(began);
        }
        Ok(lane)
    })?;
    Ok(Written { lanes, elapsed, value_len: plan.value_len })
}

/// Each Tokio task commits one row at a time. An engine with no async write sits behind a thread
/// that batches.
pub fn tasks(engine: &dyn Engine, plan: Plan, tasks: usize) -> Result<Written> {
    thread::scope(|scope| {
        let writer = engine.async_writer().unwrap_or_else(|| batcher::start(scope, engine, plan.value_len));
        RUNTIME.block_on(run_tasks(writer.into(), plan, tasks))
    })
}

async fn run_tasks(writer: Arc<dyn AsyncWriter>, plan: Plan, tasks: usize) -> Result<Written> {
    let start = Instant::now();
    let handles = (0..tasks).map(|task| {
        let writer = Arc::clone(&writer);
        let mut lane = plan.lane(task, tasks, 1, start);
        tokio::spawn(async move {
            let mut buffer = Rows::new(plan.value_len);
            // One clock reading serves as the end of a commit and the start of the next.
            let mut began = Instant::now();
            while let Some(numbers) = lane.next_batch(began) {
                writer.put(numbers.start, &mut buffer).await?;
                began = lane.acknowledged(began);
            }
            Ok(lane)
        })
    });
    let lanes = try_join_all(handles).await?.into_iter().collect::<Result<_>>()?;
    Ok(Written { lanes, elapsed: start.elapsed(), value_len: plan.value_len })
}

/// One thread keeps `depth` commits of `batch` rows in flight.
pub fn pipelined(pipeline: &mut dyn Pipeline, plan: Plan, depth: usize, batch: u64) -> Result<Written> {
    // Two clock readings would be a tenth of a single-row commit's cost, so few of those are timed.
    // A prime keeps the timed ones from falling in step with the window.
    let timed_every: u64 = if batch == 1 { 31 } else { 1 };
    let start = Instant::now();
    let mut lane = plan.lane(0, 1, batch, start);
    let mut rows = Rows::new(plan.value_len);
    let mut in_flight: VecDeque<Option<Instant>> = VecDeque::with_capacity(depth);
    let (mut now, mut untimed) = (start, 0);
    loop {
        while in_flight.len() < depth
            && let Some(numbers) = lane.next_batch(now)
        {
            let began = (untimed == 0).then(Instant::now);
            untimed = if untimed + 1 == timed_every { 0 } else { untimed + 1 };
            now = began.unwrap_or(now);
            pipeline.submit(rows.fill(numbers))?;
            in_flight.push_back(began);
        }
        let Some(began) = in_flight.pop_front() else { break };
        pipeline.wait_oldest()?;
        if let Some(began) = began {
            lane.acknowledged(began);
        }
    }
    Ok(Written { lanes: vec![lane], elapsed: start.elapsed(), value_len: plan.value_len })
}
