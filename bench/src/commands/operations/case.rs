//! One measure of one engine.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ringwood::{Access, Batch, Db, Options, Seq, Table};
use serde::{Deserialize, Serialize};

use super::Victim;
use super::measure::{Measure, PUTS};
use crate::dataset::{self, FIRST_WARM_UP_ROW, KEY_LEN, Rows, VALUE_LEN};
use crate::drivers::{Limit, Plan, Throughput, calls, reads, transfers, writes};
use crate::engines::{
    Deletion, Durability, Engine, EngineKind, Layout, RingwoodFlags, Settings, Tuning, Walk, open_db,
};
use crate::report::{Latencies, Sample, Unit};
use crate::system::counters;
use crate::system::threads::race;
use crate::system::worker::Job;

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub(super) measure: Measure,
    pub(super) engine: EngineKind,
    pub(super) dir: PathBuf,
    pub(super) time: Duration,
    pub(super) threads: usize,
    pub(super) kills: u32,
    pub(super) commits: u64,
    pub(super) rows: u64,
    pub(super) ringwood: RingwoodFlags,
}

impl Job for Case {
    const WORKER: &'static str = "operations";
    type Output = Vec<Sample>;

    fn perform(self) -> Result<Vec<Sample>> {
        Ok(match self.measure {
            Measure::Transfers => vec![self.transfers(100_000)?],
            Measure::Contended => vec![self.transfers(10)?],
            Measure::Counter => vec![
                self.counter()?,
                Sample { engine: PUTS.into(), ..self.puts(Durability::Synced, self.threads)? },
            ],
            Measure::Deferred => vec![self.puts(Durability::Deferred, self.threads)?],
            Measure::Kills => vec![self.kills()?],
            Measure::Flush => vec![self.flushes(0)?],
            Measure::FlushLoaded => vec![self.flushes(self.rows)?],
            Measure::RangeDeletes => self.range_and_point_deletes(Durability::Deferred)?,
            Measure::SyncedRangeDeletes => self.range_and_point_deletes(Durability::Synced)?,
            Measure::Ingest => vec![self.ingest()?],
            Measure::Checkpoint => vec![self.checkpoints()?],
        })
    }
}

impl Case {
    fn settings(&self, durability: Durability) -> Settings {
        Settings { durability, tuning: Tuning::Tuned, value_len: VALUE_LEN, ringwood: self.ringwood }
    }

    fn open(&self, durability: Durability) -> Result<Box<dyn Engine>> {
        let dir = self.dir.join("rows");
        fs::create_dir_all(&dir)?;
        self.engine.open(&dir, &self.settings(durability))
    }

    fn sample(&self, value: f64) -> Sample {
        Sample::new(&self.measure.metric(self.threads).name, self.engine.name(), value)
    }

    fn transfers(&self, accounts: u64) -> Result<Sample> {
        let engine = self.engine.open_accounts(&self.dir, &self.settings(Durability::Synced))?;
        let done = transfers::run(&*engine, accounts, self.threads, self.time)?;
        let spread = format!("{} to {} by each thread", done.spread[0], done.spread[1]);
        Ok(self.sample(done.throughput.per_second()).latency(done.latency).note(spread))
    }

    fn counter(&self) -> Result<Sample> {
        let table: Table =
            open_db(&self.dir.join("counter"), &self.settings(Durability::Synced))?.table("counters")?;
        let round = |time: Duration| {
            let (counts, elapsed) = race(self.threads, |_, start| {
                (0..)
                    .take_while(|_| start.elapsed() < time)
                    .try_fold(0, |count, _| Ok(table.add("hits", 1).map(|_| count + 1)?))
            })?;
            anyhow::Ok(Throughput { count: counts.iter().sum(), elapsed })
        };
        let (warm_up, measured) = (round(self.time / 10)?, round(self.time)?);
        ensure!(table.add("hits", 0)? as u64 == warm_up.count + measured.count, "the counter has lost count");
        Ok(self.sample(measured.per_second()))
    }

    fn puts(&self, durability: Durability, threads: usize) -> Result<Sample> {
        self.open(durability)?.close_after(|engine| {
            let plan = |first_row, time| Plan { first_row, limit: Limit::Time(time), value_len: VALUE_LEN };
            writes::blocking(engine, plan(FIRST_WARM_UP_ROW, self.time / 10), threads, 1)?;
            let written = writes::blocking(engine, plan(0, self.time), threads, 1)?;
            written.verify(engine)?;
            Ok(self.sample(written.rows().per_second()).latency(written.latency()))
        })
    }

    fn kills(&self) -> Result<Sample> {
        let settings = self.settings(Durability::Deferred);
        let victim = Victim { engine: self.engine, dir: self.dir.join("rows"), settings };
        let toll = victim.kill(self.kills, self.time / 10)?;
        Ok(self.sample(toll.lost as f64).note(format!("of {}, in {} kills", toll.acknowledged, self.kills)))
    }

    /// The mean time of a put and a flush, after `loaded` rows.
    fn flushes(&self, loaded: u64) -> Result<Sample> {
        self.open(Durability::Synced)?.close_after(|engine| {
            load(engine, loaded)?;
            engine.flush()?;
            counters::wait_for_quiet()?;
            let (mut rows, mut latencies) = (Rows::new(VALUE_LEN), Latencies::default());
            let start = Instant::now();
            while latencies.count() == 0 || start.elapsed() < self.time {
                let began = Instant::now();
                engine.write(rows.fill([loaded + latencies.count()]))?;
                engine.flush()?;
                latencies.record(began.elapsed());
            }
            let mean = start.elapsed().as_secs_f64() / latencies.count() as f64;
            reads::verify(engine, loaded..loaded + latencies.count(), VALUE_LEN)?;
            Ok(self.sample(mean * 1e6).latency(Latencies::percentiles(&[latencies])))
        })
    }

    fn range_and_point_deletes(&self, durability: Durability) -> Result<Vec<Sample>> {
        // The first half of a key is unique to it.
        let ranges = self.deletes("ranges", durability, |key| Deletion::Prefix(&key[..KEY_LEN / 2]))?;
        let points = self.deletes("points", durability, |key| Deletion::Key(key))?;
        Ok(vec![ranges, Sample { engine: format!("{} points", self.engine.name()), ..points }])
    }

    /// The time that it takes to replace every row by another, a commit for each, and to close.
    fn deletes(
        &self,
        folder: &str,
        durability: Durability,
        deletion: fn(&[u8]) -> Deletion,
    ) -> Result<Sample> {
        let open =
            || self.engine.open_store(&self.dir.join(folder), &self.settings(durability), Layout::Plain);
        let (store, commits) = (open()?, self.commits);
        load(&*store, commits)?;
        store.flush()?;

        let mut rows = Rows::new(VALUE_LEN);
        let (written_before, start) = (counters::bytes_written()?, Instant::now());
        for row in 0..commits {
            store.delete_and_put(deletion(&dataset::key(row)), rows.fill([commits + row]))?;
        }
        store.close()?;
        let elapsed = start.elapsed();
        let written = counters::bytes_written()? - written_before;

        let store = open()?;
        calls::walk_exactly(&*store, Walk::Iter, commits)?;
        reads::verify(&*store, commits..2 * commits, VALUE_LEN)?;
        store.close()?;
        let note = format!("wrote {}", Unit::Bytes.format(written as f64));
        Ok(self.sample(elapsed.as_secs_f64() * 1e6).note(note))
    }

    fn ingest(&self) -> Result<Sample> {
        let done = self
            .open(Durability::Synced)?
            .close_after(|engine| writes::ingest(engine, &self.dir, self.rows))?;
        Ok(self.sample(done.per_second()))
    }

    fn checkpoints(&self) -> Result<Sample> {
        self.open(Durability::Synced)?.close_after(|engine| load(engine, self.rows))?;
        let db: Db = open_db(&self.dir.join("rows"), &self.settings(Durability::Synced))?;
        let (table, loaded, is_done) =
            (db.table("rows")?, u64::from(db.durable_seq()), AtomicBool::new(false));
        let write = || {
            let mut rows = Rows::new(VALUE_LEN);
            (self.rows..).take_while(|_| !is_done.load(Relaxed)).try_for_each(|number| {
                let mut batch = Batch::new();
                rows.fill([number]).iter().for_each(|(key, value)| batch.put(&table, key, value));
                db.submit(batch).map(drop)
            })
        };
        let take = |number: u32| {
            thread::sleep(self.time / 10 + self.time / 20 * number);
            let (dir, start) = (self.dir.join(number.to_string()), Instant::now());
            anyhow::Ok((db.checkpoint(&dir)?, start.elapsed(), dir))
        };
        let (taken, written) = thread::scope(|scope| {
            let writer = scope.spawn(write);
            let taken: Result<Vec<(Seq, Duration, PathBuf)>> = (0..5).map(take).collect();
            is_done.store(true, Relaxed);
            (taken, writer.join())
        });
        written.expect("the writer does not panic")?;
        let mut slowest = Duration::ZERO;
        for (seq, time, dir) in taken? {
            let copy: Table = Options::new().access(Access::Read).open(dir)?.table("rows")?;
            let end = self.rows + u64::from(seq) - loaded;
            let holds = |number: u64| copy.get(dataset::key(number)).map(|value| value.is_some());
            ensure!(holds(0)? && holds(end - 1)? && !holds(end)?, "a checkpoint does not end at its commit");
            slowest = slowest.max(time);
        }
        Ok(self.sample(slowest.as_secs_f64() * 1e6))
    }
}

fn load(engine: &dyn Engine, rows: u64) -> Result<()> {
    let plan = Plan { first_row: 0, limit: Limit::Rows(rows), value_len: VALUE_LEN };
    writes::load(engine, plan, 1, writes::LOAD_BATCH).map(drop)
}
