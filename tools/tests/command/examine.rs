//! `verify`, `salvage` and `inspect`.

use std::fs;

use crate::support::Sandbox;

/// Rows `0000` to `2999` in one run, whose name it returns.
fn flushed(sandbox: &Sandbox) -> String {
    let rows: String =
        (0..3000u64).map(|row| format!("{row:04},{:x}\n", row.wrapping_mul(u64::MAX / 7919))).collect();
    sandbox.load(format!("k,v\n{rows}"), "--key k --value v --shards 1").success();
    sandbox.run("ring show db t --shards 1").success();
    let mut names = fs::read_dir(sandbox.path("db")).unwrap().map(|entry| entry.unwrap().file_name());
    format!("db/{}", names.find(|name| name.as_encoded_bytes().ends_with(b".run")).unwrap().display())
}

#[test]
fn a_sound_database_is_verified_and_salvaged_whole() {
    let sandbox = Sandbox::new();
    flushed(&sandbox);
    sandbox.run("put db t logged value").success();
    let output = sandbox.run("verify db").success();
    assert!(output.contains("1 commit in the log") && output.ends_with("No damage found.\n"), "{output}");
    assert_eq!(
        sandbox.run("salvage db new").success(),
        "table \"t\": 3001 rows\nRecovered 3001 rows in 1 table into new. Nothing was lost.\n"
    );
    assert_eq!(sandbox.run("scan new t").success(), sandbox.run("scan db t").success());
}

#[test]
fn damage_is_placed_and_its_keys_are_listed() {
    let sandbox = Sandbox::new();
    let run = flushed(&sandbox);
    let mut bytes = fs::read(sandbox.path(&run)).unwrap();
    [15_000, 40_000].into_iter().for_each(|offset| bytes[offset] ^= 1);
    fs::write(sandbox.path(&run), bytes).unwrap();
    let negative = |command: &str| {
        let outcome = sandbox.run(command);
        assert_eq!(outcome.status, Some(1), "{}", outcome.stderr);
        let output = String::from_utf8(outcome.stdout).unwrap();
        assert_eq!(output.matches(&format!("{run} at offset ")).count(), 2, "{output}");
        output
    };
    negative("verify db");
    negative(&format!("inspect {run}"));

    let output = negative("salvage db new");
    let lost = output.lines().filter_map(|line| line.strip_prefix("  lost: keys after "));
    let bounds: Vec<Vec<&str>> = lost.map(|line| line.split('"').collect()).collect();
    assert_eq!(bounds.len(), 2, "{output}");
    let is_kept = |key: &String| !bounds.iter().any(|bounds| bounds[1] < &**key && &**key < bounds[3]);
    let rows = sandbox.run("scan new t").success();
    assert!(rows.lines().map(|line| &line[..4]).eq((0..3000).map(|row| format!("{row:04}")).filter(is_kept)));
}

#[test]
fn inspect_escapes_what_users_stored() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t 1b5b324a ff0a --hex").success();
    fs::copy(sandbox.path("db/log/000000000001.seg"), sandbox.path("alone")).unwrap();
    let output = sandbox.run("inspect alone").success();
    assert!(output.contains("  table 1 \"\\x1b[2J\": \"\\xff\\n\"\n  commit 2\n"), "{output}");
}

#[test]
fn mistakes_are_errors_and_create_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t k v").success();
    sandbox.run("put other t k v").success();
    fs::write(sandbox.path("text"), "hello").unwrap();
    for (command, phrase) in [
        ("verify absent", "no database"),
        ("salvage absent new", "no database"),
        ("salvage db db/../db/new", "inside the database"),
        ("salvage db other", "not empty"),
        ("inspect absent", "no file"),
        ("inspect text", "not a Ringwood file"),
        ("inspect db", "is a directory"),
    ] {
        sandbox.run(command).assert_error(&[phrase]);
    }
    assert!(!["absent", "new", "db/new"].iter().any(|name| sandbox.path(name).exists()));
}
