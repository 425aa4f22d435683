//! Each command reports what it was asked to.

use std::fs;

use serde_json::Value;

use crate::{document, metrics, names, result_of, run};

#[test]
fn operations_reports_each_measure() {
    let metrics = metrics(
        "operations",
        "--engines ringwood --rows 3k --commits 50 --threads 2,8 --kills 1 --repeats 1",
    );
    assert_eq!(
        names(&metrics),
        "transfers contended-2 contended-8 counter deferred-1 deferred-8 kills flush flush-loaded range-deletes \
         synced-range-deletes ingest checkpoint"
    );
    let mut speeds = metrics.iter().filter(|metric| metric["name"] != "kills");
    assert!(speeds.all(|metric| result_of("ringwood", metric)["value"].as_f64().unwrap() > 0.0));
}

#[test]
fn the_deferred_puts_of_every_engine_survive_kills() {
    let metrics = metrics("operations", "--measures kills --kills 3 --repeats 1");
    for result in metrics[0]["results"].as_array().unwrap() {
        assert!(result["note"].as_str().unwrap().ends_with("in 3 kills"), "{result}");
        assert_eq!(result["value"], 0.0, "{result}");
    }
}

#[test]
fn values_reports_each_pass_beside_the_device() {
    let metrics = metrics("values", "--engines ringwood --sizes 16KiB --modes deferred --total 2MiB");
    assert_eq!(
        names(&metrics),
        "16384-deferred-load 16384-deferred-load-written 16384-deferred-overwrite 16384-deferred-overwrite-written"
    );
    for rate in [&metrics[0], &metrics[2]] {
        assert!(
            ["ringwood", "device"].iter().all(|name| result_of(name, rate)["value"].as_f64().unwrap() > 0.0)
        );
    }
    assert_eq!(metrics[1]["targets"][0]["bound"]["at_most"], 1.15);
}

#[test]
fn threads_are_judged_against_the_bare_loop_and_a_slow_disk_against_its_limit() {
    let metrics = metrics("commit", "--engines ringwood --loads threads-16,slow-disk --repeats 1");
    let baselines = |metric: &Value| -> Vec<Value> {
        let targets = metric["targets"].as_array().unwrap().iter();
        targets.filter_map(|target| target["against"].get("engine").cloned()).collect()
    };
    assert_eq!(baselines(&metrics[0]), ["bare loop"]);
    assert_eq!(baselines(&metrics[1]), ["device"]);
}

#[test]
fn tenants_reports_each_measure() {
    let flags =
        "--engines ringwood --databases 2 --threads 4 --rows 5k --memory 64MiB --idle 0.01 --repeats 1";
    let metrics = metrics("tenants", flags);
    assert_eq!(
        names(&metrics),
        "open-2 threads-2 more-threads-2 descriptors-2 open-20 threads-20 more-threads-20 descriptors-20 \
         idle-memory idle-descriptors idle-disk puts zipfian-puts load load-memory \
         neighbour-commits neighbour-gets create reopen"
    );
    let value = |engine: &str, name: &str| {
        let metric: &Value = metrics.iter().find(|metric| metric["name"] == name).unwrap();
        result_of(engine, metric)["value"].as_f64().unwrap()
    };
    assert_eq!(value("ringwood", "open-20"), 0.0, "some databases failed");
    for name in ["idle-disk", "puts", "zipfian-puts", "load", "neighbour-gets", "create", "reopen"] {
        assert!(value("ringwood", name) > 0.0, "{name}");
    }
    assert!(value("device", "puts") > 0.0 && value("device", "zipfian-puts") > 0.0);
}

#[test]
fn the_survey_runs_the_groups_that_are_named() {
    let flags =
        "--engines ringwood --only calls/reads,calls/deletes,keys,tables,open --shrink 2000 --memory 64MiB";
    let metrics = metrics("survey", flags);
    let mut parts: Vec<&str> =
        metrics.iter().map(|metric| metric["name"].as_str().unwrap().split_once(':').unwrap().0).collect();
    parts.dedup();
    assert_eq!(parts, ["calls/deletes", "calls/reads", "keys/8B", "keys/1KiB", "tables", "open"]);
    assert!(metrics.iter().all(|metric| result_of("ringwood", metric)["value"].as_f64().unwrap() > 0.0));
}

#[test]
fn a_soak_checks_each_life() {
    let output = run("soak", "--duration 2s --rows 1k --json");
    let soak: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && soak["fault"].is_null(), "{soak}");
    assert!(!soak["lives"].as_array().unwrap().is_empty());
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
    assert_eq!(paced[0]["targets"][0]["bound"]["at_most"], 1.0);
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
