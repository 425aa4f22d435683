//! No way of using the engine makes it rewrite a table again and again.

use crate::disk_space::{key, noise, open, rest};
use ringwood::{Batch, Db, Table, sim::Simulation};

const VALUE: usize = 100;
const BATCH: u32 = 1000;

fn write(db: &Db, fill: impl FnOnce(&mut Batch)) {
    let mut batch = Batch::new();
    fill(&mut batch);
    db.write(batch).unwrap();
}

/// Loads `backlog` rows, and returns the bytes written for each new byte, log included, while `round`
/// adds the next 1,000 rows so many times.
fn amplification(
    backlog: u32,
    rounds: u32,
    key: fn(u32) -> [u8; 4],
    round: impl Fn(&Simulation, &Db, &Table, u32),
) -> f64 {
    let sim = Simulation::new(1);
    let (db, table) = open(&sim, 64 << 20);
    let append = |first: u32| {
        write(&db, |batch| {
            (first..first + BATCH).for_each(|row| batch.put(&table, key(row), noise(row, VALUE)))
        })
    };
    (0..backlog).step_by(BATCH as usize).for_each(append);
    db.compact().unwrap();
    let before = sim.bytes_written();
    for number in 0..rounds {
        append(backlog + number * BATCH);
        round(&sim, &db, &table, number);
    }
    (sim.bytes_written() - before) as f64 / f64::from(rounds * BATCH * (4 + VALUE as u32))
}

#[test]
fn old_range_deletes_cause_no_merges() {
    let load = |holes: u32| {
        amplification(100_000, 300, key, |_, db, table, number| {
            if number == 0 {
                write(db, |batch| {
                    (0..holes).for_each(|hole| batch.delete_range(table, key(hole)..=key(hole)))
                });
            }
            db.flush().unwrap();
        })
    };
    let (without, with) = (load(0), load(64));
    assert!(with < 1.2 * without, "{with} with range deletes, {without} without");
}

#[test]
fn a_queue_costs_the_same_whatever_its_backlog() {
    let queue = |backlog| {
        amplification(backlog, 40, u32::to_be_bytes, |_, db, table, number| {
            for head in (number * BATCH..(number + 1) * BATCH).step_by(20) {
                assert_eq!(*table.iter().next().unwrap().unwrap().0, head.to_be_bytes());
                write(db, |batch| (head..head + 20).for_each(|row| batch.delete(table, row.to_be_bytes())));
            }
        })
    };
    let (short, long) = (queue(50_000), queue(400_000));
    assert!(long < 1.5 * short, "{long} with a long backlog, {short} with a short one");
}

#[test]
fn a_scan_after_each_burst_does_not_rewrite_the_table() {
    let found = amplification(200_000, 10, key, |sim, db, table, _| {
        db.flush().unwrap();
        assert!(table.iter().count() > 200_000);
        rest(sim);
    });
    assert!(found < 20.0, "{found}");
}

#[test]
fn long_keys_with_one_prefix_leave_little_to_keep_in_memory() {
    let sim = Simulation::new(1);
    let (db, table) = open(&sim, 16 << 20);
    let long_key = |row: u32| [&[b'k'; 8192][..], &key(row)].concat();
    (0..20).for_each(|first| {
        write(&db, |batch| (0..100).for_each(|row| batch.put(&table, long_key(first * 100 + row), "")))
    });
    db.compact().unwrap();
    // The blocks compress to nothing, so the runs are mostly their tails, which stay resident.
    let runs = sim.files().into_iter().filter(|(path, _)| path.extension().is_some_and(|kind| kind == "run"));
    assert!(runs.map(|(_, len)| len).sum::<u64>() < 2000 * 8192 / 8);
    assert!((0..2000).all(|row| table.get(long_key(row)).unwrap().is_some()));
}
