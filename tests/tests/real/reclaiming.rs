//! What is overwritten or deleted goes away, and takes nothing else with it.

use crate::support::*;
use rand::RngExt;
use ringwood::{Batch, Options, Snapshot, Table};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    time::Instant,
};

fn deletion_of(table: &Table, numbers: Range<usize>) -> Batch {
    let mut batch = Batch::new();
    numbers.for_each(|number| batch.delete(table, key(number)));
    batch
}

#[test]
fn compacting_gives_back_the_blocks_of_deleted_rows() {
    const LEN: usize = 4 * KIB;
    /// Four segments and the reserve file, at their largest.
    const OVERHEAD: usize = 5 * 8 * MIB;
    let (dir, kept, rows) = (scratch(), 10 * MIB / LEN, sized(64, 310) * MIB / LEN);
    let (db, table) = open(&Options::new(), dir.path());
    load(&db, &table, 0..rows, LEN);
    db.flush().unwrap();
    db.close().unwrap();

    let (db, table) = open(&Options::new(), dir.path());
    db.write(deletion_of(&table, kept..rows)).unwrap();
    db.compact().unwrap();
    let data =
        || ["run", "blob"].map(|kind| allocated(&files_of_kind(dir.path(), kind))).iter().sum::<usize>();
    wait_until("the dead files are gone", || data() <= 11 * MIB);
    let total = allocated(&files(dir.path()));
    println!("{} KiB of data, and {} KiB in all", data() / KIB, total / KIB);
    assert!(total <= data() + OVERHEAD, "it takes {total} bytes");
    assert_loaded(&table, 0..kept, LEN);
}

#[test]
fn quiet_tables_neither_pin_the_log_nor_lose_their_rows() {
    const KEYS: usize = 1000;
    let dir = scratch();
    let names = || (0..100).map(|number| format!("quiet {number}"));
    let (db, busy) = open(&cramped(), dir.path());
    names().for_each(|name| _ = db.table(&name).unwrap().put("name", &name).unwrap());
    let mut longest = 0;
    for _ in 0..sized(40 * MIB, 5 * KIB * MIB).div_ceil(KEYS * KIB) {
        load(&db, &busy, 0..KEYS, KIB);
        longest = longest.max(allocated(&files_of_kind(dir.path(), "seg")));
        assert!(longest <= 16 * MIB, "the log takes {longest} bytes");
    }
    println!("the log took at most {} KiB", longest / KIB);
    db.close().unwrap();

    let (db, busy) = open(&cramped(), dir.path());
    names().for_each(|name| assert_rows(db.table(&name).unwrap().iter(), [("name", &name)]));
    assert_loaded(&busy, 0..KEYS, KIB);
}

#[test]
fn tombstones_that_lookups_must_pass_go_away_unasked() {
    const ROWS: usize = 100_000;
    let dir = scratch();
    let (db, table) = open(&Options::new(), dir.path());
    let time_lookups = |lookups: u32, expected: Option<usize>| {
        let start = Instant::now();
        for _ in 0..lookups {
            let first = table.prefix([0; 4]).next().transpose().unwrap();
            assert_eq!(first.map(|row| number(&row.0)), expected);
        }
        start.elapsed() / lookups
    };
    load(&db, &table, 0..ROWS, 16);
    db.flush().unwrap();
    println!("a lookup takes {:?} at first", time_lookups(1000, Some(0)));

    db.write(deletion_of(&table, 0..ROWS)).unwrap();
    let deleted = Instant::now();
    println!("{:?} just after the deletes", time_lookups(1, None));
    wait_until("the rows and their tombstones are gone", || {
        time_lookups(1, None);
        allocated(&files_of_kind(dir.path(), "run")) <= 64 * KIB
    });
    let waited = deleted.elapsed();
    println!("{:?} once {waited:?} have passed", time_lookups(1000, None));
}

#[test]
fn rolling_snapshots_keep_their_values_through_flushes_and_compactions() {
    const KEYS: usize = 1000;
    const SNAPSHOTS: usize = 20;
    /// The seed of each row's value.
    type Model = BTreeMap<usize, usize>;
    let rows = |model: &Model| model.clone().into_iter().map(|(row, seed)| (key(row), noise(seed, KIB)));

    let (dir, mut random) = (scratch(), seeded(0));
    let (db, table) = open(&cramped(), dir.path());
    let (mut model, mut snapshots) = (Model::new(), VecDeque::<(Snapshot, Model)>::new());
    for change in 1..=sized(10_000_usize, 200_000) {
        let (row, mut batch) = (random.random_range(0..KEYS), Batch::new());
        if random.random_ratio(1, 4) {
            batch.delete(&table, key(row));
            model.remove(&row);
        } else {
            batch.put(&table, key(row), noise(change, KIB));
            model.insert(row, change);
        }
        let commit = db.submit(batch).unwrap();
        if !change.is_multiple_of(250) {
            continue;
        }
        commit.wait().unwrap();
        snapshots.push_front((db.snapshot(), model.clone()));
        snapshots.truncate(SNAPSHOTS);
        // Frequent flushes make small files, and the rest of the time a flush spans several snapshots.
        match random.random_range(0..12) {
            0 => db.compact().unwrap(),
            1..5 => db.flush().unwrap(),
            _ => {}
        }
        assert_rows(table.iter(), rows(&model));
        for (snapshot, model) in &snapshots {
            assert_rows(snapshot.iter(&table), rows(model));
            let found = snapshot.get(&table, key(row)).unwrap().map(|value| value.to_vec());
            assert!(found == model.get(&row).map(|&seed| noise(seed, KIB)), "row {row} is wrong");
        }
    }
}
