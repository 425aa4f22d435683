//! The limits that containers and service managers put on a process.

use crate::{child::isolated, support::*};
use rand::RngExt;
use ringwood::{Db, IoPath, Table};
use rustix::{
    process::{Resource, Rlimit, setrlimit},
    thread::{CapabilitySet, capabilities, set_capabilities},
};
use std::thread;

fn limit(resource: Resource, most: usize) {
    setrlimit(resource, Rlimit { current: Some(most as u64), maximum: Some(most as u64) }).unwrap();
}

#[test]
fn io_uring_is_used_wherever_the_kernel_allows_it() {
    let dir = scratch();
    assert_eq!(Db::open(dir.path()).unwrap().stats().io_path, best_io_path());
}

#[test]
fn plain_system_calls_take_over_where_io_uring_is_refused() {
    isolated(|dir| {
        refuse_io_uring();
        assert_eq!(round_trip(&cramped(), dir, 5000).io_path, IoPath::Syscalls);
    });
}

#[test]
fn little_lockable_memory_is_enough() {
    isolated(|dir| {
        // The limit does not bind root while it has this capability.
        let mut sets = capabilities(None).unwrap();
        sets.effective.remove(CapabilitySet::IPC_LOCK);
        set_capabilities(None, sets).unwrap();
        limit(Resource::Memlock, 64 * KIB);

        assert_eq!(round_trip(&cramped().shards(2), dir, 10_000).shards, 2);
    });
}

#[test]
fn five_databases_with_more_files_than_descriptors_share_them() {
    const DESCRIPTORS: usize = 256;
    const ROWS: usize = 52;
    const LEN: usize = 64 * KIB;
    isolated(|dir| {
        limit(Resource::Nofile, DESCRIPTORS);
        let databases: [(Db, Table); 5] =
            std::array::from_fn(|at| open(&cramped(), &dir.join(at.to_string())));
        // Each flush of a large value leaves a blob file, which makes many files from little data.
        for number in 0..ROWS {
            for (db, table) in &databases {
                load(db, table, number..number + 1, LEN);
                db.flush().unwrap();
            }
        }
        let count = files(dir).len();
        assert!(count > DESCRIPTORS, "{count} files are too few to test the limit");
        for (db, table) in &databases {
            let values = table.get_many((0..ROWS).map(key)).unwrap();
            (0..ROWS).zip(values).for_each(|(number, value)| assert_value(Ok(value), noise(number, LEN)));
            db.compact().unwrap();
            assert_loaded(table, 0..ROWS, LEN);
        }
    });
}

#[test]
fn five_busy_databases_merge_and_read_within_few_descriptors() {
    isolated(|dir| {
        limit(Resource::Nofile, 256);
        let rows = sized(4 * KIB, MIB);
        let databases: [(Db, Table); 5] =
            std::array::from_fn(|at| open(&cramped(), &dir.join(at.to_string())));
        thread::scope(|scope| {
            for (db, table) in &databases {
                scope.spawn(move || load(db, table, 0..rows, KIB));
            }
        });
        let mut random = seeded(0);
        for (_, table) in databases.iter().cycle().take(sized(1000, 50_000)) {
            let number = random.random_range(0..rows);
            assert_value(table.get(key(number)), noise(number, KIB));
        }
        // This also reports any merge that failed in the background.
        databases.iter().for_each(|(db, _)| db.compact().unwrap());
    });
}

#[test]
fn writes_work_again_after_the_program_has_used_up_its_descriptors() {
    isolated(|dir| {
        limit(Resource::Nofile, 256);
        let (db, table) = open(&cramped(), dir);
        let hoard: Vec<_> = std::iter::from_fn(|| std::fs::File::open(dir).ok()).collect();
        let refusal =
            (0..10_000).find_map(|number| table.put(key(number), noise(number, KIB)).err()).unwrap();
        assert_eq!(refusal.kind(), ringwood::ErrorKind::Io, "{refusal}");
        drop(hoard);
        load(&db, &table, 0..10_000, KIB);
        assert_loaded(&table, 0..10_000, KIB);
        db.close().unwrap();
    });
}
