//! One engine under one load of durable writes, on a new database in a process of its own.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::flags::Site;
use crate::dataset::{FIRST_WARM_UP_ROW, KEY_LEN, VALUE_LEN};
use crate::device::{self, Pattern};
use crate::drivers::{Limit, Plan, Throughput, Written, simulated, writes};
use crate::engines::{self, Durability, Engine, EngineKind, RingwoodFlags, Settings, Tuning};
use crate::report::{BARE_LOOP, DEVICE, Report, Sample, Unit};
use crate::system::worker::{self, Job};
use crate::system::{counters, files};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    pub metric: String,
    pub engine: EngineKind,
    pub shape: Shape,
    pub value_len: usize,
    pub limit: Limit,
    pub warm_up: Duration,
    pub ringwood: RingwoodFlags,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Shape {
    /// The bare device, each of whose operations counts as this many rows or bytes.
    Device {
        pattern: Pattern,
        worth: u64,
    },
    WakeUps {
        threads: usize,
    },
    /// Threads that only share syncs, each as large as a row from all of them.
    BareLoop {
        threads: usize,
    },
    Simulated {
        writers: u64,
        seed: u64,
    },
    /// Measures rows per second.
    Writes(Writers),
    /// Measures the bytes per second that reach the device.
    Bandwidth(Writers),
    /// Measures the 99th percentile of latency.
    Paced {
        threads: usize,
        rows_per_second: u64,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Writers {
    Threads(usize),
    Tasks(usize),
    RowsInFlight(usize),
}

/// A trial and its scratch folders.
#[derive(Serialize, Deserialize)]
pub struct Case {
    trial: Trial,
    dir: PathBuf,
    log_dir: Option<PathBuf>,
}

impl Trial {
    /// Ringwood with values of the usual length, after a warm-up of a tenth of the `duration`.
    pub fn new(metric: &str, shape: Shape, duration: Duration, ringwood: RingwoodFlags) -> Self {
        let (limit, warm_up) = (Limit::Time(duration), duration / 10);
        let (engine, value_len) = (EngineKind::Ringwood, VALUE_LEN);
        Self { metric: metric.to_owned(), engine, shape, value_len, limit, warm_up, ringwood }
    }

    /// The most that the device allows these writers: all their rows in each write, and no time between writes.
    pub fn device_limit(&self) -> Option<(Pattern, u64)> {
        const MOST_BYTES: usize = 4 << 20;
        let (pattern, worth) = match self.shape {
            Shape::Writes(Writers::Threads(rows) | Writers::Tasks(rows) | Writers::RowsInFlight(rows)) => {
                let row_len = KEY_LEN + self.value_len;
                let rows = rows.min(MOST_BYTES / row_len).max(1);
                (Pattern::log_write(rows * row_len), rows)
            }
            Shape::Bandwidth(_) => (Pattern::BANDWIDTH, Pattern::BANDWIDTH.size),
            _ => return None,
        };
        Some((pattern, worth as u64))
    }

    /// Runs it on each engine, and then measures the device's limit.
    pub fn compare(&self, engines: &[EngineKind], site: &Site, report: &mut Report) -> Result<()> {
        for &engine in engines {
            report.record([Self { engine, ..self.clone() }.run(site)?]);
        }
        if let Some((pattern, worth)) = self.device_limit() {
            // With nothing to flush or compact, the device needs less time.
            let (shape, limit) = (Shape::Device { pattern, worth }, self.limit.shrunk(2));
            report.record([Self { shape, limit, ..self.clone() }.run(site)?]);
        }
        Ok(())
    }

    /// A run for a time ends early rather than fill the disk.
    pub fn run(mut self, site: &Site) -> Result<Sample> {
        let data = files::scratch(&site.common.dir)?;
        let log = site.log_dir.as_deref().map(files::scratch).transpose()?;
        let row_len = (KEY_LEN + self.value_len) as u64;
        let certain_rows = if let Limit::Rows(rows) = self.limit { rows } else { 0 };
        let room = files::ensure_room_to_load(&site.common.dir, certain_rows.saturating_mul(row_len))?;
        let log_room = site.log_dir.as_deref().map(|dir| files::ensure_room_to_load(dir, 0)).transpose()?;
        if let Limit::Time(_) = self.limit {
            // A row may be in the log, a run and a compaction's output, and warming up may write as many again.
            let bytes = (room / 8).min(log_room.unwrap_or(u64::MAX) / 2);
            self.limit = self.limit.at_most((bytes / row_len).max(1));
        }
        let log_dir = log.as_ref().map(|log| log.path().to_owned());
        let case = Case { trial: self, dir: data.path().to_owned(), log_dir };
        worker::run(&case).with_context(|| format!("{} on {}", case.trial.metric, case.trial.engine.name()))
    }
}

impl Job for Case {
    const WORKER: &'static str = "trial";
    type Output = Sample;

    fn perform(self) -> Result<Sample> {
        let Trial { ref metric, engine, shape, value_len, limit, warm_up, ringwood } = self.trial;
        let duration = limit.time().unwrap_or(warm_up);
        let sample = |value: f64| Sample::new(metric, engine.name(), value);
        let log_dir = self.log_dir.as_ref().unwrap_or(&self.dir);
        match shape {
            Shape::Device { pattern, worth } => {
                let measured = device::Disk::open(log_dir, pattern.usual_file_bytes(), ringwood.io_path())?
                    .run(pattern, duration)?;
                Ok(measured.sample(metric, worth).note(pattern.to_string()))
            }
            Shape::WakeUps { threads } => {
                Ok(Sample::new(metric, DEVICE, device::wake_ups(threads, duration)?.per_second()))
            }
            Shape::BareLoop { threads } => {
                let group_bytes = threads * (KEY_LEN + value_len);
                let (commits, waiting) = device::bare_commits(log_dir, threads, group_bytes, duration)?;
                Ok(Sample::new(metric, BARE_LOOP, commits.per_second())
                    .note(format!("{waiting:?}").to_lowercase()))
            }
            Shape::Simulated { writers, seed } => {
                let run = simulated::group_commit(writers, Duration::from_millis(8), value_len, seed)?;
                Ok(sample(run.commits_per_sync).latency(run.latency).note("simulated time".to_owned()))
            }
            Shape::Writes(writers) => self.measure(
                |engine, plan| drive(engine, plan, writers),
                |written, _| Ok(sample(written.rows().per_second()).timeline(written.timeline())),
            ),
            Shape::Bandwidth(writers) => self.measure(
                |engine, plan| drive(engine, plan, writers),
                |written, bytes| {
                    let values = Unit::BytesPerSecond.format(written.rows().per_second() * value_len as f64);
                    let rate = Throughput { count: bytes, ..written.rows() }.per_second();
                    Ok(sample(rate).note(format!("for {values} of values")))
                },
            ),
            Shape::Paced { threads, rows_per_second } => self.measure(
                |engine, plan| writes::paced(engine, plan, threads, 1, rows_per_second as f64),
                |written, _| {
                    let latency = written.latency().context("no commit fell due")?;
                    let note = written.rows().held_of(rows_per_second as f64);
                    Ok(sample(latency.p99_us).timeline(written.timeline()).note(note))
                },
            ),
        }
    }
}

impl Case {
    /// `judge` also gets the bytes that the process wrote meanwhile.
    fn measure(
        &self,
        write: impl Fn(&dyn Engine, Plan) -> Result<Written>,
        judge: impl FnOnce(&Written, u64) -> Result<Sample>,
    ) -> Result<Sample> {
        let Trial { engine, value_len, limit, warm_up, ringwood, .. } = self.trial;
        if let (Some(log_dir), EngineKind::Ringwood) = (&self.log_dir, engine) {
            engines::create_with_log(&self.dir, log_dir)?;
        }
        let settings =
            Settings { durability: Durability::Synced, tuning: Tuning::Tuned, value_len, ringwood };
        engine.open(&self.dir, &settings)?.close_after(|engine| {
            engine.age_log()?;
            let brief = limit.count().map_or(Limit::Time(warm_up), |rows| Limit::Either(warm_up, rows));
            write(engine, Plan { first_row: FIRST_WARM_UP_ROW, limit: brief, value_len })?;

            // Some kernels lack this counter, and only a trial of bandwidth is the worse for it.
            let bytes_written = || counters::bytes_written().unwrap_or(0);
            let before = bytes_written();
            let written = write(engine, Plan { first_row: 0, limit, value_len })?;
            let sample = judge(&written, bytes_written() - before)?.latency(written.latency());
            let note = sample.note.clone().or_else(|| engine.describe());
            written.verify(engine)?;
            Ok(sample.note(note))
        })
    }
}

fn drive(engine: &dyn Engine, plan: Plan, writers: Writers) -> Result<Written> {
    match writers {
        Writers::Threads(threads) => writes::blocking(engine, plan, threads, 1),
        Writers::Tasks(tasks) => writes::tasks(engine, plan, tasks),
        Writers::RowsInFlight(rows) => writes::in_flight(engine, plan, rows),
    }
}
