//! The trials of `ringwood simulate`, in which an oracle checks every guarantee.

use ringwood::{Activity, sim::Fault};
use ringwood_trial::{Report, Trial};

fn passed(trial: &Trial) -> Report {
    let report = trial.run();
    if let Some(violation) = &report.violation {
        panic!("{trial:?}: {violation}\n{}", trial.shrink());
    }
    report
}

#[test]
fn long_runs_keep_every_guarantee_and_reach_the_rare_paths() {
    let reports: Vec<Report> = (0..100).map(|seed| passed(&Trial::new(seed))).collect();
    let reaches = |is_it: &dyn Fn(&Report) -> bool| reports.iter().any(is_it);
    for activity in [
        Activity::SegmentRecycling,
        Activity::Precedence,
        Activity::RangeExpansion,
        Activity::ValuesWrittenOnce,
        Activity::LogOverlap,
    ] {
        assert!(reaches(&|report| report.activities[&activity] > 0), "{activity:?}");
    }
    for check in [
        "failed swaps checked",
        "kills of deferred writes checked",
        "futures parked",
        "futures dropped",
        "async changes to tables",
        "errors: Closed",
        "purges checked",
        "times of the past checked",
        "followers of lost commits refused",
        "verified after a crash",
        "verified after closing",
        "neighbours: calls beside a stuck disk",
        "neighbours: errors of a full disk",
        "neighbours: errors after a panic",
        "neighbours: recoveries with writes in doubt",
        "runtime: sums checked",
        "runtime: empty after closing",
    ] {
        assert!(reaches(&|report| report.checks.contains_key(check)), "{check}");
    }
}

#[test]
fn one_seed_gives_one_run() {
    assert_eq!(Trial::new(1).run(), Trial::new(1).run());
    assert_ne!(Trial::new(1).run().digest, Trial::new(2).run().digest);
}

/// Strikes at each request of a run, one at a time, and then again during the recovery. `SEEDS=10` takes ten runs.
fn strike_at_every_step(first_seed: u64, fault: Fault) {
    let seeds = std::env::var("SEEDS").map_or(1, |text| text.parse().expect("a number"));
    for seed in (first_seed..).take(seeds) {
        let is_spared = |step: &u64| {
            let report = passed(&Trial::with_fault(seed, fault, *step));
            // The one power cut that every trial ends with is not the fault.
            report.faults[fault.name()] == u64::from(fault == Fault::PowerCut)
        };
        assert!((0..).find(is_spared) > Some(100));
    }
}

#[test]
#[ignore = "slow"]
fn a_power_cut_at_every_step() {
    strike_at_every_step(0, Fault::PowerCut);
}

#[test]
#[ignore = "slow"]
fn a_kill_at_every_step() {
    strike_at_every_step(100, Fault::Kill);
}

#[test]
fn an_io_error_at_every_step() {
    strike_at_every_step(200, Fault::IoError);
}
