//! One process's work, from opening the database until it is killed.

use std::convert::Infallible;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Error, Result};
use ringwood::Db;
use serde::{Deserialize, Serialize};

use super::script::Script;
use super::writer::Writer;
use super::{database::options, side_work};
use crate::dataset;
use crate::drivers::Limit;
use crate::drivers::pace::Pace;
use crate::report::{Latencies, Percentiles};
use crate::system::worker::Job;
use crate::system::{counters, files};

const GETS_PER_COMMIT: usize = 5;
/// The gets that are made together, to save on wake-ups.
const BURST: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Life {
    pub database: PathBuf,
    /// A folder for checkpoints.
    pub copies: PathBuf,
    pub rows: u64,
    pub memory: usize,
    pub commits_per_second: f64,
    pub window: Duration,
    /// How many commits each writer made in earlier lives.
    pub commits: Vec<u64>,
}

/// A line of the process's output.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// How long the opening took.
    Opened(Duration),
    /// This writer's next commit is durable.
    Acknowledged(usize),
    Window(Window),
}

/// What the process held at the end of a period, and how quick it was during it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    pub resident_bytes: u64,
    pub open_files: usize,
    pub threads: u64,
    pub disk_bytes: u64,
    pub commits_per_second: f64,
    pub cores_used: f64,
    pub commit: Option<Percentiles>,
    pub get: Option<Percentiles>,
}

impl Event {
    /// A pipe takes a short write whole, so a kill cannot leave half a line.
    fn report(&self) -> Result<()> {
        Ok(io::stdout().write_all((serde_json::to_string(self)? + "\n").as_bytes())?)
    }
}

#[derive(Clone, Default)]
struct Stopwatch(Arc<Mutex<Latencies>>);

impl Stopwatch {
    fn time(&self, call: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        call()?;
        let latency = start.elapsed();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).record(latency);
        Ok(())
    }

    fn take(&self) -> Latencies {
        mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Threads that run until one fails.
struct Threads(Sender<Error>);

impl Threads {
    /// Calls `step` with 0, 1, 2 and so on, at this rate if it can.
    fn start(
        &self,
        name: &str,
        per_second: f64,
        mut step: impl FnMut(u64) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (failures, name) = (self.0.clone(), name.to_owned());
        thread::Builder::new().name(name.clone()).spawn(move || {
            let mut pace = Pace::new(per_second, 0, 1, Instant::now(), Limit::Rows(u64::MAX));
            let outcome = (0..).take_while(|_| pace.next_due().is_some()).try_for_each(&mut step);
            outcome.context(name).map_err(|error| failures.send(error)).ok();
        })?;
        Ok(())
    }
}

impl Job for Life {
    const WORKER: &'static str = "soak";
    type Output = ();

    fn perform(self) -> Result<()> {
        match self.live()? {}
    }
}

impl Life {
    fn live(self) -> Result<Infallible> {
        let start = Instant::now();
        let db = options(self.memory).open(&self.database)?;
        Event::Opened(start.elapsed()).report()?;
        let ((sender, failures), commits, gets) =
            (mpsc::channel(), Stopwatch::default(), Stopwatch::default());
        let threads = Threads(sender);
        self.start_writers(&threads, &db, &commits)?;
        self.start_side_work(&threads, &db, gets.clone())?;
        loop {
            let (start, cpu_before) = (Instant::now(), counters::process_time()?);
            if let Ok(failure) = failures.recv_timeout(self.window) {
                return Err(failure);
            }
            let (commits, gets, seconds) = (commits.take(), gets.take(), start.elapsed().as_secs_f64());
            let window = Window {
                resident_bytes: counters::resident()?,
                open_files: counters::open_files()?,
                threads: counters::threads()?,
                disk_bytes: files::allocated_bytes(&self.database),
                commits_per_second: commits.count() as f64 / seconds,
                cores_used: (counters::process_time()? - cpu_before).as_secs_f64() / seconds,
                commit: Latencies::percentiles([&commits]),
                get: Latencies::percentiles([&gets]),
            };
            Event::Window(window).report()?;
        }
    }

    fn start_writers(&self, threads: &Threads, db: &Db, stopwatch: &Stopwatch) -> Result<()> {
        Script::all(self.rows).zip(self.commits.clone()).try_for_each(|(script, made)| {
            let (writer, stopwatch) = (Writer::new(db, script)?, stopwatch.clone());
            threads.start(&script.table_name(), self.commits_per_second * script.share, move |step| {
                stopwatch.time(|| writer.commit(made + step + 1))?;
                Event::Acknowledged(script.writer).report()
            })
        })
    }

    fn start_side_work(&self, threads: &Threads, db: &Db, stopwatch: Stopwatch) -> Result<()> {
        let largest = Script::all(self.rows).next().context("there are no writers")?;
        let (rows, seed, rate, window) =
            (self.rows, self.commits[0] << 32, self.commits_per_second, self.window);
        let (per_window, copies) = (window.as_secs_f64().recip(), self.copies.clone());
        let row = move |step: u64| dataset::scramble(seed + step) % rows;
        let start = |name: &str, per_second: f64, task: Box<Task>| {
            let (db, table) = (db.clone(), db.table(&largest.table_name())?);
            threads.start(name, per_second, move |step| task(&db, &table, step))
        };
        let gets = move |_: &Db, table: &_, step| {
            let mut rows = dataset::random_below(rows, seed + step).take(BURST);
            rows.try_for_each(|row| stopwatch.time(|| side_work::get(table, row)))
        };
        start("gets", rate * GETS_PER_COMMIT as f64 / BURST as f64, Box::new(gets))?;
        start("scans", rate / 20.0, Box::new(move |_, table, step| side_work::scan(table, row(step))))?;
        let snapshots =
            move |db: &Db, table: &_, step| side_work::hold_snapshot(db, table, row(step), window / 4);
        start("snapshots", 2.0 * per_window, Box::new(snapshots))?;
        let checkpoints =
            move |db: &Db, table: &_, step| side_work::checkpoint(db, table, row(step), &copies);
        start("checkpoints", per_window, Box::new(checkpoints))?;
        start("tables", rate / 500.0, Box::new(|db, _, step| side_work::replace_table(db, step)))?;
        start("feed", 10.0, Box::new(|db, _, _| side_work::follow(db)))
    }
}

/// Gets the largest table, and the number of its step.
type Task = dyn Fn(&Db, &ringwood::Table, u64) -> Result<()> + Send;
