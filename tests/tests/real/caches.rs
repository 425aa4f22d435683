//! Reads of data that outgrows the budget, with and without the kernel's page cache.

use crate::support::*;
use ringwood::{ErrorKind, Options, PageCache, Table};
use rustix::fs::{Advice, fadvise};
use std::{fs::File, os::unix::fs::FileExt, path::Path};

const ROWS: usize = 60_000;

/// Every fiftieth value goes to a blob file, and a few of those are long enough to be cached whole.
fn value(number: usize) -> Vec<u8> {
    let len = match number % 1000 {
        0 => 100 * KIB,
        rest if rest.is_multiple_of(50) => 10 * KIB,
        _ => 300,
    };
    noise(number, len)
}

fn least_memory() -> Options {
    Options::new().memory(16 * MIB).shards(2)
}

/// Leaves 35 MB on disk, and none of it in the page cache.
fn fill(dir: &Path) {
    let (db, table) = open(&least_memory(), dir);
    table.ingest((0..ROWS).map(|number| (key(2 * number), value(number)))).unwrap();
    db.compact().unwrap();
    db.close().unwrap();
    for path in files(dir) {
        fadvise(File::open(path).unwrap(), 0, None, Advice::DontNeed).unwrap();
    }
}

fn read_every_way(table: &Table) {
    let scattered: Vec<usize> = (0..ROWS).step_by(5).map(|step| step * 7919 % ROWS + step % 3).collect();
    for numbers in scattered.chunks(100) {
        let keys = || numbers.iter().map(|number| key(2 * number));
        let expected: Vec<_> = numbers.iter().map(|&number| Some(value(number).into())).collect();
        let one_by_one: Vec<_> = keys().map(|key| table.get(key).unwrap()).collect();
        assert!(one_by_one == expected);
        assert!(table.get_many(keys()).unwrap() == expected);
        assert!(block_on(table.get_many_async(keys())).unwrap() == expected);

        let number = numbers[0] / 2;
        assert_value(block_on(table.get_async(key(2 * number))), value(number));
        assert_eq!(table.get(key(2 * number + 1)).unwrap(), None);
    }
    let values = table.iter().rev().map(|row| Vec::from(row.unwrap().1));
    assert!(values.eq((0..ROWS).rev().map(value)));
}

/// What this process has had the devices read.
fn bytes_from_devices() -> usize {
    let counts = std::fs::read_to_string("/proc/self/io").unwrap();
    counts.lines().find_map(|line| line.strip_prefix("read_bytes: ")).unwrap().parse().unwrap()
}

#[test]
fn a_second_pass_reads_the_device_only_if_the_page_cache_is_bypassed() {
    crate::child::isolated(|dir| {
        fill(dir);
        let second_pass = |page_cache| {
            let (_, table) = open(&least_memory().page_cache(page_cache), dir);
            read_every_way(&table);
            let before = bytes_from_devices();
            read_every_way(&table);
            bytes_from_devices() - before
        };
        let (bypassed, used) = (second_pass(PageCache::Bypass), second_pass(PageCache::Use));
        // Both are zero where the directory is not on a device.
        assert!(used <= bypassed / 4, "{used} bytes were read with the page cache, and {bypassed} without");
    });
}

#[test]
fn damage_that_comes_through_the_page_cache_is_an_error() {
    let dir = scratch();
    fill(dir.path());
    let (_, table) = open(&least_memory(), dir.path());
    read_every_way(&table);
    for path in [files_of_kind(dir.path(), "run"), files_of_kind(dir.path(), "blob")].concat() {
        let file = File::options().write(true).open(path).unwrap();
        let len = file.metadata().unwrap().len();
        (0..len).step_by(20 * KIB).for_each(|offset| file.write_all_at(b"rot", offset).unwrap());
    }
    let mut refused = 0;
    for number in 0..ROWS {
        match table.get(key(2 * number)) {
            Err(error) if error.kind() == ErrorKind::Corrupt => refused += 1,
            found => assert_value(found, value(number)),
        }
    }
    assert!(refused > ROWS / 10, "only {refused} reads met the damage");
}
