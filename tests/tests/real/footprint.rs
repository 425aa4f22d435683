//! What a database takes of the machine: CPU when idle, memory and disk.

use crate::{child::isolated, support::*};
use ringwood::{Options, PageCache};
use std::{
    sync::{Barrier, Mutex},
    thread,
    time::Duration,
};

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
        let scattered = (0..rows).map(|step| step * 648_059 % rows);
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

/// An allocator keeps freed memory for the thread that took it, so the readers read one at a time and stay alive.
#[test]
fn cached_values_keep_to_the_budget_whoever_reads_them() {
    const BUDGET: usize = 64 * MIB;
    const READERS: usize = 4;
    isolated(|dir| {
        let (before, options) = (peak_memory(), Options::new().memory(BUDGET).shards(2));
        let db = options.page_cache(PageCache::Bypass).open(dir).unwrap();
        let tables = [(KIB, 40_000), (16 * KIB, 2000), (80 * KIB, 400)].map(|(len, rows)| {
            let table = db.table(&len.to_string()).unwrap();
            load(&db, &table, 0..rows, len);
            (table, rows, len)
        });
        db.flush().unwrap();
        let (one_at_a_time, all_done) = (Mutex::new(()), Barrier::new(READERS));
        let read = || {
            let guard = one_at_a_time.lock().unwrap();
            tables.iter().for_each(|(table, rows, len)| assert_loaded(table, 0..*rows, *len));
            drop(guard);
            all_done.wait();
        };
        thread::scope(|scope| (0..READERS).for_each(|_| drop(scope.spawn(read))));
        load(&db, &tables[0].0, 0..30_000, KIB);
        let grown = peak_memory().saturating_sub(before);
        eprintln!("resident memory grew by {} KiB", grown / KIB);
        assert!(grown <= BUDGET, "it took {grown} bytes with a budget of {BUDGET}");
    });
}

#[test]
fn values_that_share_a_page_cache_it_once() {
    const ROWS: usize = 10_000;
    const LEN: usize = 3000;
    isolated(|dir| {
        let (db, table) = open(&cramped(), dir);
        load(&db, &table, 0..ROWS, LEN);
        db.compact().unwrap();
        drop((db, table));
        let (before, (_, table)) = (peak_memory(), open(&Options::new().memory(256 * MIB).shards(2), dir));
        assert_loaded(&table, 0..ROWS, LEN);
        let grown = peak_memory().saturating_sub(before);
        assert!(grown <= ROWS * LEN / 4 * 5, "caching {} bytes took {grown}", ROWS * LEN);
    });
}
