//! What many trials have met and done.

use crate::output::messages::percent;
use ringwood::Activity;
use ringwood_trial::Report;
use std::{collections::BTreeMap, fmt::Display};

/// An odd multiplier, so that the digest depends on every seed's and on their order.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Default)]
pub struct Summary {
    pub seeds: u64,
    /// The seeds that flushed, compacted, moved a vnode and crashed at least three times.
    thorough: u64,
    digest: u64,
    faults: Tally<&'static str>,
    activities: Tally<Activity>,
    checks: Tally<&'static str>,
}

/// How often each thing happened, and in how many seeds.
struct Tally<K>(BTreeMap<K, (u64, u64)>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Copy + Ord + Display> Tally<K> {
    fn add(&mut self, counts: &BTreeMap<K, u64>) {
        for (&name, &count) in counts {
            let (times, seeds) = self.0.entry(name).or_default();
            *times += count;
            *seeds += u64::from(count > 0);
        }
    }

    fn lines(&self, title: &str, all_seeds: u64) -> Vec<String> {
        let line = |(name, (times, seeds)): (&K, &(u64, u64))| {
            format!("  {name}\t{times:>10}\t{:>8}", percent(*seeds as f64 / all_seeds as f64))
        };
        let heading = format!("{title}\t{:>10}\tof seeds", "times");
        [heading].into_iter().chain(self.0.iter().map(line)).chain(["\t\t".to_owned()]).collect()
    }
}

impl Summary {
    pub fn add(&mut self, report: &Report) {
        let did = |activity: &Activity| report.activities[activity] > 0;
        let has_reshaped = [Activity::Flush, Activity::Merge, Activity::VnodeMove].iter().all(did);
        self.seeds += 1;
        self.thorough += u64::from(has_reshaped && report.crashes >= 3);
        self.digest = self.digest.wrapping_mul(MIXER) ^ report.digest;
        self.faults.add(&report.faults);
        self.activities.add(&report.activities);
        self.checks.add(&report.checks);
    }

    pub fn lines(&self) -> Vec<String> {
        let thorough = percent(self.thorough as f64 / self.seeds.max(1) as f64);
        let totals = vec![
            format!("Seeds: {}", self.seeds),
            format!("Flushed, compacted, moved a vnode and crashed three times or more: {thorough}"),
            format!("Digest: {:016x}", self.digest),
        ];
        let faults = self.faults.lines("Faults injected", self.seeds);
        let paths = self.activities.lines("Paths reached", self.seeds);
        [faults, paths, self.checks.lines("Results checked", self.seeds), totals].concat()
    }
}
