//! `ringwood-bench tenants`: many databases in one process.

mod case;
mod footprint;
mod hosted;
mod measure;
mod scale;
mod speed;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;

use super::flags::{self, Contest};
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::engines::EngineKind::{self, Ringwood, Rocksdb};
use crate::report::Report;
use crate::system::{files, worker};
pub use case::Case;
use case::Subject;
use measure::Measure;
use scale::Scale;

/// RocksDB flushes only the instance that is being written to. So unless its memtables' half of the budget holds
/// a batch for every instance, a stall may never end.
const LEAST_ROCKSDB_SHARE: usize = 512 << 10;

#[derive(Debug, Serialize, clap::Args)]
#[command(
    about = "Many databases in one process: what each costs, and how they share the machine",
    long_about = "Many databases in one process: what each costs, and how they share the machine.\n\n\
        Ringwood's databases share one runtime. RocksDB's share one block cache, write buffer manager and Env. \
        Each measure runs on new databases, in a process of its own. Every commit is durable, and what was \
        written is read back and checked.",
    after_help = "Examples:\n  \
        ringwood-bench tenants /mnt/disk\n  \
        ringwood-bench tenants /mnt/disk --measures puts,zipfian-puts --databases 1000 --threads 256\n  \
        ringwood-bench tenants /mnt/disk --measures load,neighbour --memory 1GiB --rows 40M"
)]
pub struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    contest: Contest,
    /// What to measure, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    measures: Vec<Measure>,
    #[command(flatten)]
    #[serde(flatten)]
    scale: Scale,
    /// How often to run everything; results are medians
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
}

impl Args {
    fn engines(&self, repeat: usize) -> Result<Vec<EngineKind>> {
        let can_share = |engine: EngineKind| matches!(engine, Ringwood | Rocksdb);
        let engines: Vec<EngineKind> = self.contest.engines(repeat, can_share)?;
        ensure!(engines.iter().copied().all(can_share), "only ringwood and rocksdb can run this");
        Ok(engines)
    }

    fn ensure_load_fits(&self) -> Result<()> {
        let Scale { databases, rows, memory, .. } = self.scale;
        files::ensure_room_to_load(&self.contest.dir, rows * (KEY_LEN + VALUE_LEN) as u64)?;
        let least: usize = databases * LEAST_ROCKSDB_SHARE;
        ensure!(
            memory >= least || !self.engines(0)?.contains(&Rocksdb),
            "rocksdb needs a --memory of {} to load {databases} databases",
            ByteSize(least as u64)
        );
        Ok(())
    }
}

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    let measures: Vec<Measure> = flags::chosen(&args.measures);
    if measures.contains(&Measure::Load) {
        args.ensure_load_fits()?;
    }
    let mut report = Report::new("tenants", Vec::new());
    for repeat in flags::repeats(args.repeats) {
        let engines: Vec<EngineKind> = args.engines(repeat)?;
        for &measure in &measures {
            for scale in measure.scales(args.scale) {
                measure.metrics(scale).into_iter().for_each(|metric| report.declare(metric));
                let device = measure.has_device_row().then_some(Subject::Device);
                for subject in engines.iter().copied().map(Subject::Engine).chain(device) {
                    let scratch = files::scratch(&args.contest.dir)?;
                    let (dir, ringwood) = (scratch.path().into(), args.contest.ringwood);
                    report.record(worker::run(&Case { measure, subject, dir, scale, ringwood })?);
                }
            }
        }
    }
    report.finish(args, args.contest.machine())?.print(args.contest.json)
}
