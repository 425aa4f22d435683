//! Decides which cases run, on which databases and in what order.

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::args::{Args, Measure};
use super::case::{Case, Step};
use super::metrics;
use crate::commands::{crash, flags};
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::drivers::writes::LOAD_BATCH;
use crate::engines::{Durability, EngineKind, Settings, Tuning};
use crate::report::{Report, Sample, value_of};
use crate::system::messages::say;
use crate::system::{files, worker};

const LARGE_VALUE_LEN: usize = 16 << 10;

struct Schedule<'a> {
    args: &'a Args,
    report: Report,
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let rows = if args.wants(Measure::Budget) { args.budget_rows()[1] } else { args.rows };
    files::ensure_room_to_load(&args.contest.dir, rows * (KEY_LEN + VALUE_LEN) as u64)?;
    let mut schedule = Schedule { args, report: Report::new("data", metrics::all(args)) };
    for repeat in flags::repeats(args.repeats) {
        schedule.repeat(repeat)?;
    }
    schedule.report.finish(args, args.contest.machine())?.print(args.contest.json)
}

impl Schedule<'_> {
    fn repeat(&mut self, repeat: usize) -> Result<()> {
        let args = self.args;
        let field = args.contest.engines(repeat, |kind| kind != EngineKind::Surrealkv)?;
        let pair = args
            .contest
            .engines(repeat, |kind| matches!(kind, EngineKind::Ringwood | EngineKind::Rocksdb))?;
        for engine in field {
            let crash = args.wants(Measure::Reopen) && pair.contains(&engine);
            if args.wants_core() || crash {
                self.main_table(engine, crash)?;
            }
        }
        if args.wants(Measure::Large) {
            pair.iter().try_for_each(|&engine| self.large_values(engine))?;
        }
        if args.wants(Measure::Budget) {
            pair.iter().try_for_each(|&engine| self.small_budget(engine))?;
        }
        if args.wants(Measure::Paced) {
            self.paced(&pair)?;
        }
        Ok(())
    }

    /// A case on a new, empty folder, which lasts as long as the returned guard.
    fn case(&self, engine: EngineKind, step: Step) -> Result<(TempDir, Case)> {
        let args = self.args;
        let scratch = files::scratch(&args.contest.dir)?;
        let settings = Settings {
            durability: Durability::Unsynced,
            tuning: Tuning::Budget(args.memory),
            value_len: VALUE_LEN,
            ringwood: args.contest.ringwood,
        };
        let batch = if engine.is_btree() { args.btree_batch } else { LOAD_BATCH };
        let dir = scratch.path().to_owned();
        Ok((scratch, Case { dir, engine, settings, rows: args.rows, batch, effort: args.effort, step }))
    }

    fn perform(&mut self, case: &Case) -> Result<Vec<Sample>> {
        let samples =
            worker::run(case).with_context(|| format!("{:?} on {}", case.step, case.engine.name()))?;
        self.report.record(samples.iter().cloned());
        Ok(samples)
    }

    /// Loads one table and uses it for every measure that can share it.
    fn main_table(&mut self, engine: EngineKind, crash: bool) -> Result<()> {
        let args = self.args;
        let reads = [Measure::Get, Measure::Absent, Measure::Seek, Measure::Scan];
        let reads = reads.into_iter().filter(|&read| args.wants(read)).collect();
        let (_scratch, mut case) = self.case(engine, Step::LoadAndRead(reads))?;
        say(&format!("loading {} rows into {}", case.rows, engine.name()));
        self.perform(&case)?;

        // Not syncing is for the load only.
        case.settings.durability = Durability::Synced;
        if args.wants(Measure::Defaults) {
            let settings = Settings { tuning: Tuning::Stock, ..case.settings };
            self.perform(&Case { settings, step: Step::Defaults, ..case.clone() })?;
        }
        if args.wants(Measure::Cold) {
            self.perform(&Case { step: Step::Cold, ..case.clone() })?;
            // Straight after the engine that it is compared with, since a device's speed drifts.
            if engine == EngineKind::Ringwood {
                let (_scratch, device) = self.case(engine, Step::DeviceReads)?;
                self.perform(&device)?;
            }
        }
        if crash {
            let writer = Case { step: Step::WriteUntilKilled, batch: LOAD_BATCH, ..case.clone() };
            let rows = crash::kill_writer(&writer, args.kill_after)?;
            self.perform(&Case { step: Step::Reopen, rows, ..case })?;
        }
        Ok(())
    }

    fn large_values(&mut self, engine: EngineKind) -> Result<()> {
        let (_scratch, mut case) = self.case(engine, Step::Large)?;
        // As many bytes as the main table, in batches of at least a megabyte.
        let shrink =
            |rows: u64| (rows * (KEY_LEN + VALUE_LEN) as u64).div_ceil((KEY_LEN + LARGE_VALUE_LEN) as u64);
        case.rows = shrink(case.rows);
        case.batch = shrink(case.batch).max(64);
        case.settings.value_len = LARGE_VALUE_LEN;
        self.perform(&case).map(drop)
    }

    fn small_budget(&mut self, engine: EngineKind) -> Result<()> {
        let mut written = [0.0; 2];
        for (size, rows) in self.args.budget_rows().into_iter().enumerate() {
            let (_scratch, mut case) = self.case(engine, Step::Budget { size })?;
            case.rows = rows;
            case.settings.tuning = Tuning::Budget(self.args.small_memory);
            written[size] = value_of(metrics::BUDGET_WRITTEN[size], engine.name(), &self.perform(&case)?)?;
        }
        self.report.record([Sample::new(metrics::BUDGET_GROWTH, engine.name(), written[1] - written[0])]);
        Ok(())
    }

    fn paced(&mut self, engines: &[EngineKind]) -> Result<()> {
        let duration = self.args.paced_seconds;
        let rows_per_second = match self.args.paced_rate {
            Some(rate) => rate as f64,
            None => {
                let pacer = EngineKind::built()
                    .find(|&kind| kind == EngineKind::Rocksdb)
                    .unwrap_or(EngineKind::Ringwood);
                value_of(
                    metrics::TOP_RATE,
                    pacer.name(),
                    &self.perform_synced(pacer, Step::TopRate { duration: duration / 4 })?,
                )? / 2.0
            }
        };
        for &engine in engines {
            self.perform_synced(engine, Step::Paced { duration, rows_per_second })?;
        }
        Ok(())
    }

    fn perform_synced(&mut self, engine: EngineKind, step: Step) -> Result<Vec<Sample>> {
        let (_scratch, mut case) = self.case(engine, step)?;
        case.settings.durability = Durability::Synced;
        self.perform(&case)
    }
}
