//! `dump`, `restore`, `checkpoint`, `compact` and `stats`.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use ringwood::{Access, Batch, Db, Options, Partitioner, TableOptions, ValueEncoding};

use crate::support::Sandbox;

/// A table of each kind, with keys and values that are awkward to write down.
fn populate(sandbox: &Sandbox) {
    let db = Options::new().change_retention(1 << 20).open(sandbox.path("db")).unwrap();
    let (hashed, day) = (TableOptions::new().partitioner(Partitioner::Murmur3), Duration::new(86_400, 7));
    let mut batch = Batch::new();
    for (name, options) in [
        ("plain \"\n", TableOptions::new()),
        ("hashed", hashed.clone().ttl(day)),
        ("indexed", hashed.clone().ordered_index(true).ttl(day)),
        ("audited", TableOptions::new().history(day)),
    ] {
        let table = db.table_with(name, options).unwrap();
        (0..=255).for_each(|byte: u8| batch.put(&table, [byte, 0], [byte].repeat(byte.into())));
        batch.put_until(&table, "", "", None);
        batch.put(&table, "large", vec![0xfe; 300_000]);
    }
    batch.put_with_ttl(&db.table("hashed").unwrap(), "far off", "", Duration::MAX);
    let typed = hashed.key_layout("uuid,var-long:desc".parse().unwrap()).partition_parts(1);
    db.table_with("empty", typed).unwrap();
    db.write(batch).unwrap();
    db.close().unwrap();
}

type Rows = Vec<(Vec<u8>, Option<SystemTime>, Vec<u8>)>;

fn contents(sandbox: &Sandbox, dir: &str) -> (u64, Vec<(String, TableOptions, Rows)>) {
    let db = Options::new().access(Access::Read).open(sandbox.path(dir)).unwrap();
    let read = |name: String| {
        let table = db.table(&name).unwrap();
        let (mut cursor, mut rows) = (table.cursor(), Vec::new());
        while let Some((key, value)) = cursor.next().unwrap().map(|(key, value)| (key.into(), value.into())) {
            rows.push((key, cursor.deadline(), value));
        }
        (name, table.options(), rows)
    };
    (db.stats().change_retention, db.table_names().into_iter().map(read).collect())
}

#[test]
fn a_dump_restores_to_the_same_tables_rows_and_deadlines() {
    let sandbox = Sandbox::new();
    populate(&sandbox);
    assert!(sandbox.run("dump db file").stderr.contains("\"audited\" are left out"));
    assert_eq!(sandbox.run("restore new file").success(), "Restored 1033 rows in 5 tables.\n");
    assert!(contents(&sandbox, "new") == contents(&sandbox, "db"));
    assert!(!sandbox.path("new/unfinished-restore").exists());

    sandbox.pipe("restore piped - --log-dir log", sandbox.run("dump new").stdout).success();
    assert!(sandbox.path("log/OWNER").exists());
    assert!(sandbox.run("dump piped -").stdout == fs::read(sandbox.path("file")).unwrap());
    sandbox.run("verify piped").success();
}

#[test]
fn a_dump_carries_each_tables_value_encoding() {
    let sandbox = Sandbox::new();
    let encodings = [("a", Some(ValueEncoding::Cbor)), ("b", Some(ValueEncoding::Postcard)), ("c", None)];
    let db = Db::open(sandbox.path("db")).unwrap();
    for (name, encoding) in encodings {
        let options = TableOptions::new().key_layout("var-long".parse().unwrap());
        db.table_with(name, encoding.into_iter().fold(options, TableOptions::value_encoding)).unwrap();
    }
    db.close().unwrap();
    sandbox.pipe("restore new -", sandbox.run("dump db").stdout).success();
    let db = Db::open(sandbox.path("new")).unwrap();
    for (name, encoding) in encodings {
        assert_eq!(db.table(name).unwrap().options().given_value_encoding(), encoding);
    }
}

/// The example in `docs/command.md`.
#[test]
fn a_dump_is_as_documented_and_any_change_to_it_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("put db users ada 1815").success();
    let dump = sandbox.run("dump db").stdout;
    let table = br#"{"name":"users","partitioner":"byte-ordered","key_types":null,"partition_parts":null,"ordered_index":false,"ttl":null,"history":null}"#;
    let row = b"\x03\0\0\0\x04\0\0\0\0\0\0\0\0\0\0\0ada1815";
    let mut covered = b"RINGWDMP\x01\0\0\0".to_vec();
    let mut pieces = vec![covered.clone()];
    for (tag, payload) in [(b'D', &br#"{"change_retention":0}"#[..]), (b'T', table), (b'R', row), (b'E', b"")]
    {
        let record = [&[tag][..], &(payload.len() as u32).to_le_bytes(), payload].concat();
        covered.extend(&record);
        pieces.push([&record[..], &crc32fast::hash(&covered).to_le_bytes()].concat());
    }
    assert_eq!(dump, pieces.concat());

    let refuse = |bytes: &[u8], phrase: &str| {
        sandbox.pipe("restore new -", bytes).assert_error(&[phrase]);
        assert!(!sandbox.path("new").exists());
    };
    refuse(b"key,value\n", "not a Ringwood dump");
    refuse(&[b"RINGWDMP\x02", &dump[9..]].concat(), "version 2");
    refuse(&dump.repeat(2), "past its end");
    refuse(&pieces[..4].concat(), "ends too soon");
    refuse(&[&pieces[..3], &pieces[4..]].concat().concat(), "damaged");
    for at in (12..dump.len()).step_by(11) {
        refuse(&dump[..at], "ends too soon");
        refuse(&[&dump[..at], &[dump[at] ^ 0x80], &dump[at + 1..]].concat(), "Cannot restore");
    }
}

#[test]
fn nothing_is_overwritten_but_an_earlier_dump() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t k v").success();
    sandbox.run("dump db file").success();
    sandbox.run("dump db file").success();
    sandbox.run("dump db db/MANIFEST").assert_error(&["not a dump"]);
    sandbox.run("dump db /dev/full").assert_error(&["No space"]);
    sandbox.run("restore db file").assert_error(&["not empty"]);
    sandbox.run("put other t k v").success();
    sandbox.run("checkpoint other db").assert_error(&["holds a database"]);
    sandbox.assert_rows(&[("k", "v")]);
}

#[test]
fn a_dump_that_is_killed_leaves_the_earlier_one_and_nothing_else() {
    let sandbox = Sandbox::new();
    populate(&sandbox);
    sandbox.run("dump db file").success();
    let state = || (fs::read_dir(sandbox.path("")).unwrap().count(), fs::read(sandbox.path("file")).unwrap());
    let before = state();
    // Passing the limit on a file's size is a fatal signal.
    let script =
        ["-c", r#"ulimit -c 0; ulimit -f 8; exec "$0" dump db file"#, env!("CARGO_BIN_EXE_ringwood")];
    let output = Command::new("sh").args(script).current_dir(sandbox.path("")).output().unwrap();
    assert!(!output.status.success() && state() == before);
}

#[test]
fn a_checkpoint_can_be_brought_up_to_date() {
    let sandbox = Sandbox::new();
    for (value, last) in [("old", 2), ("new", 3)] {
        sandbox.run(&format!("put db t k {value}")).success();
        assert_eq!(
            sandbox.run("checkpoint db copy").success(),
            format!("copy holds every commit through {last}.\n")
        );
        assert_eq!(sandbox.run("get copy t k").success(), format!("{value}\n"));
    }
}

#[test]
fn commands_that_only_read_work_beside_a_reader() {
    let sandbox = Sandbox::new();
    sandbox.run("table create db t --history 1h").success();
    sandbox.run("put db t k v").success();
    let _reader = Options::new().access(Access::Read).open(sandbox.path("db")).unwrap();
    for command in [
        "get db t k",
        "scan db t",
        "history db t k",
        "table list db",
        "stats db",
        "dump db file",
        "checkpoint db copy",
    ] {
        sandbox.run(command).success();
    }
    assert_eq!(sandbox.run("get copy t k").success(), "v\n");
    sandbox.run("compact db").assert_error(&["in use"]);
    for command in ["stats absent", "compact absent", "dump absent", "checkpoint absent new"] {
        sandbox.run(command).assert_error(&["no database"]);
    }
}

#[test]
fn stats_show_what_compact_frees() {
    let sandbox = Sandbox::new();
    let db = Db::open(sandbox.path("db")).unwrap();
    db.table("t").unwrap().ingest((0..100u32).map(|row| (row.to_be_bytes(), [1; 1000]))).unwrap();
    db.close().unwrap();
    sandbox.run("delete db t 00000007 --hex").success();
    let stats = || sandbox.run("stats db --json --shards 3").success().parse::<serde_json::Value>().unwrap();
    let before = stats();
    sandbox.run("compact db").success();
    let after = stats();
    assert_eq!([&before["flushed_seq"], &before["last_seq"], &after["flushed_seq"]], [2, 3, 3]);
    assert_eq!(before["row_bytes"].as_u64().unwrap() - after["row_bytes"].as_u64().unwrap(), 1005);
    assert_eq!([&after["commits"], &after["group_size_p50"]], [1, 1]);
    assert_eq!(after["shard_loads"].as_array().unwrap().len(), 3);
    assert!(
        sandbox.run("stats db").success().lines().any(|line| line.split_whitespace().eq(["tables", "1"]))
    );
}
