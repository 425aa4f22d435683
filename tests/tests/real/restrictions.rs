//! Ways for a child to restrict itself, and to see how the engine's threads fare.

use crate::support::*;
use ringwood::Table;
use rustix::{
    process::{Pid, Resource, Rlimit, setrlimit},
    thread::{CapabilitySet, CpuSet, capabilities, sched_getaffinity, sched_setaffinity, set_capabilities},
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use std::{env, ops::Range};

pub fn limit(resource: Resource, most: usize) {
    setrlimit(resource, Rlimit { current: Some(most as u64), maximum: Some(most as u64) }).unwrap();
}

/// Makes this thread, and those that it starts, subject to limits from which root is exempt.
pub fn give_up(unwanted: CapabilitySet) {
    let mut sets = capabilities(None).unwrap();
    sets.effective.remove(unwanted);
    set_capabilities(None, sets).unwrap();
}

pub fn filter_all_threads(calls: &[i64], action: SeccompAction) {
    let rules = calls.iter().map(|&call| (call, vec![])).collect();
    let arch = env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, arch).unwrap();
    seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

pub fn allowed_cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

pub fn confine_thread(thread: Option<Pid>, cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    sched_setaffinity(thread, &set).unwrap();
}

pub fn shard_threads() -> impl Iterator<Item = Status> {
    Status::of_all_threads().filter(|thread| thread.field("Name") == "ringwood-shard")
}

/// Checks numbered rows with reads that the shards carry out, many at a time.
#[track_caller]
pub fn assert_many(table: &Table, numbers: Range<usize>, len: usize) {
    let values = table.get_many(numbers.clone().map(key)).unwrap();
    numbers.zip(values).for_each(|(number, value)| assert_value(Ok(value), noise(number, len)));
}
