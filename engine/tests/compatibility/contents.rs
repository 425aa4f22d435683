//! What the databases hold. Their deadlines are long past or centuries away.

use ringwood::{
    Db, Iter, Operation, Partitioner, Result, Table, TableOptions, TypedTable, Value, ValueEncoding,
    key::{Desc, KeyLayout, TimeUuid, Uuid, VarString},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    ops::Bound::{Excluded, Included},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

const DAY: Duration = Duration::from_secs(86_400);
pub const AGES: Duration = Duration::new(500 * 365 * 86_400, 1000);
pub const RETENTION: u64 = 1 << 20;
pub const MANY: u16 = 7000;
pub const LONG_KEYS: u8 = 40;
pub const NAMES: [&str; 5] = ["", "ada", "grace", "joan", "mary"];
/// History escapes the zero.
pub const REVISED: &str = "re\0vised";
/// The last commit before the feed was turned on.
const FEED_FLOOR: u64 = 110;

/// Counted from the start of 2020, when the writing began.
pub fn day(days: u32) -> SystemTime {
    UNIX_EPOCH + DAY * (18_262 + days)
}

pub fn far_future() -> SystemTime {
    day(365_000) + Duration::from_micros(1)
}

pub fn numbered(n: u32) -> String {
    format!("key {n:03}")
}

/// Neighbours differ only at the end, so their fences are long.
pub fn long_key(n: u8) -> Vec<u8> {
    [&[n / 20][..], &[b'k'; 1000], &[n]].concat()
}

pub fn noise(len: usize) -> Vec<u8> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(1), next).take(len).map(|state| (state >> 24) as u8).collect()
}

/// Each with the keys that it is left with, in the order of a scan.
pub fn hashed_tables() -> [(&'static str, TableOptions, &'static [&'static str]); 3] {
    let by = |partitioner| TableOptions::new().partitioner(partitioner);
    [
        ("hash-prefix", by(Partitioner::HashPrefix), &["grace", "ada", "mary", "", "joan"]),
        ("md5", by(Partitioner::Md5).ordered_index(true), &["", "ada", "grace", "mary"]),
        ("murmur3", by(Partitioner::Murmur3), &["", "joan", "ada", "mary", "grace"]),
    ]
}

/// Tables of one key each, with the type and the value of each of its parts.
pub fn key_types() -> [(&'static str, Vec<(String, &'static str)>); 2] {
    let delimited = [
        ("fixed-long", "-5"),
        ("fixed-long-le", "258"),
        ("var-long", "70000"),
        ("var-signed-long", "-70000"),
        ("var-string", "naïve"),
        ("sized-blob", "00ff"),
        ("terminated-string", "a\0b"),
        ("terminated-blob", "0001ff"),
        ("uuid", "01234567-89ab-4def-8123-456789abcdef"),
        ("timeuuid", "01234567-89ab-1def-8123-456789abcdef"),
    ];
    let parts = |order: &str, (last, value): (&str, _)| {
        let leading = delimited.iter().map(|&(part, value)| (format!("{part}{order}"), value));
        leading.chain([(last.to_owned(), value)]).collect()
    };
    [("ascending", parts("", ("string", "end"))), ("descending", parts(":desc", ("blob", "e0d0")))]
}

pub fn layout_of<'a>(parts: &[(String, &'a str)]) -> (KeyLayout, Vec<&'a str>) {
    let (types, values): (Vec<_>, _) = parts.iter().cloned().unzip();
    (types.join(",").parse().unwrap(), values)
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Post {
    text: String,
    score: Option<i64>,
}

pub fn post(n: u32) -> Post {
    Post { text: format!("post {n}"), score: Some(-300 * i64::from(n)) }
}

pub fn post_id(n: u32) -> Uuid {
    Uuid::from_fields(n, 0, 0x11ea, &[0x80, 0, 1, 2, 3, 4, 5, 6])
}

pub fn timeline(db: &Db) -> Result<TypedTable<(VarString, Desc<TimeUuid>), Post>> {
    db.typed_table("timeline", TableOptions::new().partitioner(Partitioner::Murmur3).partition_parts(1))
}

pub type Row = (Vec<u8>, Vec<u8>);

pub fn row(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Row {
    (key.as_ref().into(), value.as_ref().into())
}

pub fn rows(iter: Iter) -> Vec<Row> {
    iter.map(Result::unwrap).map(|(key, value)| row(key, value)).collect()
}

/// Checks a table's options, and its rows both by scanning and by their keys.
#[track_caller]
fn check(db: &Db, name: &str, options: TableOptions, expected: impl IntoIterator<Item = Row>) -> Table {
    let (table, expected) = (db.existing_table(name).unwrap().unwrap(), Vec::from_iter(expected));
    assert_eq!(table.options(), options);
    assert_eq!(rows(table.iter()), expected, "in {name}");
    for (key, value) in expected {
        assert_eq!(table.get(key).unwrap().as_deref(), Some(&*value), "in {name}");
    }
    table
}

fn deadlines(table: &Table) -> Vec<Option<SystemTime>> {
    let mut cursor = table.cursor();
    std::iter::from_fn(|| cursor.next().unwrap().is_some().then(|| cursor.deadline())).collect()
}

/// The simulated clock runs on a little after it is set.
#[track_caller]
fn assert_just_after(time: SystemTime, start: SystemTime) {
    assert!((start..start + Duration::from_secs(10)).contains(&time), "{time:?}");
}

pub fn check_many(db: &Db) {
    check(db, "many", TableOptions::new(), (0..MANY).map(|n| row(n.to_be_bytes(), "")));
}

/// What the first write changes.
pub fn check_as_left(db: &Db) {
    let names = "ascending,counters,descending,empty,hash-prefix,history,ingested,large,long keys,md5,murmur3,\
                 plain,sessions,timeline";
    assert_eq!(db.table_names().join(","), names);
    let stats = db.stats();
    assert_eq!((stats.flushed_seq, db.snapshot().seq()), ((FEED_FLOOR + 6).into(), (FEED_FLOOR + 12).into()));
    assert!(stats.vnodes >= 3 && stats.depth >= 3, "{stats:?}");
    assert_eq!(stats.last_writer.map(|counters| counters.commits), Some(7));
    check_feed(db);
}

pub fn check_rows(db: &Db) {
    let ordinary = TableOptions::new;
    let kept = (0..300).filter(|n| !matches!(n, 20 | 40 | 100..103 | 200..203));
    let mut plain: BTreeMap<_, _> = kept.map(|n| row(numbered(n), format!("first {n}"))).collect();
    plain.extend([row("", "the empty key"), row([0xff, 0, 0xff], ""), row("versioned", "newer")]);
    plain.extend([row("key 010", "second"), row("key 030", "logged"), row("logged before closing", "")]);
    check(db, "plain", ordinary(), plain);
    check(db, "long keys", ordinary(), (0..LONG_KEYS).map(|n| row(long_key(n), "")));
    check(db, "ingested", ordinary(), (0..20).map(|n| row(numbered(n), "ingested")));
    check(db, "counters", ordinary(), [row("hits", [37, 0, 0, 0, 0, 0, 0, 0])]);
    check(db, "empty", ordinary(), []);
    for (name, options, keys) in hashed_tables() {
        check(db, name, options, keys.iter().map(|key| row(key, name)));
    }
    check_expiry(db);
    check_typed(db);
    check_history(db);
}

fn check_expiry(db: &Db) {
    let large = [
        row("compressible", [b'x'; 5000]),
        row("in several frames", [b'w'; 40_000]),
        row("incompressible", noise(3000)),
        row("lasting", [b'y'; 2048]),
    ];
    assert_eq!(
        deadlines(&check(db, "large", TableOptions::new(), large)),
        [None, None, None, Some(far_future())]
    );

    let sessions = [row("by default", "a"), row("for ever", "b"), row("lasting", "c"), row("logged", "h")];
    let deadlines = deadlines(&check(db, "sessions", TableOptions::new().ttl(AGES), sessions));
    assert_just_after(deadlines[0].unwrap(), day(0) + AGES);
    assert_eq!(deadlines[1..], [None, Some(far_future()), Some(far_future())]);
}

fn check_typed(db: &Db) {
    for (name, parts) in key_types() {
        let (layout, values) = layout_of(&parts);
        let key = layout.encode(&values).unwrap();
        assert_eq!(layout.decode(&key).unwrap(), values);
        check(db, name, TableOptions::new().key_layout(layout), [row(key, "")]);
    }
    let timeline = timeline(db).unwrap();
    for (user, posts) in [("ada", &[2, 1][..]), ("grace", &[3])] {
        let expected: Vec<_> = posts.iter().map(|&n| ((user.to_owned(), post_id(n)), post(n))).collect();
        assert_eq!(timeline.prefix((user,)).collect::<Result<Vec<_>>>().unwrap(), expected);
    }
}

/// Converts the typed table, whose rows must read as before.
pub fn check_conversion(db: &Db) {
    db.convert_table::<Post>("timeline").unwrap();
    assert_eq!(timeline(db).unwrap().raw().options().given_value_encoding(), Some(ValueEncoding::Cbor));
    check_typed(db);
}

fn check_history(db: &Db) {
    let table = check(db, "history", TableOptions::new().history(AGES), []);
    let revisions: Vec<_> = table.revisions(REVISED).unwrap().map(Result::unwrap).collect();
    let expected =
        [(3, 2, None, Some("first")), (4, 3, Some("first"), Some("second")), (9, 4, Some("second"), None)];
    assert_eq!(revisions.len(), expected.len());
    for (revision, (commit, days, before, after)) in revisions.into_iter().zip(expected) {
        assert_eq!(revision.seq, (FEED_FLOOR + commit).into());
        assert_just_after(revision.time, day(days));
        assert_eq!([revision.before, revision.after], [before, after].map(|text| text.map(value)));
        for past in [table.as_of(revision.seq), table.as_of_time(day(days) + DAY / 2)] {
            assert_eq!(rows(past.unwrap().iter()), Vec::from_iter(after.map(|text| row(REVISED, text))));
        }
    }
}

fn value(bytes: impl AsRef<[u8]>) -> Value {
    bytes.as_ref().into()
}

fn put_until(key: &str, bytes: impl AsRef<[u8]>, deadline: Option<SystemTime>) -> Operation {
    Operation::Put { key: value(key), value: value(bytes), deadline }
}

fn put(key: &str, bytes: impl AsRef<[u8]>) -> Operation {
    put_until(key, bytes, None)
}

pub fn check_feed(db: &Db) {
    let delete = |key| Operation::Delete(value(key));
    let delete_range = |start, end| Operation::DeleteRange((Included(value(start)), Excluded(value(end))));
    let expected = [
        (1, "plain", put("versioned", "older")),
        (2, "plain", put("versioned", "newer")),
        (2, "plain", put("key 010", "second")),
        (2, "plain", delete("key 020")),
        (2, "plain", delete_range("key 100", "key 103")),
        (2, "sessions", put_until("hidden", "g", Some(day(9)))),
        (3, "history", put(REVISED, "first")),
        (4, "history", put(REVISED, "second")),
        (5, "dropped", Operation::Drop),
        (6, "ingested", Operation::Ingest),
        (7, "plain", put("logged before closing", "")),
        (8, "plain", put("key 030", "logged")),
        (8, "plain", delete("key 040")),
        (8, "plain", delete_range("key 200", "key 203")),
        (8, "sessions", put_until("logged", "h", Some(far_future()))),
        (8, "sessions", put_until("logged and expired", "i", Some(day(9)))),
        (8, "md5", delete("joan")),
        (9, "history", delete(REVISED)),
        (10, "counters", put("hits", 37i64.to_le_bytes())),
        (11, "large", put("in several frames", [b'w'; 40_000])),
        (12, "empty", Operation::Define(Box::default())),
    ];
    assert_eq!(db.stats().change_retention, RETENTION);
    let mut found = Vec::new();
    for batch in db.changes(FEED_FLOOR.into()).unwrap().take(12).map(Result::unwrap) {
        let commit = u64::from(batch.seq) - FEED_FLOOR;
        found.extend(batch.changes.into_iter().map(|change| (commit, change.table, change.operation)));
    }
    assert_eq!(found, expected.map(|(commit, table, operation)| (commit, table.into(), operation)));
}
