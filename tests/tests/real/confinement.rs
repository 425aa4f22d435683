//! The limits that containers and service managers put on a process.

use crate::{
    child::{Program, isolated},
    restrictions::*,
    support::*,
};
use rand::RngExt;
use ringwood::{Db, IoPath, PageCache, Pinning, Table};
use rustix::{process::Resource, thread::CapabilitySet};
use seccompiler::SeccompAction;
use std::thread;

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
fn plain_system_calls_take_over_when_io_uring_is_refused_in_mid_flight() {
    const ROWS: usize = 8000;
    let errors = [libc::EPERM, libc::ENOSYS, libc::EINTR, libc::EAGAIN, libc::EBUSY, 0];
    let program = Program::new(|dir, round| {
        let options = cramped().shards(2).page_cache(PageCache::Bypass);
        let (db, table) = open(&options, dir);
        load(&db, &table, 0..ROWS / 4, KIB);
        db.flush().unwrap();
        let commits = db.stats().commits;
        thread::scope(|scope| {
            scope.spawn(|| load(&db, &table, ROWS / 4..ROWS, KIB));
            scope.spawn(|| assert_many(&table, 0..ROWS / 4, KIB));
            wait_until("writes are under way", || db.stats().commits > commits + 5);
            // A zero from `io_uring_setup` would be a descriptor.
            let calls = if errors[round] == 0 { &[libc::SYS_io_uring_enter][..] } else { &IO_URING_CALLS };
            filter_all_threads(calls, SeccompAction::Errno(errors[round] as u32));
        });
        db.compact().unwrap();
        assert_many(&table, 0..ROWS, KIB);
        assert_eq!(db.stats().io_path, IoPath::Syscalls);
        wait_until("the shards sleep", || shard_threads().all(|shard| shard.field("State").starts_with('S')));
        db.close().unwrap();
        assert_loaded(&open(&options, dir).1, 0..ROWS, KIB);
    });
    for round in 0..errors.len() {
        program.start(scratch().path(), round).finish();
    }
}

#[test]
fn reads_and_writes_go_on_when_no_thread_can_be_started() {
    const ROWS: usize = 5000;
    let program = Program::new(|dir, round| {
        // The limit binds neither root's real id nor these capabilities.
        if rustix::process::getuid().is_root() {
            const NOBODY: libc::uid_t = 65_534;
            // SAFETY: the call takes no pointers.
            assert_eq!(unsafe { libc::setresuid(NOBODY, 0, 0) }, 0);
            give_up(CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_RESOURCE);
        }
        let (db, table) = open(&cramped().io_path(IO_PATHS[round]).page_cache(PageCache::Bypass), dir);
        limit(Resource::Nproc, 0);
        assert!(thread::Builder::new().spawn(|| {}).is_err());
        load(&db, &table, 0..ROWS, KIB);
        db.compact().unwrap();
        assert_many(&table, 0..ROWS, KIB);
        db.close().unwrap();
    });
    for round in 0..IO_PATHS.len() {
        program.start(scratch().path(), round).finish();
    }
}

#[test]
fn with_pinning_off_no_call_of_systemds_resources_group_is_made() {
    isolated(|dir| {
        // Even from a pinned thread, whose CPU the shards would otherwise leave.
        confine_thread(None, &allowed_cpus()[..1]);
        let resources = [
            libc::SYS_ioprio_set,
            libc::SYS_mbind,
            libc::SYS_migrate_pages,
            libc::SYS_move_pages,
            libc::SYS_sched_setaffinity,
            libc::SYS_sched_setattr,
            libc::SYS_sched_setparam,
            libc::SYS_sched_setscheduler,
            libc::SYS_set_mempolicy,
            libc::SYS_setpriority,
            libc::SYS_setrlimit,
        ];
        filter_all_threads(&resources, SeccompAction::KillProcess);
        for io_path in IO_PATHS {
            let options = cramped().shards(2).pinning(Pinning::Off).io_path(io_path);
            round_trip(&options, &dir.join(io_path.to_string()), 5000);
        }
    });
}

#[test]
fn little_lockable_memory_is_enough() {
    isolated(|dir| {
        give_up(CapabilitySet::IPC_LOCK);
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
fn five_busy_databases_compact_and_read_within_few_descriptors() {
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
        // This also reports any compaction that failed in the background.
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
