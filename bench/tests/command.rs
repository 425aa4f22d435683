//! The command, end to end, at tiny sizes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Output, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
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

#[test]
fn operations_reports_each_measure() {
    let metrics = metrics("operations", "--engines ringwood --rows 3k --repeats 1");
    assert_eq!(names(&metrics), "transfers contended counter deferred ingest checkpoint");
    assert!(metrics.iter().all(|metric| result_of("ringwood", metric)["value"].as_f64().unwrap() > 0.0));
}

#[test]
fn commit_reports_each_load_and_repeat() {
    let metrics = metrics(
        "commit",
        "--engines ringwood --loads pipelined,threads-16,tasks,simulated --rows 2k --repeats 2",
    );
    assert_eq!(names(&metrics), "threads-16 tasks pipelined simulated");
    for metric in &metrics {
        let result = result_of("ringwood", metric);
        assert_eq!(result["repeats"].as_array().unwrap().len(), 2);
        assert!(
            result["latency"]["p50_us"].as_f64().unwrap() <= result["latency"]["max_us"].as_f64().unwrap()
        );
    }
    let commits_per_sync = metrics[3]["results"][0]["value"].as_f64().unwrap();
    assert!((1.0..=64.0).contains(&commits_per_sync), "{commits_per_sync}");
}

#[test]
fn data_reports_each_measure() {
    let metrics = metrics(
        "data",
        "--engines ringwood --measures all --rows 2k \
         --memory 64MiB --small-memory 32MiB --warm-up 0.01 --paced-seconds 0.1 --kill-after 0.1",
    );
    assert_eq!(
        names(&metrics),
        "load get absent seek scan defaults cold space written written-large budget-written budget-resident \
         budget-written-10x budget-resident-10x budget-growth top-rate paced reopen"
    );
}

#[test]
fn ring_judges_every_target() {
    let metrics: Vec<Value> = metrics("ring", "--rows 2560 --repeats 1 --memory 64MiB --warm-up 0.01");
    assert_eq!(
        names(&metrics),
        "balance-big-endian balance-text balance-little-endian balance-little-endian-256 balance-time-uuid \
         balance-random order load load-caller load-md5 pipelined pipelined-caller pipelined-md5 \
         get get-caller get-md5"
    );
    let targets: Vec<&Value> =
        metrics.iter().flat_map(|metric| metric["targets"].as_array().unwrap()).collect();
    assert_eq!(targets.len(), 6 + 1 + 3 * 3);
    assert!(targets.iter().all(|target| target["met"].is_boolean()));

    // Fixed vnodes put keys with one first byte on one of the 8 shards, and a cycling first byte evenly.
    let fixed = |metric: &Value| result_of("fixed vnodes", metric)["value"].as_f64();
    assert_eq!([0, 1, 2, 3].map(|shape| fixed(&metrics[shape]).unwrap()), [8.0, 8.0, 1.0, 8.0]);
}

#[test]
fn a_failed_case_is_an_error_and_still_cleans_up() {
    let output = run("data", "--engines ringwood --measures load --rows 1k --memory 1KiB");
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stdout.is_empty());
}

#[test]
fn ycsb_runs_and_checks_every_workload() {
    let metrics = metrics("ycsb", "--engines ringwood --records 300 --clients 4 --repeats 1 --memory 64MiB");
    assert_eq!(names(&metrics), "a b c d e f");
}

#[test]
fn a_sweep_has_the_device_beside_each_point_unless_the_rate_is_fixed() {
    let sweep =
        |flags: &str| metrics("sweep", &format!("--engines ringwood --repeats 1 --writers 2 {flags}"));
    let sizes = sweep("--over value-size --at 10,5KiB,10");
    assert_eq!(names(&sizes), "value-size-10 value-size-5KiB");
    assert_eq!(result_of("device", &sizes[1])["note"], "12 KiB O_DSYNC, 1 in flight");

    let paced = sweep("--over rate --at 1k");
    assert_eq!(paced[0]["results"].as_array().unwrap().len(), 1);
    assert_eq!(paced[0]["results"][0]["value"], paced[0]["results"][0]["latency"]["p99_us"]);
}

#[test]
fn the_probe_ends_in_advice() {
    let log = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let probe =
        document("probe", &format!("--repeats 1 --file-size 16MiB --log-dir {}", log.path().display()));
    assert_eq!(fs::read_dir(log.path()).unwrap().count(), 0);
    assert_eq!(probe["metrics"][0]["name"], "dsync-4k");
    assert_eq!(probe["sync_4k_median_us"], probe["metrics"][0]["results"][0]["latency"]["p50_us"]);
    assert!(probe["expected_writes_per_second"]["threads-64"].as_f64().unwrap() > 0.0);
    let topics = [0, 1, 2, 3].map(|index| probe["advice"][index]["topic"].as_str().unwrap());
    assert_eq!(topics, ["Sync window", "Shards", "Log disk", "Expect"]);
    assert!(probe["advice"][3]["text"].as_str().unwrap().contains("for a log in --log-dir"));
    assert_eq!(probe["advice"][4]["topic"], "Noise");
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

#[test]
fn a_report_compares_runs_and_keeps_their_text_as_text() {
    const MARKUP: &str = "</text><script>alert(1)</script>\u{1}\u{9b}\u{ffff}";
    let dir = tempfile::tempdir().unwrap();
    let mut results = document("commit", "--engines ringwood --loads threads-1,threads-16 --repeats 1");
    results["machine"]["cpu"] = MARKUP.into();
    results["finished"] = MARKUP.into();
    results["parameters"]["note"] = MARKUP.into();
    results["advice"] = serde_json::json!([{ "topic": MARKUP, "text": MARKUP, "is_warning": false }]);
    let metric = &mut results["metrics"][0];
    for pointer in ["/title", "/point/plot", "/point/axis", "/point/at", "/results/0/engine"] {
        *metric.pointer_mut(pointer).unwrap() = MARKUP.into();
    }
    metric["results"][0]["value"] = 1e308.into();
    for (name, value) in [("before.json", 1000), ("after.json", 2500)] {
        results["metrics"][1]["results"][0]["value"] = value.into();
        results["parameters"]["rows"] = value.into();
        fs::write(dir.path().join(name), format!("\u{feff}{results}")).unwrap();
    }
    let report = |flags: &str| {
        let mut command = Command::new(PROGRAM);
        command.current_dir(&dir).args(["report", "before.json", "after.json"]).args(flags.split(' '));
        command.output().unwrap()
    };
    let html = String::from_utf8(report("--output - --plots plots").stdout).unwrap();
    let svg = fs::read_to_string(dir.path().join("plots/commit-latency-16-threads.svg")).unwrap();
    assert!(svg.contains("ringwood · after") && html.contains(&svg));
    assert!(html.contains("2.50×") && html.contains("&lt;script&gt;"));
    assert!(!html.contains("<script") && !html.contains(['\u{1}', '\u{9b}', '\u{ffff}']));
    assert!(
        html.contains("<td>rows</td><td>1000</td><td>2500</td>".replace("<td>", "<td class=\"\">").as_str())
    );

    // Its own array is a valid input, and measures with other titles are not compared.
    let mut both: Value = serde_json::from_slice(&report("--json").stdout).unwrap();
    both[1]["metrics"][1]["title"] = "another".into();
    fs::write(dir.path().join("both.json"), both.to_string()).unwrap();
    let mut command = Command::new(PROGRAM);
    command.current_dir(&dir).args(["report", "both.json", "--output", "-"]);
    let html = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(html.contains("both 2") && !html.contains("2.50×"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(command.stdout(writer).status().unwrap().success(), "a closed pipe is an error");

    assert_eq!(report("--output ./after.json").status.code(), Some(2));
    assert!(fs::read_to_string(dir.path().join("after.json")).unwrap().ends_with('}'));
}
