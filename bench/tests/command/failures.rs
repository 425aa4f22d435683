//! Refusals and interrupts, which must leave nothing behind.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{PROGRAM, run};

#[test]
fn a_failed_case_is_an_error_and_still_cleans_up() {
    let output = run("data", "--engines ringwood --measures load --rows 1k --memory 1KiB");
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stdout.is_empty());
}

#[test]
fn a_missing_folder_is_refused_and_not_made() {
    let dir = tempfile::tempdir().unwrap();
    let typo = dir.path().join("typo/deep");
    let as_log = run("probe", &format!("--log-dir {}", typo.display()));
    for output in [as_log, Command::new(PROGRAM).arg("ycsb").arg(&typo).output().unwrap()] {
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("typo/deep: No such file"));
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn rows_that_cannot_fit_are_refused() {
    for (subcommand, flags) in [
        ("ycsb", "--records 1000000M"),
        ("data", "--rows 1000000M"),
        ("ring", "--rows 1000000M"),
        ("operations", "--rows 1000000M"),
        ("values", "--total 1000TiB"),
        ("tenants", "--rows 1000000M"),
        ("commit", "--loads pipelined --rows 1000000M"),
    ] {
        let output = run(subcommand, flags);
        assert!(String::from_utf8_lossy(&output.stderr).contains("free, and this needs"), "{subcommand}");
    }
}

#[test]
fn a_signal_to_the_command_alone_ends_its_worker() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut command = Command::new(PROGRAM);
    command.arg("ycsb").arg(dir.path()).args("--records 10 --rate 10 --seconds 60".split(' '));
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let soon = |is_so: &mut dyn FnMut() -> bool| {
        (0..3000).any(|_| {
            sleep(Duration::from_millis(10));
            is_so()
        })
    };
    // Only the worker makes files in the scratch folder.
    assert!(soon(&mut || walkdir::WalkDir::new(&dir).min_depth(2).into_iter().next().is_some()));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(soon(&mut || child.try_wait().unwrap().is_some()), "it waits for its worker's whole run");
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn an_interrupted_probe_cleans_up() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut command = Command::new(PROGRAM);
    command.arg("probe").arg(dir.path()).args(["--file-size", "16MiB"]).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    progress.find(|line| line.starts_with("repeat 1")).unwrap();
    assert_ne!(fs::read_dir(dir.path()).unwrap().count(), 0);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(progress.last().unwrap(), "error: interrupted");
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}
