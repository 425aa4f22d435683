//! Decides which cases run and in what order. Rivals run back to back, since a machine's speed drifts.

use anyhow::{Context, Result};

use super::args::{Args, Measure};
use super::case::{Case, Step};
use super::keys::KeyShape;
use super::metrics::{self, BYTE_ORDERED, HASH_ALONE, MD5, Operation, PARTITIONERS};
use super::rates;
use crate::commands::flags::{repeats, rotated};
use crate::dataset::{KEY_LEN, VALUE_LEN};
use crate::engines::{Durability, RingwoodFlags, Settings, Tuning};
use crate::report::{Report, Sample, value_of};
use crate::system::{files, worker};

/// A million hashes in all.
const HASH_ROUNDS: u64 = 1000;

pub fn run(args: &Args) -> Result<()> {
    worker::survive_interrupts()?;
    files::ensure_room_to_load(&args.common.dir, args.rows * (KEY_LEN + VALUE_LEN) as u64)?;
    let mut report = Report::new("ring", metrics::all());
    for repeat in repeats(args.repeats) {
        let mut samples: Vec<Sample> = Vec::new();
        for step in steps(args, repeat) {
            let measured: Vec<Sample> = perform(args, step)?;
            report.record(measured.iter().cloned());
            samples.extend(measured);
        }
        for operation in [metrics::LOAD, metrics::PIPELINED, metrics::GET] {
            if samples.iter().any(|sample| sample.metric == operation.caller) {
                report.record(md5_added(operation, &samples)?);
            }
        }
    }
    report.finish(args, args.common.machine())?.print(args.common.json)
}

fn steps(args: &Args, repeat: usize) -> Vec<Step> {
    let partitioners = || rotated(repeat, PARTITIONERS).into_iter().map(str::to_owned);
    let then_get: bool = args.wants(Measure::Get);
    let mut steps: Vec<Step> = Vec::new();
    if args.wants(Measure::Balance) {
        steps.extend(KeyShape::ALL.map(Step::Balance));
    }
    if args.wants(Measure::Order) {
        steps.extend(rotated(repeat, [true, false].map(|is_sequential| Step::Order { is_sequential })));
    }
    if args.wants(Measure::Load) || then_get {
        steps.extend(partitioners().map(|partitioner| Step::Load { partitioner, then_get }));
    }
    if args.wants(Measure::Pipelined) {
        steps.extend(partitioners().map(|partitioner| Step::Pipelined { partitioner }));
    }
    steps
}

fn perform(args: &Args, step: Step) -> Result<Vec<Sample>> {
    let flags: RingwoodFlags = args.common.ringwood;
    let (tuning, ringwood): (Tuning, RingwoodFlags) = match step {
        Step::Balance(_) => (Tuning::Stock, RingwoodFlags { shards: Some(args.balance_shards), ..flags }),
        _ => (Tuning::Budget(args.memory), flags),
    };
    let settings = Settings { durability: Durability::Synced, tuning, value_len: VALUE_LEN, ringwood };
    let scratch = files::scratch(&args.common.dir)?;
    let case = Case { dir: scratch.path().to_owned(), settings, rows: args.rows, effort: args.effort, step };
    worker::run(&case).with_context(|| format!("{:?}", case.step))
}

/// What MD5 added within one repeat's `samples`, beside what the hash costs alone.
fn md5_added(operation: Operation, samples: &[Sample]) -> Result<[Sample; 2]> {
    let caller = |partitioner: &str| value_of(operation.caller, partitioner, samples);
    Ok([
        Sample::new(operation.md5_added, MD5, caller(MD5)? - caller(BYTE_ORDERED)?),
        Sample::new(operation.md5_added, HASH_ALONE, rates::md5_nanos(HASH_ROUNDS)?),
    ])
}
