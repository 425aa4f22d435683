//! Hosts on which memory counts as soon as it is mapped, or on which little of it may be used.

use crate::{
    child::{Program, isolated},
    mounts::mount_in_memory,
    restrictions::*,
    support::*,
};
use ringwood::{Db, ErrorKind, Options, PageCache};
use rustix::process::Resource;
use std::{fs, path::Path, process::Command};

fn used(kind: &str) -> usize {
    Status::of_this_thread().bytes(kind)
}

/// Options under which maps of the whole budget would take gigabytes.
fn lavish() -> Options {
    Options::new().memory(8192 * MIB).shards(2)
}

/// `RLIMIT_DATA` and strict overcommit both count the maps that can be written.
#[test]
fn a_small_database_has_little_writable_memory() {
    isolated(|dir| {
        let before = used("VmData");
        let (db, table) = open(&lavish(), dir);
        load(&db, &table, 0..1000, 100);
        db.flush().unwrap();
        assert_loaded(&table, 0..1000, 100);
        load(&db, &table, 0..1000, 100);
        let grown = used("VmData") - before;
        assert!(grown <= 24 * MIB, "{grown} bytes are writable");
    });
}

#[test]
#[ignore = "needs root"]
fn a_process_that_locks_its_memory_locks_only_what_is_used() {
    isolated(|dir| {
        // SAFETY: the call takes no pointers.
        assert_eq!(unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE) }, 0);
        let (resident, locked) = (used("VmRSS"), used("VmLck"));
        let (db, table) = open(&lavish(), dir);
        load(&db, &table, 0..5000, 500);
        db.flush().unwrap();
        assert_loaded(&table, 0..5000, 500);
        let grown = used("VmHWM") - resident;
        assert!(grown <= 64 * MIB, "{grown} bytes are resident");
        // This counts against RLIMIT_MEMLOCK. It includes 64 MiB that the allocator reserves for each thread.
        let counted = used("VmLck") - locked;
        assert!(counted <= 2048 * MIB, "{counted} bytes count as locked");
    });
}

#[test]
fn a_budget_beyond_the_limit_on_data_means_earlier_flushes_and_a_smaller_cache() {
    const LIMIT: usize = 96 * MIB;
    isolated(|dir| {
        limit(Resource::Data, used("VmData") + LIMIT);
        let db = lavish().page_cache(PageCache::Bypass).open(dir).unwrap();
        for len in [900, 128 * KIB] {
            let (table, rows) = (db.table(&len.to_string()).unwrap(), LIMIT / len);
            load(&db, &table, 0..rows, len);
            db.flush().unwrap();
            (0..rows).for_each(|number| assert_value(table.get(key(number)), noise(number, len)));
        }
        db.close().unwrap();
    });
}

#[test]
fn a_batch_for_which_there_is_no_memory_is_refused_whole() {
    isolated(|dir| {
        let (db, table) = open(&lavish(), dir);
        load(&db, &table, 0..10, 100);
        let batch = batch_of(&table, 100..164, MIB);
        limit(Resource::Data, used("VmData") + 48 * MIB);
        let error = assert_fails(db.write(batch), ErrorKind::Io);
        assert!(error.to_string().contains("memory"), "{error}");
        load(&db, &table, 10..20, 100);
        db.close().unwrap();
        assert_loaded(&open(&lavish(), dir).1, 0..20, 100);
    });
}

#[test]
fn the_default_budget_fits_a_limit_on_address_space() {
    isolated(|dir| {
        limit(Resource::As, used("VmSize") + 1024 * MIB);
        round_trip(&Options::new().shards(2), dir, 5000);
    });
}

fn default_budget(dir: &Path) -> usize {
    let db = Db::open(dir).unwrap();
    db.runtime().unwrap().stats().memory_budget as usize
}

#[test]
#[ignore = "needs root"]
fn the_default_budget_needs_no_meminfo_and_keeps_below_memory_high() {
    let test = |dir: &Path, _| {
        let usual = default_budget(dir);
        run(Command::new("mount").args(["-t", "proc", "-o", "subset=pid", "proc", "/proc"]));
        assert!(!Path::new("/proc/meminfo").exists());
        assert_eq!(default_budget(dir), usual);

        // Plain files take the place of the kernel's, at the top of version 2's hierarchy.
        let unified = Path::new("/sys/fs/cgroup/unified");
        let top = if unified.exists() { unified } else { Path::new("/sys/fs/cgroup") };
        mount_in_memory("tmpfs", top);
        fs::write(top.join("memory.high"), (256 * MIB).to_string()).unwrap();
        assert_eq!(default_budget(dir), 64 * MIB);
    };
    Program::new(test).with_private_mounts().run();
}
