//! What the parts share: opening and loading databases, timing, and the lines so far.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::case::{Case, Line};
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::drivers::reads::{Loaded, RandomRead};
use crate::drivers::{Limit, Plan, Throughput, Written, calls, writes};
use crate::engines::{Durability, Engine, Layout, Settings, Store, Tuning};
use crate::report::Unit;
use crate::system::counters;

/// The threads of random reads, and of a load into an engine that has no pipeline.
const THREADS: usize = 2;
/// The name of the database, in parts that have one.
pub const MAIN: &str = "main";

pub struct Session {
    pub case: Case,
    /// For the databases opened from now on.
    pub settings: Settings,
    pub lines: Vec<Line>,
    /// The first row that no timed write has used.
    next_row: u64,
}

impl Session {
    pub fn new(case: Case) -> Self {
        let (tuning, ringwood) = (Tuning::Budget(case.memory), case.ringwood);
        let settings = Settings { durability: Durability::Synced, tuning, value_len: VALUE_LEN, ringwood };
        Self { case, settings, lines: Vec::new(), next_row: 1 << 40 }
    }

    /// A size after `--shrink`.
    pub fn shrunk(&self, size: u64) -> u64 {
        (size / self.case.shrink).max(2)
    }

    /// The rows of a table whose size is not what is being surveyed.
    pub fn usual_rows(&self) -> u64 {
        self.shrunk(1_000_000)
    }

    pub fn open(&self, database: &str, layout: Layout) -> Result<Box<dyn Store>> {
        self.case.engine.open_store(&self.case.dir.join(database), &self.settings, layout)
    }

    /// A new database whose log is like that of one long in use.
    pub fn open_aged(&self, database: &str) -> Result<Box<dyn Store>> {
        let store = self.open(database, Layout::Plain)?;
        store.age_log()?;
        Ok(store)
    }

    /// A new database of the usual rows, at rest and cached.
    pub fn open_loaded(&self) -> Result<Box<dyn Store>> {
        let store = self.open(MAIN, Layout::Plain)?;
        self.load(&*store, self.usual_rows())?;
        self.warm_cache(self.table(&*store, self.usual_rows()))?;
        Ok(store)
    }

    /// Writes the rows `0..rows` durably, in batches of at most a mebibyte.
    pub fn write(&self, engine: &dyn Engine, rows: u64) -> Result<Written> {
        let value_len = self.settings.value_len;
        let batch = ((1 << 20) / (KEY_LEN + value_len) as u64).clamp(1, writes::LOAD_BATCH);
        writes::load(engine, Plan { first_row: 0, limit: Limit::Rows(rows), value_len }, THREADS, batch)
    }

    /// Writes and flushes, which is what is timed, and then lets compactions end.
    pub fn load(&self, engine: &dyn Engine, rows: u64) -> Result<Throughput> {
        let start = Instant::now();
        self.write(engine, rows)?;
        engine.flush()?;
        let elapsed = start.elapsed();
        self.await_compactions()?;
        Ok(Throughput { count: rows, elapsed })
    }

    /// Lets compactions end, unless this is only a quick look.
    pub fn await_compactions(&self) -> Result<()> {
        if self.case.shrink.get() == 1 { counters::wait_for_quiet() } else { Ok(()) }
    }

    pub fn table<'a>(&self, engine: &'a dyn Engine, rows: u64) -> Loaded<'a> {
        Loaded { engine, rows, value_len: self.settings.value_len }
    }

    /// The first of 2^32 rows that nothing else writes.
    pub fn fresh_rows(&mut self) -> u64 {
        self.next_row += 1 << 32;
        self.next_row
    }

    pub fn line(&mut self, title: &str, unit: Unit, value: f64) {
        self.lines.push(Line { title: title.to_owned(), unit, value });
    }

    pub fn rate(&mut self, title: &str, done: Throughput) {
        self.line(title, Unit::PerSecond, done.per_second());
    }

    pub fn took(&mut self, title: &str, time: Duration) {
        self.line(title, Unit::Microseconds, time.as_secs_f64() * 1e6);
    }

    /// A line for the time that `work` takes once.
    pub fn once<T>(&mut self, title: &str, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let made = work(self)?;
        self.took(title, start.elapsed());
        Ok(made)
    }

    /// A line for a rate that `run` measures for a time, after a warm-up. It also gets a seed.
    pub fn warm(
        &mut self,
        title: &str,
        mut run: impl FnMut(Duration, u64) -> Result<Throughput>,
    ) -> Result<()> {
        run(self.case.time / 3, 0)?;
        self.rate(title, run(self.case.time, 1)?);
        Ok(())
    }

    /// A line for a call on one thread. `step` gets 0, 1, 2 and so on, and says how much it did.
    pub fn repeat(&mut self, title: &str, mut step: impl FnMut(u64) -> Result<u64>) -> Result<()> {
        let mut numbers = 0..;
        self.warm(title, |time, _| calls::repeat(time, |_| step(numbers.next().unwrap_or_default())))
    }

    pub fn random(&mut self, title: &str, table: Loaded, kind: RandomRead) -> Result<()> {
        self.warm(title, |time, seed| table.random(kind, THREADS, time, seed))
    }

    /// Scans twice, since a cache may keep only what is read again. A table too large to cache is left alone.
    pub fn warm_cache(&self, table: Loaded) -> Result<()> {
        let bytes = table.rows * (KEY_LEN + table.value_len) as u64;
        let scans = if self.settings.budget().is_some_and(|budget| bytes > budget as u64) { 0 } else { 2 };
        (0..scans).try_for_each(|_| table.full_scans(Duration::ZERO).map(drop))
    }

    /// A line for full scans, which also warms the cache for later lines.
    pub fn scans(&mut self, title: &str, table: Loaded) -> Result<()> {
        self.warm_cache(table)?;
        self.warm(title, |time, _| table.full_scans(time))
    }

    /// A line for new rows that `drive` writes, some of which are then read back.
    pub fn writes(
        &mut self,
        title: &str,
        engine: &dyn Engine,
        drive: impl Fn(Plan) -> Result<Written>,
    ) -> Result<()> {
        let (first_rows, value_len) = ([self.fresh_rows(), self.fresh_rows()], self.settings.value_len);
        self.warm(title, |time, seed| {
            let written =
                drive(Plan { first_row: first_rows[seed as usize], limit: Limit::Time(time), value_len })?;
            written.verify(engine)?;
            Ok(written.rows())
        })
    }

    /// Lines for durable single rows: from one thread, from many, and many in flight from one.
    pub fn commits(&mut self, engine: &dyn Engine) -> Result<()> {
        self.writes("put, 1 thread", engine, |plan| writes::blocking(engine, plan, 1, 1))?;
        self.writes("put, 64 threads", engine, |plan| writes::blocking(engine, plan, 64, 1))?;
        self.writes("submit, 1,024 in flight", engine, |plan| {
            writes::in_flight(engine, plan, writes::ROWS_IN_FLIGHT)
        })
    }
}
