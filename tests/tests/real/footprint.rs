//! What a database takes of the machine: CPU when idle, memory and disk.

use crate::{child::isolated, support::*};
use ringwood::Options;
use std::{thread, time::Duration};

/// The most memory that the process has had resident, less the program's own code.
fn peak_memory() -> usize {
    let status = Status::of_this_thread();
    status.bytes("VmHWM").saturating_sub(status.bytes("RssFile"))
}

/// The context switches of every other thread, or `None` if one is not asleep.
fn switches_of_sleepers() -> Option<Vec<[String; 2]>> {
    let this = Status::of_this_thread();
    let switches = |thread: Status| {
        let counts = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
        thread.field("State").starts_with('S').then(|| counts.map(|name| thread.field(name).into()))
    };
    Status::of_all_threads().filter(|thread| thread.field("Pid") != this.field("Pid")).map(switches).collect()
}

#[test]
fn an_idle_database_never_wakes() {
    isolated(|dir| {
        let _databases = IO_PATHS.map(|io_path| {
            let (db, table) = open(&cramped().io_path(io_path), &dir.join(io_path.to_string()));
            load(&db, &table, 0..5000, KIB);
            db
        });
        wait_until("no thread runs for two seconds", || {
            let Some(before) = switches_of_sleepers() else { return false };
            (0..20).all(|_| {
                thread::sleep(Duration::from_millis(100));
                switches_of_sleepers().as_ref() == Some(&before)
            })
        });
    });
}

#[test]
fn a_small_database_stays_small_under_the_default_budget() {
    isolated(|dir| {
        for round in 0..10 {
            let (db, table) = open(&Options::new().shards(2), dir);
            load(&db, &table, round * 10..(round + 1) * 10, 100);
            assert_loaded(&table, 0..(round + 1) * 10, 100);
            let bytes = allocated(&files(dir));
            assert!(bytes <= 4 * MIB, "it takes {bytes} bytes on opening {round}");
        }
        let peak = peak_memory();
        assert!(peak <= 8 * MIB, "it took {peak} bytes of memory");
    });
}

#[test]
fn resident_memory_stays_near_the_budget() {
    const BUDGET: usize = 32 * MIB;
    let rows = sized(1_000_000, 3_000_000);
    isolated(|dir| {
        let (before, options) = (peak_memory(), Options::new().memory(BUDGET).shards(2));
        let (db, table) = open(&options, dir);
        // A multiplier that shares no factor with `rows` visits each once, and makes the runs overlap.
        let scattered = (0..rows).map(|turn| turn * 648_059 % rows);
        load(&db, &table, scattered.clone(), 100);
        drop((db, table));

        let (_, table) = open(&options, dir);
        (0..sized(1, 2)).for_each(|_| assert_loaded(&table, 0..rows, 100));
        // Scans may bypass the cache, which point reads fill.
        scattered.take(10_000).for_each(|number| assert_value(table.get(key(number)), noise(number, 100)));
        let grown = peak_memory().saturating_sub(before);
        eprintln!("resident memory grew by {} KiB", grown / KIB);
        assert!(grown <= BUDGET / 4 * 5, "it took {grown} bytes with a budget of {BUDGET}");
    });
}

#[test]
fn large_values_take_their_memory_from_the_cached_pages() {
    const BUDGET: usize = 64 * MIB;
    isolated(|dir| {
        let (before, options) = (peak_memory(), Options::new().memory(BUDGET).shards(2));
        let (db, small) = open(&options, dir);
        let large = db.table("large").unwrap();
        load(&db, &small, 0..60_000, KIB);
        load(&db, &large, 0..2000, 32 * KIB);
        db.flush().unwrap();
        assert_loaded(&small, 0..60_000, KIB);
        assert_loaded(&large, 0..2000, 32 * KIB);
        load(&db, &small, 0..30_000, KIB);
        let grown = peak_memory().saturating_sub(before);
        eprintln!("resident memory grew by {} KiB", grown / KIB);
        assert!(grown <= BUDGET / 8 * 9, "it took {grown} bytes with a budget of {BUDGET}");
    });
}
