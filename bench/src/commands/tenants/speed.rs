//! Rates and latencies.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::hosted::{Tenants, figure};
use super::scale::Scale;
use crate::dataset::{FIRST_WARM_UP_ROW, Rows, VALUE_LEN};
use crate::device::Files;
use crate::drivers::writes::{self, LOAD_BATCH, LOAD_DEPTH};
use crate::drivers::{Limit, Plan, Spread, Throughput, Written, calls, reads};
use crate::engines::Engine;
use crate::report::{Latencies, Percentiles, Sample, Unit};
use crate::system::threads::{beside, race};
use crate::system::{counters, files};

/// More than RocksDB makes in all its databases together, and than it logs for each put.
const MOST_PUTS_PER_SECOND: f64 = 400_000.0;
const LOGGED_BYTES_PER_PUT: f64 = 160.0;
/// The pace of the quiet neighbour.
const COMMITS_PER_SECOND: f64 = 1000.0;
const GETS_PER_SECOND: f64 = 5000.0;
/// The loud neighbour loads this many rows between looks at whether to stop, on these threads if it has no
/// pipeline.
const LOUD_ROWS: u64 = 200 * LOAD_BATCH;
const LOUD_THREADS: usize = 2;

fn plan(first_row: u64, limit: Limit) -> Plan {
    Plan { first_row, limit, value_len: VALUE_LEN }
}

fn age_log(database: &dyn Engine, puts_per_second: f64, scale: Scale) -> Result<()> {
    database.age_short_log((puts_per_second * scale.seconds.as_secs_f64() * LOGGED_BYTES_PER_PUT) as usize)
}

/// Warms up for a tenth of the time, and then measures.
fn timed_puts(scale: Scale, put: impl Fn(u64, &Rows) -> Result<()> + Sync) -> Result<(Written, Sample)> {
    let limit = Limit::Time(scale.seconds);
    writes::routed(&put, plan(FIRST_WARM_UP_ROW, limit.shrunk(10)), scale.threads, 1)?;
    let written: Written = writes::routed(&put, plan(0, limit), scale.threads, 1)?;
    let rate = figure(written.rows().per_second()).latency(written.latency()).timeline(written.timeline());
    Ok((written, rate))
}

pub fn puts(tenants: &mut Tenants, scale: Scale, spread: Spread) -> Result<Sample> {
    tenants.grow_to(scale.databases)?;
    let databases: &[Box<dyn Engine>] = &tenants.databases;
    for (database, share) in databases.iter().zip(spread.shares()) {
        age_log(&**database, share * MOST_PUTS_PER_SECOND, scale)?;
    }
    counters::wait_for_quiet()?;
    let database_of = |row: u64| &*databases[spread.database_of(row)];
    let (written, rate) = timed_puts(scale, |row, rows| database_of(row).write(rows))?;
    written.verify_each(database_of)?;
    Ok(rate)
}

/// Each put is one block, in a file that stands for its database's log.
pub fn device_puts(dir: &Path, scale: Scale, spread: Spread) -> Result<Sample> {
    let logs = Files::create(dir, scale.databases)?;
    let (_, rate) = timed_puts(scale, |row, _| logs.overwrite(spread.database_of(row), row))?;
    Ok(rate.note(format!("4 KiB O_DSYNC overwrites of {} files", scale.databases)))
}

/// The rate includes a final flush of every database, and the peak the compactions that follow.
pub fn load(tenants: &mut Tenants, scale: Scale) -> Result<Vec<Sample>> {
    tenants.grow_to(scale.databases)?;
    let databases: &[Box<dyn Engine>] = &tenants.databases;
    let spread = Spread::Even { databases: scale.databases, batch: LOAD_BATCH };
    let database_of = |row: u64| &*databases[spread.database_of(row)];

    // A thread for each batch that the load of a single database has in flight.
    let (threads, start) = (LOAD_DEPTH, Instant::now());
    let write = |row: u64, rows: &Rows| database_of(row).write(rows);
    let written: Written = writes::routed(write, plan(0, Limit::Rows(scale.rows)), threads, LOAD_BATCH)?;
    race(threads, |thread, _| {
        databases.iter().skip(thread).step_by(threads).try_for_each(|database| database.flush())
    })?;
    let rate: f64 = Throughput { count: scale.rows, elapsed: start.elapsed() }.per_second();
    counters::wait_for_quiet()?;
    written.verify_each(database_of)?;
    let note = format!("{threads} threads, batches of {LOAD_BATCH}");
    Ok(vec![
        figure(rate).latency(written.latency()).timeline(written.timeline()).note(note),
        figure(counters::peak_resident()? as f64),
    ])
}

/// The quiet database makes commits and then gets, each at a fixed rate, while the loud one loads.
pub fn neighbour(tenants: &mut Tenants, scale: Scale) -> Result<Vec<Sample>> {
    tenants.grow_to(2)?;
    let (quiet, loud, dir) = (&*tenants.databases[0], &*tenants.databases[1], &tenants.dir);
    let rows: u64 = scale.rows.div_ceil(100);
    writes::load(quiet, plan(0, Limit::Rows(rows)), 1, LOAD_BATCH)?;
    quiet.flush()?;
    age_log(quiet, COMMITS_PER_SECOND, scale)?;
    counters::wait_for_quiet()?;
    reads::verify(quiet, 0..rows, VALUE_LEN)?;

    let ((loaded, load_rate), (commits, gets)) = beside(
        |is_going| load_while(loud, dir, is_going),
        || {
            // Flushes and compactions must be under way.
            thread::sleep(scale.seconds / 2);
            let plan: Plan = plan(rows, Limit::Time(scale.seconds));
            let commits: Written = writes::paced(quiet, plan, 1, 1, COMMITS_PER_SECOND)?;
            let mut reader = quiet.reader()?;
            let get = |call: u64| reads::get_present(&mut *reader, call % rows, VALUE_LEN);
            Ok((commits, calls::paced(scale.seconds, GETS_PER_SECOND, get)?))
        },
    )?;
    commits.verify(quiet)?;
    loaded.iter().try_for_each(|written| written.verify(loud))?;

    let p99 = |latency: Option<Percentiles>, asked: f64| {
        let [asked, load] = [asked, load_rate].map(|rate| Unit::PerSecond.format(rate));
        let p99_us: f64 = latency.context("nothing fell due")?.p99_us;
        Ok(figure(p99_us).latency(latency).note(format!("{asked}, beside a load of {load}")))
    };
    [p99(commits.latency(), COMMITS_PER_SECOND), p99(Latencies::percentiles([&gets]), GETS_PER_SECOND)]
        .into_iter()
        .collect()
}

/// Also returns the rows per second.
fn load_while(database: &dyn Engine, dir: &Path, is_going: &dyn Fn() -> bool) -> Result<(Vec<Written>, f64)> {
    let (mut loaded, mut count, start) = (Vec::new(), 0, Instant::now());
    while is_going() {
        files::ensure_room_to_load(dir, 0)?;
        loaded.push(writes::load(database, plan(count, Limit::Rows(LOUD_ROWS)), LOUD_THREADS, LOAD_BATCH)?);
        count += LOUD_ROWS;
    }
    Ok((loaded, Throughput { count, elapsed: start.elapsed() }.per_second()))
}

pub fn create(tenants: &Tenants, time: Duration) -> Result<Sample> {
    cycles(time, || {
        // Making it syncs the removal of the last one.
        let scratch = files::scratch(&tenants.dir)?;
        let folder = scratch.path().join("database");
        let took: Duration = visit(tenants, &folder, put)?;
        visit(tenants, &folder, get)?;
        Ok(took)
    })
}

pub fn reopen(tenants: &Tenants, time: Duration) -> Result<Sample> {
    let folder = tenants.folder(0);
    visit(tenants, &folder, put)?;
    cycles(time, || visit(tenants, &folder, get))
}

fn put(database: &dyn Engine) -> Result<()> {
    database.write(Rows::new(VALUE_LEN).fill([0]))
}

fn get(database: &dyn Engine) -> Result<()> {
    reads::verify(database, [0], VALUE_LEN)
}

/// The time that it takes to open a database, to do `work` and to close it.
fn visit(tenants: &Tenants, folder: &Path, work: fn(&dyn Engine) -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    (tenants.host)(folder)?.close_after(work)?;
    Ok(start.elapsed())
}

/// Repeats a `cycle` for a `time`, after one to warm up. Each returns how much of its time counts.
fn cycles(time: Duration, cycle: impl Fn() -> Result<Duration>) -> Result<Sample> {
    cycle()?;
    let (mut latencies, mut elapsed) = (Latencies::default(), Duration::ZERO);
    let Throughput { count, .. } = calls::repeat(time, |_| {
        let took: Duration = cycle()?;
        latencies.record(took);
        elapsed += took;
        Ok(1)
    })?;
    Ok(figure(Throughput { count, elapsed }.per_second()).latency(Latencies::percentiles([&latencies])))
}
