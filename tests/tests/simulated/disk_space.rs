//! A full disk loses nothing, and dead data gives its space back.

use crate::support::{DIR, Dice};
use rand::Rng;
use ringwood::{
    Batch, Db, ErrorKind, Options, Table,
    sim::{Fault, Simulation},
};
use std::time::Duration;

const MIB: u64 = 1 << 20;

fn used(sim: &Simulation) -> u64 {
    sim.files().iter().map(|(_, len)| len).sum()
}

pub fn noise(seed: u32, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Dice::new(seed.into()).rng.fill_bytes(&mut bytes);
    bytes
}

pub fn key(number: u32) -> [u8; 4] {
    number.wrapping_mul(0x9e37_79b9).to_be_bytes()
}

pub fn open(sim: &Simulation, memory: usize) -> (Db, Table) {
    let db = sim.open(Options::new().memory(memory), DIR).unwrap();
    let table = db.table("t").unwrap();
    (db, table)
}

/// Writes until the disk is full, and returns the first row that was refused.
fn fill(table: &Table, from: u32, len: usize) -> u32 {
    let refused = |number: &u32| {
        table.put(key(*number), noise(*number, len)).is_err_and(|error| {
            assert_eq!(error.kind(), ErrorKind::NoSpace, "{error}");
            true
        })
    };
    (from..).find(refused).unwrap()
}

pub fn rest(sim: &Simulation) {
    sim.block_on(sim.sleep(Duration::from_secs(5)));
}

#[test]
fn a_full_disk_refuses_puts_and_still_opens_reads_and_deletes() {
    for (memory, len) in [(16 << 20, 1000), (16 << 20, 65_536), (1 << 30, 65_536)] {
        let sim = Simulation::new(1);
        sim.set_capacity(32 * MIB);
        let stored = fill(&open(&sim, memory).1, 0, len);
        assert!(u64::from(stored) * len as u64 > 20 * MIB, "only {stored} rows fitted");

        let (db, table) = open(&sim, memory);
        assert!((0..stored).all(|number| *table.get(key(number)).unwrap().unwrap() == noise(number, len)));
        assert!(table.get(key(stored)).unwrap().is_none());
        let mut deletes = Batch::new();
        (0..stored).step_by(2).for_each(|number| deletes.delete(&table, key(number)));
        db.write(deletes).unwrap();
        rest(&sim);
        assert!(fill(&table, stored, len) - stored > stored / 4);
    }
}

#[test]
fn writes_resume_when_another_program_frees_the_disk_that_it_filled() {
    let sim = Simulation::new(1);
    let (db, table) = open(&sim, 16 << 20);
    for number in 0..500 {
        table.put(key(number), noise(number, 4096)).unwrap();
    }
    sim.set_capacity(used(&sim));
    let stored = fill(&table, 500, 4096);
    for number in 0..20 {
        table.delete(key(number)).unwrap();
    }
    db.close().unwrap();
    sim.set_capacity(used(&sim));

    let (_, table) = open(&sim, 16 << 20);
    table.delete(key(20)).unwrap();
    assert_eq!(table.put(key(stored), noise(0, 4096)).unwrap_err().kind(), ErrorKind::NoSpace);
    sim.set_capacity(u64::MAX);
    for number in stored..stored + 1000 {
        table.put(key(number), noise(number, 4096)).unwrap();
    }
    assert_eq!(table.iter().count() as u32, stored + 1000 - 21);
}

#[test]
fn a_batch_too_large_for_the_disk_does_not_stop_small_ones() {
    let sim = Simulation::new(1);
    sim.set_capacity(16 * MIB);
    let (_, table) = open(&sim, 16 << 20);
    assert_eq!(table.put("huge", vec![0; 20 << 20]).unwrap_err().kind(), ErrorKind::NoSpace);
    table.put("small", "fits").unwrap();
}

#[test]
fn dead_data_gives_its_space_back_unasked() {
    for len in [1000, 16_384] {
        for how in ["delete", "delete_range", "overwrite", "drop_table"] {
            let sim = Simulation::new(1);
            let (db, table) = open(&sim, 16 << 20);
            let keeper = db.table("keeper").unwrap();
            let rows = (24 * MIB / len as u64) as u32;
            let write_all = |change: &dyn Fn(&mut Batch, u32)| {
                for first in (0..rows).step_by(32) {
                    let mut batch = Batch::new();
                    (first..first + 32).for_each(|number| change(&mut batch, number));
                    db.write(batch).unwrap();
                }
            };
            write_all(&|batch, number| {
                batch.put(if number % 16 == 0 { &keeper } else { &table }, key(number), noise(number, len))
            });
            db.flush().unwrap();
            assert!(used(&sim) > 24 * MIB);
            match how {
                "delete" => write_all(&|batch, number| batch.delete(&table, key(number))),
                "overwrite" => write_all(&|batch, number| batch.put(&table, key(number), "")),
                "delete_range" => write_all(&|batch, number| {
                    (0..u32::from(number == 0)).for_each(|_| batch.delete_range(&table, ..))
                }),
                _ => assert!(db.drop_table("t").unwrap()),
            }
            rest(&sim);
            // 1.5 MiB is live; the rest is the reserve and the log's segments.
            assert!(used(&sim) < 8 * MIB, "{how} of {len}-byte values left {:?}", sim.files());
            assert_eq!(keeper.iter().count() as u32, rows.next_multiple_of(32) / 16);
        }
    }
}

#[test]
fn quiet_tables_do_not_pin_the_log() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let (db, busy) = open(&sim, 16 << 20);
    for number in 0..100 {
        db.table(&format!("quiet {number}")).unwrap().put("key", "value").unwrap();
    }
    for number in 0..5000 {
        busy.put(key(number % 100), noise(number, 500)).unwrap();
        assert!(number % 100 > 0 || used(&sim) < 2 * MIB);
    }
    assert!((0..100).all(|number| db.table(&format!("quiet {number}")).unwrap().iter().count() == 1));
}

#[test]
fn dropping_a_table_frees_a_disk_that_has_no_room_for_a_flush() {
    let sim = Simulation::new(1);
    let (db, old) = open(&sim, 1 << 30);
    (0..64).try_for_each(|number| old.put(key(number), noise(number, 256 << 10)).map(drop)).unwrap();
    db.flush().unwrap();
    let new = db.table("new").unwrap();
    (0..16).try_for_each(|number| new.put(key(number), noise(number, 256 << 10)).map(drop)).unwrap();
    sim.set_capacity(used(&sim));
    assert_eq!(db.flush().unwrap_err().kind(), ErrorKind::NoSpace);

    assert!(db.drop_table("t").unwrap());
    rest(&sim);
    new.put("more", "room").unwrap();
    assert_eq!(new.iter().count(), 17);
}

#[test]
fn the_reserve_comes_back_with_the_space() {
    let sim = Simulation::new(1);
    open(&sim, 16 << 20).1.put("key", "value").unwrap();
    for _ in 0..3 {
        sim.set_capacity(used(&sim));
        let (_, table) = open(&sim, 16 << 20);
        table.delete("key").unwrap();
        sim.set_capacity(u64::MAX);
        table.put("key", "value").unwrap();
        rest(&sim);
        assert!(sim.files().contains(&(format!("{DIR}/RESERVE").into(), MIB)));
    }
}

#[test]
fn a_log_on_its_own_full_disk_takes_deletes_from_its_own_reserve() {
    let sim = Simulation::new(1);
    let log_disk = sim.mount("/log");
    let open = || sim.open(Options::new().log_dir("/log/db"), DIR).unwrap().table("t").unwrap();
    let reserves =
        || [DIR, "/log/db"].map(|dir| sim.files().contains(&(format!("{dir}/RESERVE").into(), MIB)));
    let table = open();
    table.ingest((0..100u8).map(|row| ([row], "value"))).unwrap();
    drop(table);
    assert_eq!(reserves(), [true, true]);
    log_disk.set_capacity(log_disk.used());

    let table = open();
    (0..100).try_for_each(|row| table.delete([row]).map(drop)).unwrap();
    assert_eq!(reserves(), [true, false]);
    assert_eq!(table.iter().count(), 0);

    log_disk.set_capacity(u64::MAX);
    table.put("key", "value").unwrap();
    drop(table);
    assert_eq!(reserves(), [true, true]);
}

#[test]
fn a_huge_batch_leaves_no_huge_log_behind() {
    let sim = Simulation::new(1);
    let (db, table) = open(&sim, 16 << 20);
    table.put("huge", vec![0; 30 << 20]).unwrap();
    rest(&sim);
    db.flush().unwrap();
    assert!(used(&sim) < 36 * MIB, "{:?}", sim.files());
}

#[test]
fn a_few_huge_values_among_many_small_rows_give_their_space_back() {
    for how in ["delete", "overwrite", "versions"] {
        let sim = Simulation::new(1);
        let (db, table) = open(&sim, 1 << 30);
        let write_small_rows = |from: u32| {
            let mut batch = Batch::new();
            (from..from + 20_000).for_each(|number| batch.put(&table, key(number), "small"));
            db.write(batch).unwrap();
        };
        write_small_rows(100);
        let mut snapshots = Vec::new();
        for number in 0..24 {
            table.put(key(if how == "versions" { 0 } else { number }), noise(number, 1 << 20)).unwrap();
            snapshots.push(db.snapshot());
        }
        db.flush().unwrap();
        drop(snapshots);
        match how {
            "delete" => (0..24).try_for_each(|number| table.delete(key(number)).map(drop)).unwrap(),
            "overwrite" => (0..24).try_for_each(|number| table.put(key(number), "").map(drop)).unwrap(),
            _ => {}
        }
        rest(&sim);
        let blobs =
            sim.files().into_iter().filter(|(path, _)| path.extension().is_some_and(|kind| kind == "blob"));
        assert!(blobs.map(|(_, len)| len).sum::<u64>() < 2 * MIB, "{how}: {:?}", sim.files());
    }
}

#[test]
fn files_that_a_crash_left_are_deleted_even_if_they_leave_no_room_at_all() {
    let sim = Simulation::new(1);
    let (db, table) = open(&sim, 16 << 20);
    table.put("kept", "").unwrap();
    let mut unfinished = table.ingestion().unwrap();
    (0..20_000u32).for_each(|number| unfinished.put(number.to_be_bytes(), noise(number, 1000)).unwrap());
    sim.inject(Fault::Kill);
    drop((unfinished, table, db));
    assert!(sim.remove(format!("{DIR}/RESERVE")));
    let full = used(&sim);
    sim.set_capacity(full);

    let killed_at = sim.elapsed();
    let (_db, table) = open(&sim, 16 << 20);
    assert!(sim.elapsed() - killed_at >= Duration::from_secs(1), "a late edit could still name the files");
    table.put("new", "").unwrap();
    assert_eq!(table.iter().count(), 2);
    assert!(used(&sim) < full / 2);
}
