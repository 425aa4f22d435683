//! The command, end to end, at tiny sizes.

mod failures;
mod measures;
mod report;

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_ringwood-bench");

/// Also checks that the command leaves the folder as it found it.
fn run(subcommand: &str, flags: &str) -> Output {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let bystander = dir.path().join("bystander");
    fs::write(&bystander, "untouched").unwrap();
    let mut command = Command::new(PROGRAM);
    let output = command.arg(subcommand).arg(dir.path()).args(flags.split_whitespace()).output().unwrap();
    assert_eq!(fs::read_to_string(bystander).unwrap(), "untouched");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1, "a scratch folder was left behind");
    output
}

fn document(subcommand: &str, flags: &str) -> Value {
    let output = run(subcommand, &format!("--seconds 0.02 --json {flags}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn metrics(subcommand: &str, flags: &str) -> Vec<Value> {
    document(subcommand, flags)["metrics"].as_array().unwrap().clone()
}

fn result_of<'a>(engine: &str, metric: &'a Value) -> &'a Value {
    metric["results"].as_array().unwrap().iter().find(|result| result["engine"] == engine).unwrap()
}

fn names(metrics: &[Value]) -> String {
    metrics.iter().map(|metric| metric["name"].as_str().unwrap()).collect::<Vec<&str>>().join(" ")
}
