//! The trials of `ringwood simulate`, in which an oracle checks every guarantee.

use ringwood::{
    Activity,
    sim::{Fault, Report, Trial},
};

fn passed(trial: &Trial) -> Report {
    let report = trial.run();
    if let Some(violation) = &report.violation {
        panic!("{violation}\n{}", trial.shrink());
    }
    report
}

#[test]
fn long_runs_with_every_fault_keep_every_guarantee() {
    crate::for_seeds(100, |seed| drop(passed(&Trial::new(seed))));
}

#[test]
fn trials_reach_the_paths_that_need_long_lives_or_rivals() {
    let reports: Vec<Report> = (0..100).map(|seed| Trial::new(seed).run()).collect();
    let reaches = |is_it: &dyn Fn(&Report) -> bool| reports.iter().any(is_it);
    for activity in [Activity::SegmentRecycling, Activity::Precedence] {
        assert!(reaches(&|report| report.activities[&activity] > 0), "{activity:?}");
    }
    for check in [
        "failed swaps checked",
        "futures parked",
        "futures dropped",
        "async changes to tables",
        "errors: Closed",
        "purges checked",
        "times of the past checked",
        "followers of lost commits refused",
        "verified after a crash",
        "verified after closing",
    ] {
        assert!(reaches(&|report| report.checks.contains_key(check)), "{check}");
    }
}

#[test]
fn one_seed_gives_one_run() {
    assert_eq!(Trial::new(1).run(), Trial::new(1).run());
    assert_ne!(Trial::new(1).run().digest, Trial::new(2).run().digest);
}

/// Strikes at each request of one run in turn, and then again during the recovery.
fn strike_at_every_step(seed: u64, fault: Fault) {
    let is_spared = |step: &u64| {
        let report = passed(&Trial::with_fault(seed, fault, *step));
        // The one power cut that every trial ends with is not the fault.
        report.faults[&*fault.to_string()] == u64::from(fault == Fault::PowerCut)
    };
    assert!((0..).find(is_spared) > Some(100));
}

#[test]
fn a_power_cut_at_every_step() {
    crate::for_seeds(1, |seed| strike_at_every_step(seed, Fault::PowerCut));
}

#[test]
fn a_kill_at_every_step() {
    crate::for_seeds(1, |seed| strike_at_every_step(seed + 100, Fault::Kill));
}

#[test]
fn an_io_error_at_every_step() {
    crate::for_seeds(1, |seed| strike_at_every_step(seed + 200, Fault::IoError));
}
