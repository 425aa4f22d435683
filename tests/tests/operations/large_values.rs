//! Large values that go straight to a blob file, which the log only names.

use crate::{DIR, data_bytes, tiny};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use ringwood::{
    Access, Activity, Batch, Db, ErrorKind, Operation, Options, Table,
    sim::{Fault, RequestKind, Simulation},
};
use std::{ops::Range, path::PathBuf};

const LEN: usize = 5000;

/// It does not compress.
fn value(number: u32, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Xoshiro256PlusPlus::seed_from_u64(number.into()).fill_bytes(&mut bytes);
    bytes
}

fn put_all(table: &Table, numbers: Range<u32>) {
    numbers.for_each(|number| _ = table.put(number.to_be_bytes(), value(number, LEN)).unwrap());
}

#[track_caller]
fn assert_holds(db: &Db, numbers: Range<u32>) {
    let values = db.table("t").unwrap().iter().map(|row| row.unwrap().1.to_vec());
    assert!(values.eq(numbers.map(|number| value(number, LEN))));
}

fn blob_files(sim: &Simulation) -> Vec<PathBuf> {
    let is_own =
        |path: &PathBuf| path.starts_with(DIR) && path.extension().is_some_and(|kind| kind == "blob");
    sim.files().into_iter().map(|(path, _)| path).filter(is_own).collect()
}

#[test]
fn a_load_writes_each_once_in_every_mode() {
    const LEN: usize = 16 << 10;
    const ROWS: u32 = 2048;
    for rows_per_batch in [1, 32] {
        let sim = Simulation::new(1);
        let db = sim.open(Options::new().memory(128 << 20), DIR).unwrap();
        let table = db.table("t").unwrap();
        for first in (0..ROWS).step_by(rows_per_batch as usize) {
            let mut batch = Batch::new();
            (first..first + rows_per_batch)
                .for_each(|key| batch.put(&table, key.to_be_bytes(), value(key, LEN)));
            if rows_per_batch == 1 { db.write_deferred(batch) } else { db.write(batch) }.unwrap();
        }
        db.flush().unwrap();
        let per_byte = sim.bytes_written() as f64 / (ROWS as usize * LEN) as f64;
        assert!(per_byte < 1.15, "{per_byte} in batches of {rows_per_batch}");
        assert_eq!(*table.get(7u32.to_be_bytes()).unwrap().unwrap(), value(7, LEN));
    }
}

#[test]
fn those_that_are_not_flushed_come_back_after_any_ending() {
    for (seed, ending) in [Some(Fault::PowerCut), Some(Fault::Kill), None].into_iter().enumerate() {
        let (sim, db) = tiny(seed as u64);
        put_all(&db.table("t").unwrap(), 0..20);
        assert_eq!(sim.count(Activity::ValuesWrittenOnce), 20);
        ending.map_or_else(|| db.close().unwrap(), |fault| sim.inject(fault));
        assert_eq!(sim.examiner().verify(DIR).unwrap().findings, []);
        sim.examiner().salvage(DIR, "/saved").unwrap();
        assert_holds(&sim.open(Options::new(), "/saved").unwrap(), 0..20);

        let reader = sim.open(Options::new().access(Access::Read), DIR).unwrap();
        reader.checkpoint("/copy").unwrap();
        drop(reader);
        for dir in ["/copy", DIR, DIR] {
            assert_holds(&sim.open(Options::new(), dir).unwrap(), 0..20);
        }
    }
}

#[test]
fn their_space_comes_back_when_they_are_replaced() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    (0..10).for_each(|_| put_all(&table, 0..20));
    db.compact().unwrap();
    assert!(data_bytes(&sim) < 3 * 20 * LEN as u64, "{}", data_bytes(&sim));
    (0..20u32).for_each(|key| _ = table.delete(key.to_be_bytes()).unwrap());
    db.compact().unwrap();
    assert_eq!(blob_files(&sim), [""; 0].map(PathBuf::from));
}

#[test]
fn the_feed_keeps_replaced_ones_for_its_retention_and_no_longer() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let open = || sim.open(Options::new().change_retention(200 << 10), DIR).unwrap();
    let db = open();
    let (table, start) = (db.table("t").unwrap(), db.snapshot().seq());
    (0..10).for_each(|number| _ = table.put("key", value(number, LEN)).unwrap());
    table.delete("key").unwrap();
    db.compact().unwrap();
    sim.inject(Fault::PowerCut);

    let db = open();
    let put_values =
        db.changes(start).unwrap().filter_map(|batch| match &batch.unwrap().changes[0].operation {
            Operation::Put { value, .. } => Some(value.to_vec()),
            _ => None,
        });
    assert!(put_values.eq((0..10).map(|number| value(number, LEN))));
    let table = db.table("t").unwrap();
    (0..100).for_each(|number| _ = table.put("small", value(number, 1000)).unwrap());
    db.compact().unwrap();
    assert_eq!(blob_files(&sim), [""; 0].map(PathBuf::from));
}

#[test]
fn damage_to_one_that_the_log_names_is_an_error_and_salvage_loses_only_its_commit() {
    let (sim, db) = tiny(1);
    put_all(&db.table("t").unwrap(), 0..1);
    db.table("other").unwrap().put("later", "commit").unwrap();
    sim.inject(Fault::Kill);
    let file = blob_files(&sim).pop().unwrap();
    sim.damage(&file, |bytes| bytes[LEN / 2] ^= 1);

    let error = sim.open(Options::new(), DIR).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Corrupt && error.to_string().contains(file.to_str().unwrap()),
        "{error}"
    );
    assert_eq!(sim.examiner().verify(DIR).unwrap().findings.len(), 1);
    assert_eq!(sim.examiner().salvage(DIR, "/saved").unwrap().lost_commits.len(), 1);
    assert!(
        sim.open(Options::new(), "/saved").unwrap().table("other").unwrap().get("later").unwrap().is_some()
    );
}

#[test]
fn the_log_takes_them_if_their_file_finds_no_room() {
    let sim = Simulation::new(1);
    let db = sim.open(Options::new(), DIR).unwrap();
    let (table, large) = (db.table("t").unwrap(), value(0, 100_000));
    table.put("first", &large).unwrap();
    sim.block_on(sim.sleep(std::time::Duration::from_millis(100)));
    sim.schedule_among(RequestKind::SyncedWrite, Fault::ShortWrite, 0);
    table.put("second", &large).unwrap();
    assert_eq!((sim.strikes(Fault::ShortWrite), sim.count(Activity::ValuesWrittenOnce)), (1, 1));
    db.flush().unwrap();
    db.close().unwrap();
    assert_eq!(sim.examiner().verify(DIR).unwrap().findings, []);
    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    assert!(table.iter().map(|row| row.unwrap().1.to_vec()).eq([large.clone(), large]));
}

#[test]
fn a_log_on_a_disk_of_its_own_takes_them_all() {
    let sim = Simulation::new(1).with_tiny_sizes();
    sim.mount("/log");
    put_all(&sim.open(Options::new().log_dir("/log/db"), DIR).unwrap().table("t").unwrap(), 0..5);
    assert_eq!(sim.count(Activity::ValuesWrittenOnce), 0);
}

#[test]
fn another_databases_file_does_not_pass_for_the_one_that_the_log_names() {
    let [(ours, file), (theirs, their_file)] = [1, 2].map(|number| {
        let (sim, db) = tiny(number.into());
        put_all(&db.table("t").unwrap(), number..number + 1);
        sim.inject(Fault::Kill);
        let file = blob_files(&sim).pop().unwrap();
        (sim, file)
    });
    assert_eq!(file, their_file);
    theirs.damage(&file, |their_bytes| _ = ours.damage(&file, |bytes| bytes.clone_from(their_bytes)));
    assert_eq!(ours.open(Options::new(), DIR).unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(ours.examiner().verify(DIR).unwrap().findings.len(), 1);
}

#[test]
fn they_stop_bypassing_the_log_before_their_garbage_could_fill_a_small_disk() {
    const LEN: usize = 16 << 10;
    const KEYS: u32 = 1500;
    let sim = Simulation::new(1);
    sim.set_capacity(4 * u64::from(KEYS) * LEN as u64);
    let table = sim.open(Options::new().memory(16 << 20), DIR).unwrap().table("t").unwrap();
    let put_each = || {
        (0..KEYS).for_each(|key| {
            _ = table.put_deferred((key * 7919 % KEYS).to_be_bytes(), value(key, LEN)).unwrap()
        })
    };
    put_each();
    let while_roomy = sim.count(Activity::ValuesWrittenOnce);
    put_each();
    assert!(while_roomy > 0 && sim.count(Activity::ValuesWrittenOnce) == while_roomy);
}
