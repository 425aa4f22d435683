//! `put`, `get` and `delete`, and what all commands share.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::Sandbox;

#[test]
fn a_row_is_put_replaced_and_deleted() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("put db t ada 1815").success(), "");
    assert_eq!(sandbox.run("get db t ada").success(), "1815\n");
    sandbox.run("put db t ada -1").success();
    assert_eq!(sandbox.run("get db t ada").success(), "-1\n");
    for _ in 0..2 {
        assert_eq!(sandbox.run("delete db t ada").success(), "");
    }
    let absent = sandbox.run("get db t ada");
    assert_eq!((absent.status, absent.stdout), (Some(1), Vec::new()));
}

#[test]
fn binary_data_comes_back_exactly() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t 6b 00FF0a5c --hex").success();
    assert_eq!(sandbox.run("get db t 6b --hex").success(), "00ff0a5c\n");
    assert_eq!(sandbox.run("get db t 0x6B --hex").success(), "00ff0a5c\n");
    assert_eq!(sandbox.run("get db t k").stdout, b"\0\xff\n\\\n");

    assert!(sandbox.command("put db t").arg(OsStr::from_bytes(b"\xfe")).arg("v").status().unwrap().success());
    assert_eq!(sandbox.run("get db t fe --hex").success(), "76\n");
}

#[test]
fn a_refused_put_creates_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t abc 00 --hex").assert_error(&["\"abc\" is not hexadecimal"]);
    let long_key = "k".repeat(ringwood::limits::MAX_KEY + 1);
    sandbox.run(&format!("put db t {long_key} v")).assert_error(&["The key has", "limit"]);
    sandbox.run(&format!("put db {long_key} k v")).assert_error(&["a table's name"]);
    sandbox.run("put db t k v --shards 0").assert_error(&["--shards"]);
    sandbox.run("put db t k v --memory lots").assert_error(&["--memory"]);
    assert!(!sandbox.path("db").exists());
}

#[test]
fn only_put_and_load_create_anything() {
    let sandbox = Sandbox::new();
    let commands = ["get data typo k", "scan data typo", "delete data typo k"];
    for command in commands {
        sandbox.run(command).assert_error(&["data"]);
        assert!(!sandbox.path("data").exists());
    }
    sandbox.run("put data users k v").success();
    for command in commands.repeat(2) {
        sandbox.run(command).assert_error(&["no table \"typo\". Its tables: \"users\"."]);
    }
}

#[test]
fn database_options_reach_the_engine() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t k v --shards 3 --memory 64MiB --log-dir log").success();
    assert_ne!(fs::read_dir(sandbox.path("log")).unwrap().count(), 0);
    assert_eq!(sandbox.run("--shards 1 get db t k").success(), "v\n");
}

#[test]
fn messages_carry_no_control_characters() {
    let sandbox = Sandbox::new();
    for command in ["load db t \x1b[2J\u{9b} --key k", "\x1b[2J\u{9b}", "get \x1b[2J\u{9b} t k"] {
        let outcome = sandbox.run(command);
        outcome.assert_error(&[]);
        assert!(!outcome.stderr.contains(['\x1b', '\u{9b}']), "{:?}", outcome.stderr);
    }
}

#[test]
fn each_command_has_help_with_an_example() {
    let sandbox = Sandbox::new();
    for command in ["put", "get", "delete", "scan", "load"] {
        let help = sandbox.run(&format!("{command} --help")).success();
        assert!(help.contains(&format!("Examples:\n  ringwood {command} ")), "{help}");
    }
}
