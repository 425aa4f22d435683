//! `ringwood simulate`

use std::process::Command;

fn simulate(arguments: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringwood"));
    let output = command.arg("simulate").args(arguments.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn the_report_depends_on_the_seeds_and_not_on_the_threads() {
    let (status, report) = simulate("--seeds 6 --threads 1");
    assert_eq!(status, Some(0), "{report}");
    for expected in ["power cut", "vnode move", "recoveries checked", "Seeds: 6", "Digest: ", "Passed"] {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(simulate("--seeds 6 --threads 4").1, report);
    assert_ne!(simulate("--seeds 6 --seed 1").1, report);
}

#[test]
fn a_seed_runs_alone_and_can_show_its_steps() {
    let (status, report) = simulate("--seed 3 --steps");
    assert_eq!(status, Some(0), "{report}");
    assert!(
        report.contains("\n  1. ") && report.contains(". Configure(") && report.contains("Seeds: 1\n"),
        "{report}"
    );
}

#[test]
fn impossible_ranges_of_seeds_are_refused() {
    for arguments in ["--seeds 0", "--threads 0", "--seed 18446744073709551615 --seeds 2"] {
        assert_eq!(simulate(arguments), (Some(2), String::new()));
    }
}
