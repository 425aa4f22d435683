//! The largest and smallest keys and values, and those past the limits.

use crate::{child::killed_before_any_flush, support::*};
use ringwood::{
    ErrorKind, Table,
    limits::{MAX_KEY, MAX_TABLE_NAME, MAX_VALUE, MIN_MEMORY},
};
use std::path::PathBuf;

#[test]
fn huge_keys_and_values_survive_a_kill_and_then_a_flush() {
    let rows = || {
        let values = [64 * KIB - 1, 64 * KIB, MIB, 64 * MIB].map(|len| (key(len).to_vec(), noise(len, len)));
        values.into_iter().chain([(vec![0xff; 64 * KIB], noise(0, 10))])
    };
    let dir = killed_before_any_flush(|_, table| {
        for (key, value) in rows() {
            table.put(key, value).unwrap();
        }
    });
    let is_smaller = |segment: &PathBuf| segment.metadata().unwrap().len() < 64 * MIB as u64;
    assert!(files_of_kind(dir.path(), "seg").iter().all(is_smaller), "no value spans segments");

    let (db, table) = open(&cramped(), dir.path());
    assert_rows(table.iter(), rows());
    db.flush().unwrap();
    rows().for_each(|(key, value)| assert_value(table.get(key), value));
}

#[test]
fn an_oversized_write_is_refused_whole_and_leaves_the_database_usable() {
    let (dir, too_long) = (scratch(), vec![0; MAX_VALUE + 1]);
    let (db, table) = open(&cramped(), dir.path());
    let long_key = &too_long[..=MAX_KEY];
    assert_fails(table.put(long_key, ""), ErrorKind::TooLarge);
    assert_fails(table.delete(long_key), ErrorKind::TooLarge);
    assert_fails(db.table(&"x".repeat(MAX_TABLE_NAME + 1)), ErrorKind::TooLarge);
    let mut batch = batch_of(&table, [100], 10);
    batch.put(&table, "key", &too_long);
    assert_fails(db.write(batch), ErrorKind::TooLarge);

    load(&db, &table, 0..10, 10);
    db.close().unwrap();
    assert_loaded(&open(&cramped(), dir.path()).1, 0..10, 10);
}

#[test]
fn unusable_options_are_refused_before_anything_is_created() {
    let parent = scratch();
    let dir = parent.path().join("data");
    for options in
        [cramped().memory(MIN_MEMORY - 1), cramped().shards(0), cramped().access(ringwood::Access::Write)]
    {
        assert_fails(options.open(&dir), ErrorKind::InvalidInput);
        assert!(!dir.exists());
    }
}

#[test]
fn empty_keys_and_values_are_not_absent_ones() {
    let (dir, rows) = (scratch(), [("", "no key"), ("a", "")]);
    let check = |table: &Table| {
        rows.into_iter().for_each(|(key, value)| assert_value(table.get(key), value));
        assert_eq!(table.get("b").unwrap(), None);
        assert_rows(table.iter(), rows);
    };
    let (db, table) = open(&cramped(), dir.path());
    for (key, value) in rows {
        table.put(key, value).unwrap();
    }
    check(&table);
    db.close().unwrap();

    let (db, table) = open(&cramped(), dir.path());
    check(&table);
    db.flush().unwrap();
    check(&table);
    db.close().unwrap();
    check(&open(&cramped(), dir.path()).1);
}
