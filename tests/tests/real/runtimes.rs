//! Many databases in one process: what they take of it, and that they keep out of each other's way.

use crate::{child::isolated, mounts::*, restrictions::*, support::*};
use ringwood::{Db, ErrorKind, Options, Pinning, RuntimeOptions, Table};
use rustix::process::{Pid, Resource, Signal, kill_process};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Barrier,
    thread,
    time::Instant,
};

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn open_many(options: &Options, dir: &Path, count: usize) -> Vec<(Db, Table)> {
    (0..count).map(|number| open(options, &dir.join(number.to_string()))).collect()
}

#[test]
fn databases_share_a_runtime_that_ends_with_the_last_and_idle_ones_keep_two_descriptors() {
    const DATABASES: usize = 50;
    isolated(|dir| {
        limit(Resource::Nofile, 256);
        let before = (descriptors(), Status::of_all_threads().count());
        let databases = open_many(&Options::new().shards(2), dir, DATABASES);
        let runtime = databases[0].0.runtime().unwrap();
        assert_eq!((runtime.stats().databases, shard_threads().count()), (DATABASES, 2));
        thread::scope(|scope| {
            for share in databases.chunks(DATABASES / 5) {
                scope.spawn(move || share.iter().for_each(|(db, table)| load(db, table, 0..1000, 100)));
            }
        });
        wait_until("all are idle", || {
            runtime.stats().open_files + runtime.stats().memory.write_buffers as usize == 0
        });
        let of_shards = 2 * 2;
        assert!(descriptors() <= before.0 + of_shards + 2 * DATABASES, "{} descriptors", descriptors());

        for (db, table) in &databases {
            load(db, table, 1000..1010, 100);
            assert_loaded(table, 0..1010, 100);
        }
        drop(runtime);
        databases.iter().for_each(|(db, _)| db.close().unwrap());
        assert_eq!(descriptors(), before.0);
        wait_until("the threads have ended", || Status::of_all_threads().count() == before.1);
    });
}

#[test]
fn only_equal_options_share_a_runtime_and_its_budget_follows_their_caps() {
    isolated(|dir| {
        let small = || Options::new().memory(16 * MIB).shards(1).pinning(Pinning::Off);
        let budget = |db: &Db| db.runtime().unwrap().stats().memory_budget as usize / MIB;
        let first = small().open(dir.join("first")).unwrap();
        let other = small().shards(2).open(dir.join("other")).unwrap();
        assert_eq!((budget(&first), shard_threads().count()), (16, 3));
        let second = small().memory(48 * MIB).open(dir.join("second")).unwrap();
        assert_eq!((budget(&first), budget(&other), shard_threads().count()), (64, 16, 3));
        second.close().unwrap();
        assert_eq!(budget(&first), 16);

        assert_fails(second.runtime(), ErrorKind::Closed);
        assert_fails(
            small().runtime(&first.runtime().unwrap()).open(dir.join("both")),
            ErrorKind::InvalidInput,
        );
    });
}

#[test]
fn databases_that_all_load_keep_to_one_budget() {
    const BUDGET: usize = 48 * MIB;
    isolated(|dir| {
        let before = peak_memory();
        let runtime = RuntimeOptions::new().memory(BUDGET).shards(2).start().unwrap();
        let databases = open_many(&Options::new().runtime(&runtime), dir, 20);
        let rounds = sized(12, 60);
        thread::scope(|scope| {
            for share in databases.chunks(5) {
                scope.spawn(move || {
                    for round in 0..rounds {
                        share
                            .iter()
                            .for_each(|(db, table)| load(db, table, round * 500..(round + 1) * 500, 900));
                    }
                });
            }
        });
        databases.iter().for_each(|(_, table)| assert_loaded(table, 0..rounds * 500, 900));
        let grown = peak_memory() - before;
        assert!(grown <= BUDGET / 100 * 115, "it took {grown} bytes with a budget of {BUDGET}");
    });
}

#[test]
fn long_logs_that_are_replayed_at_once_keep_to_one_budget() {
    const BUDGET: usize = 32 * MIB;
    let dir = scratch();
    let original = dir.path().join("original");
    let (db, table) = open(&Options::new().memory(1024 * MIB).shards(2), &original);
    load(&db, &table, 0..1500, 900);
    db.close().unwrap();
    let copies: Vec<_> = (0..40).map(|number| dir.path().join(number.to_string())).collect();
    for copy in &copies {
        run(Command::new("cp").arg("-a").args([&original, copy]));
    }

    let runtime = RuntimeOptions::new().memory(BUDGET).shards(2).start().unwrap();
    let (options, start) = (&Options::new().runtime(&runtime), &Barrier::new(copies.len()));
    thread::scope(|scope| {
        let reopen = |copy| {
            scope.spawn(move || {
                start.wait();
                open(options, copy)
            })
        };
        let (openings, mut most) = (copies.iter().map(PathBuf::as_path).map(reopen).collect::<Vec<_>>(), 0);
        while !openings.iter().all(|opening| opening.is_finished()) {
            most = most.max(runtime.stats().memory.io_buffers as usize);
            thread::yield_now();
        }
        assert!(most < BUDGET / 2, "buffers took {most} bytes");
        openings.into_iter().for_each(|opening| assert_loaded(&opening.join().unwrap().1, 0..1500, 900));
    });
}

#[test]
fn a_copy_cannot_take_the_log_from_inside_an_open_database() {
    let dir = scratch();
    let [original, copy] = ["original", "copy"].map(|name| dir.path().join(name));
    drop(open(&cramped(), &original));
    run(Command::new("cp").arg("-a").args([&original, &copy]));
    let (db, table) = open(&cramped(), &original);
    assert_fails(cramped().log_dir(original.join("log")).open(&copy), ErrorKind::Locked);
    fs::remove_dir_all(copy.join("log")).unwrap();
    std::os::unix::fs::symlink(original.join("log"), copy.join("log")).unwrap();
    assert_fails(cramped().open(&copy), ErrorKind::Locked);
    load(&db, &table, 0..10, 10);
}

/// Runs `work`, and fails unless it ends while `hang` lasts.
fn assert_ends_during<Hang>(hang: Hang, work: impl FnOnce() + Send) {
    thread::scope(|scope| {
        let (working, began) = (scope.spawn(work), Instant::now());
        while !working.is_finished() && began.elapsed() < PATIENCE / 4 {
            thread::sleep(PATIENCE / 10_000);
        }
        let has_finished = working.is_finished();
        drop(hang);
        assert!(has_finished, "a healthy database was held up");
    });
}

fn use_a_new_database(options: &Options, dir: &Path) {
    let (db, table) = open(options, dir);
    load(&db, &table, 0..40_000, KIB);
    block_on(table.put_async(key(40_000), noise(40_000, KIB))).unwrap();
    db.compact().unwrap();
    assert_many(&table, 0..1000, KIB);
    db.close().unwrap();
}

/// Thaws a filesystem when it is dropped.
struct Frozen(PathBuf);

impl Frozen {
    fn new(root: &Path) -> Self {
        run(Command::new("fsfreeze").arg("--freeze").arg(root));
        Self(root.into())
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        run(Command::new("fsfreeze").arg("--unfreeze").arg(&self.0));
    }
}

#[test]
#[ignore = "needs root"]
fn a_frozen_filesystem_holds_up_only_its_own_databases_and_checkpoints() {
    with_private_mounts(|dir, io_path| {
        let volume = Volume::new(dir, 512 * MIB);
        let runtime = RuntimeOptions::new().memory(64 * MIB).shards(2).io_path(io_path).start().unwrap();
        let options = Options::new().runtime(&runtime);
        let (stuck, backed_up) = (open_many(&options, &volume.root, 80), open_many(&options, dir, 60));
        stuck.iter().for_each(|(db, table)| load(db, table, 0..300, KIB));
        fs::create_dir(volume.root.join("new")).unwrap();

        thread::scope(|scope| {
            let frozen = Frozen::new(&volume.root);
            for (db, table) in &stuck {
                drop(db.submit(batch_of(table, 300..301, KIB)).unwrap());
                scope.spawn(|| db.flush().unwrap());
            }
            for (number, (db, _)) in backed_up.iter().enumerate() {
                let copy = volume.root.join(format!("copy-{number}"));
                scope.spawn(move || db.checkpoint(copy).unwrap());
            }
            scope.spawn(|| options.open(volume.root.join("new")).unwrap());
            assert_ends_during(frozen, || use_a_new_database(&options, &dir.join("healthy")));
        });
        stuck.iter().for_each(|(_, table)| assert_loaded(table, 0..301, KIB));
    });
}

/// The server of a FUSE mount, which answers nothing until this is dropped.
struct Stopped(Pid);

impl Drop for Stopped {
    fn drop(&mut self) {
        kill_process(self.0, Signal::CONT).unwrap();
    }
}

#[test]
#[ignore = "needs root"]
fn a_server_that_answers_no_close_holds_up_only_its_own_databases() {
    with_private_mounts(|dir, io_path| {
        let [backing, mount] = ["backing", "mount"].map(|name| dir.join(name));
        [&backing, &mount].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        let mut bindfs = Command::new("bindfs");
        bindfs.arg("-f").args([&backing, &mount]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = bindfs.spawn().unwrap();
        fs::write(backing.join("mounted"), "").unwrap();
        wait_until("it is mounted", || mount.join("mounted").exists());

        let runtime = RuntimeOptions::new().memory(64 * MIB).open_files(16).io_path(io_path).start().unwrap();
        let options = Options::new().runtime(&runtime);
        let remote = open_many(&options, &mount, 8);
        for (db, table) in &remote {
            load(db, table, 0..300, KIB);
            db.flush().unwrap();
            assert_loaded(table, 0..300, KIB);
        }
        let stopped = Stopped(Pid::from_child(&server));
        kill_process(stopped.0, Signal::STOP).unwrap();
        assert_ends_during(stopped, || use_a_new_database(&options, &dir.join("healthy")));

        remote.iter().for_each(|(db, _)| db.close().unwrap());
        // This fails if any file is still open.
        run(Command::new("umount").arg(&mount));
        server.wait().unwrap();
    });
}
