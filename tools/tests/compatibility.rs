//! Dumps written by earlier releases, which every later one must restore.
//!
//! A release's dump is never changed. To add one, run these tests and copy `target/tmp/everything.dump`.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use assert_cmd::Command;
use ringwood::key::{VarLong, VarString};
use ringwood::{Batch, Db, Options, Partitioner, TableOptions, ValueEncoding};
use tempfile::TempDir;

const DUMPS: [&[u8]; 1] = [include_bytes!("compatibility/0.1.0.dump")];
const RETENTION: u64 = 1 << 20;
const AGES: Duration = Duration::new(1000 * 365 * 86_400, 1000);

type Row = (Vec<u8>, Vec<u8>, Option<SystemTime>);
type Contents = Vec<(String, TableOptions, Vec<Row>)>;

fn everything() -> Contents {
    let by = |partitioner| TableOptions::new().partitioner(partitioner);
    let row = |key: &[u8], value: &[u8], deadline| (key.to_vec(), value.to_vec(), deadline);
    let one = || vec![row(b"\x03ada\x07", b"1815", None)];
    let wide = by(Partitioner::Murmur3).key_layout("var-string,var-long".parse().unwrap()).partition_parts(1);
    let sessions = vec![row(b"for ever", b"a", None), row(b"lasting", b"b", Some(UNIX_EPOCH + AGES))];
    let tables = [
        ("empty \"é\"", TableOptions::new(), vec![]),
        ("hash-prefix", by(Partitioner::HashPrefix).history(AGES), one()),
        ("md5", by(Partitioner::Md5).ordered_index(true), one()),
        ("plain", TableOptions::new(), vec![row(b"", b"", None), row(b"\xff\0", &[b'x'; 3000], None)]),
        ("sessions", TableOptions::new().ttl(AGES), sessions),
        ("wide", wide, one()),
    ];
    tables.map(|(name, options, rows)| (name.to_owned(), options, rows)).into()
}

fn contents(db: &Db) -> Contents {
    let read = |name: String| {
        let table = db.table(&name).unwrap();
        let (mut cursor, mut rows) = (table.cursor(), Vec::new());
        while let Some((key, value)) = cursor.next().unwrap() {
            rows.push((key.to_vec(), value.to_vec(), cursor.deadline()));
        }
        (name, table.options(), rows)
    };
    db.table_names().into_iter().map(read).collect()
}

fn ringwood(dir: &TempDir, arguments: [&str; 3]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringwood"));
    command.current_dir(dir).args(arguments);
    command
}

fn assert_restores(dump: &[u8]) {
    let dir = TempDir::new().unwrap();
    ringwood(&dir, ["restore", "db", "-"]).write_stdin(dump).assert().success();
    let db = Db::open(dir.path().join("db")).unwrap();
    assert_eq!((contents(&db), db.stats().change_retention), (everything(), RETENTION));
}

#[test]
fn the_dump_of_each_release_is_restored() {
    DUMPS.into_iter().for_each(assert_restores);
}

#[test]
fn typed_tables_from_the_first_release_hold_postcard() {
    let dir = TempDir::new().unwrap();
    ringwood(&dir, ["restore", "db", "-"]).write_stdin(DUMPS[0]).assert().success();
    let db = Db::open(dir.path().join("db")).unwrap();
    assert_eq!(db.table("wide").unwrap().options().given_value_encoding(), Some(ValueEncoding::Postcard));
    let options = TableOptions::new().partitioner(Partitioner::Murmur3).partition_parts(1);
    let wide = db.typed_table::<(VarString, VarLong), [u8; 4]>("wide", options).unwrap();
    assert_eq!(wide.iter().next().unwrap().unwrap().1, *b"1815");
}

#[test]
fn this_release_dumps_the_same_contents() {
    let dir = TempDir::new().unwrap();
    let db = Options::new().change_retention(RETENTION).open(dir.path().join("db")).unwrap();
    let mut batch = Batch::new();
    for (name, options, rows) in everything() {
        let table = db.table_with(&name, options).unwrap();
        rows.into_iter().for_each(|(key, value, deadline)| batch.put_until(&table, key, value, deadline));
    }
    db.write(batch).and_then(|_| db.close()).unwrap();
    let dump = ringwood(&dir, ["dump", "db", "-"]).unwrap().stdout;
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("everything.dump"), &dump).unwrap();
    assert_restores(&dump);
}

#[test]
fn an_unknown_version_is_refused_by_name_and_nothing_is_made() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("newer.dump"), [&b"RINGWDMP"[..], &7001u32.to_le_bytes(), b"?"].concat())
        .unwrap();
    let refusal = ringwood(&dir, ["restore", "db", "newer.dump"]).assert().code(2);
    let message = String::from_utf8_lossy(&refusal.get_output().stderr);
    assert!(message.contains("newer.dump") && message.contains("format version 7001"), "{message}");
    assert!(!dir.path().join("db").exists());
}
