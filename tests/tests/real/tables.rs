//! Tables: their ranges, whom they belong to, and their end.

use crate::support::*;
use ringwood::{Batch, ErrorKind, Iter, Table};
use std::{
    ops::Bound::{Excluded, Included, Unbounded},
    time::Instant,
};

#[test]
fn every_form_of_range_needs_no_annotation() {
    #[track_caller]
    fn assert_keys(rows: Iter, keys: &str) {
        assert_rows(rows, keys.bytes().map(|key| ([key], "")));
    }
    let dir = scratch();
    let (db, table) = open(&cramped(), dir.path());
    for key in ["a", "b", "c", "d"] {
        table.put(key, "").unwrap();
    }
    let (b, c) = (b"b".to_vec(), b"c".to_vec());
    assert_keys(table.range(..), "abcd");
    assert_keys(table.range("a".."c"), "ab");
    assert_keys(table.range(b"a"..b"c"), "ab");
    assert_keys(table.range(&b..=&c), "bc");
    assert_keys(table.range(&b[..]..), "bcd");
    assert_keys(table.range(..String::from("c")), "ab");
    assert_keys(table.range(..=*b"c"), "abc");
    assert_keys(table.range((Excluded("a"), Included("c"))), "bc");
    assert_keys(table.range((Excluded(&c), Unbounded)), "d");
    assert_keys(table.range("c".."a"), "");

    let (snapshot, mut batch) = (db.snapshot(), Batch::new());
    batch.delete_range(&table, b..=c);
    db.write(batch).unwrap();
    assert_keys(table.iter(), "ad");
    assert_keys(snapshot.range(&table, "b"..), "bcd");
}

#[test]
fn a_table_from_another_database_or_opening_is_refused() {
    let dirs = [scratch(), scratch()];
    let (earlier, stale) = open(&cramped(), dirs[0].path());
    earlier.close().unwrap();
    let (_, other) = open(&cramped(), dirs[1].path());
    let (db, table) = open(&cramped(), dirs[0].path());
    for stranger in [&stale, &other] {
        let mut mixed = batch_of(&table, [0], 10);
        mixed.put(stranger, "key", "value");
        assert_fails(db.write(mixed), ErrorKind::InvalidInput);
        assert_fails(db.write(batch_of(stranger, [0], 10)), ErrorKind::InvalidInput);
        assert_fails(db.snapshot().get(stranger, "key"), ErrorKind::InvalidInput);
        assert_fails(db.snapshot().iter(stranger).next().unwrap(), ErrorKind::InvalidInput);
    }
    assert_eq!((table.iter().count(), other.iter().count()), (0, 0));
}

#[test]
fn a_dropped_table_stays_dropped_when_its_name_is_used_again() {
    let dir = scratch();
    let (db, old) = open(&cramped(), dir.path());
    load(&db, &old, 0..10, 10);
    let snapshot = db.snapshot();
    assert!(db.drop_table(old.name()).unwrap());
    assert!(!db.drop_table(old.name()).unwrap());
    let new = db.table(old.name()).unwrap();

    assert_fails(old.get(key(0)), ErrorKind::TableDropped);
    assert_fails(old.iter().next().unwrap(), ErrorKind::TableDropped);
    let mut mixed = batch_of(&new, [0], 10);
    mixed.delete(&old, key(0));
    assert_fails(db.write(mixed), ErrorKind::TableDropped);
    assert_value(snapshot.get(&old, key(0)), noise(0, 10));
    assert_eq!(new.iter().count(), 0);
}

#[test]
fn a_thousand_tables_are_created_reopened_and_dropped() {
    let names: Vec<String> = (0..1000).map(|number| format!("table {number:04}")).collect();
    let dir = scratch();
    let db = cramped().open(dir.path()).unwrap();
    for hundred in names.chunks(100) {
        let start = Instant::now();
        for name in hundred {
            let table: Table = db.table(name).unwrap();
            table.put("name", name).unwrap();
            assert_value(table.get("name"), name);
        }
        println!("a hundred tables took {:?}", start.elapsed());
    }
    drop(db);

    let db = cramped().open(dir.path()).unwrap();
    assert_eq!(db.table_names(), names);
    for name in &names {
        assert_rows(db.table(name).unwrap().iter(), [("name", name)]);
        assert!(db.drop_table(name).unwrap());
    }
    drop(db);
    assert!(cramped().open(dir.path()).unwrap().table_names().is_empty());
}
