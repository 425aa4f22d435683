//! `--ttl`, `--history` and `history`.

use std::time::{Duration, SystemTime};

use crate::support::Sandbox;

#[test]
fn rows_take_their_own_time_to_live_or_the_tables() {
    let sandbox = Sandbox::new();
    let start = SystemTime::now();
    for command in [
        "table create db t --ttl 2h",
        "put db t a default",
        "put db t b own --ttl 3d",
        "put db t c gone --ttl 0s",
    ] {
        sandbox.run(command).success();
    }
    sandbox.assert_rows(&[("a", "default"), ("b", "own")]);
    assert!(sandbox.run("table create db t --ttl 1m").stderr.contains("now has"));
    assert!(!sandbox.run("table create db t").stderr.contains("now has"));
    assert!(sandbox.run("table create db t --no-ttl").stderr.contains("ttl 60s, and now has"));

    let mut cursor = ringwood::Db::open(sandbox.path("db")).unwrap().table("t").unwrap().cursor();
    for hours in [2, 72] {
        cursor.next().unwrap();
        let put_at = cursor.deadline().unwrap() - Duration::from_secs(3600 * hours);
        assert!((start..SystemTime::now()).contains(&put_at));
    }
}

#[test]
fn history_lists_puts_and_deletes() {
    let sandbox = Sandbox::new();
    for command in
        ["table create db t --history 7d", "put db t k one", "put db t 6b 1bff --hex", "delete db t k"]
    {
        sandbox.run(command).success();
    }
    let output = sandbox.run("history db t k").success();
    let untimed = |line: &str| {
        let mut cells: Vec<&str> = line.split('\t').collect();
        humantime::parse_rfc3339(cells.remove(1)).unwrap();
        cells.join(" ")
    };
    assert_eq!(output.lines().map(untimed).collect::<Vec<_>>(), ["2 put one", r"3 put \x1b\xff", "4 delete"]);
    let last: serde_json::Value =
        sandbox.run("history db t k --json").success().lines().last().unwrap().parse().unwrap();
    assert_eq!(
        last,
        serde_json::json!({"seq": 4, "time": last["time"], "before_hex": "1bff", "after": null})
    );
    assert_eq!(sandbox.run("history db t other").status, Some(1));

    sandbox.run("put db plain k v").success();
    sandbox.run("history db plain k").assert_error(&["keeps no history"]);
}

#[test]
fn a_bad_time_creates_nothing() {
    let sandbox = Sandbox::new();
    for (command, phrase) in [
        ("put db t k v --ttl 60", "unit"),
        ("table create db t --ttl 0s", "more than zero"),
        ("table create db t --ttl 1h --history 1h", "cannot be used with"),
    ] {
        sandbox.run(command).assert_error(&[phrase]);
        assert!(!sandbox.path("db").exists(), "{command}");
    }
}

#[test]
fn a_tables_times_change_only_when_asked() {
    let sandbox = Sandbox::new();
    sandbox.run("table create db t --ttl 1m").success();
    sandbox.run("table create db audited --history 2m").success();
    let listed = sandbox.run("table list db").success();
    assert!(listed.contains("ttl 60s") && listed.contains("history 120s"), "{listed}");
    for table in ["t", "audited"] {
        assert_eq!(sandbox.run(&format!("table create db {table}")).stderr, "");
        sandbox.run(&format!("put db {table} k v")).success();
        sandbox.pipe(&format!("load db {table} - --key k"), "k\na\n").success();
    }
    sandbox.run("table create db audited --no-ttl").success();
    assert_eq!(sandbox.run("table list db").success(), listed);

    assert!(sandbox.run("table create db t --no-ttl").stderr.contains("now has"));
    assert_eq!(sandbox.run("table list db").success(), listed.replace(", ttl 60s", ""));
}
