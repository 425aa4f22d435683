//! Which CPUs the shards and their callers may run on, as the kernel reports it.

use crate::{child::isolated, restrictions::*, support::*};
use ringwood::{Db, ErrorKind, Options, Pinning, RuntimeOptions};
use rustix::process::{Pid, getpid};
use std::{path::Path, sync::Barrier, thread};

/// Confines the whole process, as `taskset` does.
fn confine_to(cpus: &[usize]) {
    for thread in Status::of_all_threads() {
        confine_thread(Pid::from_raw(thread.field("Pid").parse().unwrap()), cpus);
    }
}

fn cpu_list(thread: Status) -> String {
    thread.field("Cpus_allowed_list").into()
}

/// Opens a database and uses it, which must leave the caller's own affinity alone.
fn open_and_use(options: Options, dir: &Path) -> Db {
    let before = allowed_cpus();
    let (db, table) = open(&options, dir);
    load(&db, &table, 0..1000, KIB);
    db.flush().unwrap();
    assert_loaded(&table, 0..1000, KIB);
    assert_eq!(allowed_cpus(), before, "the caller was pinned");
    db
}

/// Takes one CPU list for each shard in the process. Shards pin themselves, so it has to wait for them.
#[track_caller]
fn assert_shards_on(lists: impl IntoIterator<Item = impl ToString>) {
    let mut expected: Vec<String> = lists.into_iter().map(|list| list.to_string()).collect();
    expected.sort();
    wait_until(&format!("the shards are on {expected:?}"), || {
        let mut found: Vec<String> = shard_threads().map(cpu_list).collect();
        found.sort();
        found == expected
    });
}

#[test]
fn shards_take_a_cpu_each_even_across_runtimes() {
    isolated(|dir| {
        let mut cpus = allowed_cpus();
        cpus.truncate(4);
        confine_to(&cpus);
        let one_for_each = |cpu: &usize| {
            let runtime = RuntimeOptions::new().shards(1).start().unwrap();
            open_and_use(Options::new().runtime(&runtime), &dir.join(cpu.to_string()))
        };
        let databases: Vec<Db> = cpus.iter().map(one_for_each).collect();
        assert_shards_on(&cpus);
        drop(databases);

        let _db = open_and_use(cramped().shards(cpus.len()), &dir.join("all"));
        assert_shards_on(&cpus);
    });
}

#[test]
fn the_defaults_keep_within_the_affinity_mask() {
    isolated(|dir| {
        let last = allowed_cpus().pop().unwrap();
        confine_to(&[last]);
        let outside = Options::new().pinning(Pinning::Cpus(vec![last ^ 1]));
        assert_fails(outside.open(dir), ErrorKind::InvalidInput);

        let _db = use_defaults(dir);
        assert_shards_on([last]);
        for thread in Status::of_all_threads().filter(|thread| thread.field("Name").starts_with("ringwood")) {
            assert_eq!(cpu_list(thread), last.to_string());
        }
    });
}

#[test]
fn a_cpu_list_places_the_shards_and_sets_their_number() {
    isolated(|dir| {
        let allowed = allowed_cpus();
        let (first, last) = (allowed[0], allowed[allowed.len() - 1]);
        let _db = open_and_use(cramped().pinning(Pinning::Cpus(vec![last, first, last])), dir);
        assert_shards_on([last, first, last]);
    });
}

#[test]
fn pinning_can_be_turned_off() {
    isolated(|dir| {
        let _db = open_and_use(cramped().shards(2).pinning(Pinning::Off), dir);
        assert_shards_on(vec![cpu_list(Status::of_this_thread()); 2]);
    });
}

#[test]
fn a_pinned_thread_opens_a_database_on_the_cpus_of_the_process() {
    isolated(|dir| {
        let mut cpus = allowed_cpus();
        cpus.truncate(2);
        confine_to(&cpus);
        let (all, quota) = (cpu_list(Status::of_this_thread()), thread::available_parallelism().unwrap());
        let opened = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| opened.wait());
            for pinned in [None, Some(getpid())] {
                confine_thread(pinned, &cpus[..1]);
                assert_eq!(open_and_use(cramped(), &dir.join("default")).stats().shards, quota.get());
                let db = open_and_use(cramped().shards(cpus.len()), &dir.join("pinned"));
                assert_shards_on(&cpus);
                drop(db);
            }
            // Under a seccomp filter, they stay where they were started.
            if Status::of_this_thread().field("Seccomp") == "0" {
                let _db = open_and_use(cramped().shards(1).pinning(Pinning::Off), &dir.join("free"));
                assert_shards_on([all]);
            }
            opened.wait();
        });
    });
}
