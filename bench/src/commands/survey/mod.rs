//! `ringwood-bench survey`: every call and every awkward shape of work, with RocksDB beside each.

mod case;
mod parts;
mod session;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use serde::Serialize;

use super::flags::{self, Contest};
use super::parse;
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::engines::EngineKind::{self, Ringwood, Rocksdb};
use crate::report::{Metric, Report, Sample, table};
use crate::system::{files, messages, worker};
pub use case::Case;
use case::{Line, Task};
use parts::{COMMANDS, HUGE, PARTS, Part};

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Every call and every awkward shape of work, beside RocksDB",
    long_about = "Every call and every awkward shape of work, beside RocksDB.\n\n\
        Each part of a group runs on new databases, in a process of its own. Both engines get the same memory \
        and durability, and every row that is read is checked. A ratio above 1 means that Ringwood is better.",
    after_help = "Examples:\n  \
        ringwood-bench survey /mnt/disk --rounds 3\n  \
        ringwood-bench survey /mnt/disk --only calls/reads,zipfian --engines ringwood --seconds 2\n  \
        ringwood-bench survey /mnt/disk --only huge --rows 100M"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    contest: Contest,
    /// The groups or parts to run, separated by commas [default: all but huge, and commands only with --command]
    #[arg(long, value_delimiter = ',', value_name = "GROUPS", value_parser = PossibleValuesParser::new(parts::names()))]
    only: Vec<String>,
    /// How long to measure each rate, after a warm-up of a third of that
    #[arg(long, default_value = "0.3", value_parser = parse::seconds)]
    seconds: Duration,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "1", visible_alias = "repeats")]
    rounds: NonZeroUsize,
    /// The rows of the group named huge
    #[arg(long, default_value = "100M", value_parser = parse::count)]
    rows: u64,
    /// Divide the size of every other table by this, for a quick look
    #[arg(long, default_value = "1", value_name = "DIVISOR")]
    shrink: NonZeroU64,
    /// Each engine's memory [default: a quarter of the machine's, as in Ringwood]
    #[arg(long, value_name = "SIZE", value_parser = parse::size)]
    memory: Option<usize>,
    /// The `ringwood` command, for the group named commands
    #[arg(long, value_name = "PATH")]
    command: Option<PathBuf>,
}

impl Args {
    fn chooses(&self, part: &Part) -> bool {
        let is_named = self.only.iter().any(|name| name == part.name || name == part.group());
        let is_usual = part.name != HUGE && (part.group() != COMMANDS || self.command.is_some());
        is_named || self.only.is_empty() && is_usual
    }
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let machine = args.contest.machine();
    let parts: Vec<&Part> = PARTS.iter().filter(|part| args.chooses(part)).collect();
    let find =
        |path: &PathBuf| path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
    let command = args.command.as_ref().map(find).transpose()?;
    ensure!(
        command.is_some() || parts.iter().all(|part| part.group() != COMMANDS),
        "{COMMANDS} needs --command"
    );
    let has_huge = parts.iter().any(|part| part.name == HUGE);
    let huge_bytes = if has_huge { args.rows * (KEY_LEN + VALUE_LEN) as u64 } else { 0 };
    files::ensure_room_to_load(&args.contest.dir, huge_bytes.max(parts::MOST_BYTES / args.shrink))?;
    let is_surveyed = |engine: EngineKind| matches!(engine, Ringwood | Rocksdb);
    let mut report = Report::new("survey", Vec::new());
    for round in flags::repeats(args.rounds) {
        let engines = args.contest.engines(round, is_surveyed)?;
        ensure!(engines.iter().copied().all(is_surveyed), "the survey runs only ringwood and rocksdb");
        for part in &parts {
            for &engine in &engines {
                let scratch = files::scratch(&args.contest.dir)?;
                let case = Case {
                    task: Task::Measure(part.name.to_owned()),
                    engine,
                    dir: scratch.path().into(),
                    time: args.seconds,
                    huge_rows: args.rows,
                    shrink: args.shrink,
                    memory: args.memory.unwrap_or(machine.memory_bytes as usize / 4),
                    command: command.clone(),
                    ringwood: args.contest.ringwood,
                };
                let lines =
                    worker::run(&case).with_context(|| format!("{} on {}", part.name, engine.name()))?;
                for Line { title, unit, value } in lines {
                    let name = format!("{}: {title}", part.name);
                    report.declare(Metric::new(&name, &name, unit));
                    report.record([Sample::new(&name, engine.name(), value)]);
                }
            }
        }
    }
    let document = report.finish(args, machine)?;
    match table::side_by_side(&document.metrics, Rocksdb.name()) {
        Some(table) if !args.contest.json => Ok(messages::print(&table.markdown())?),
        _ => document.print(args.contest.json),
    }
}
