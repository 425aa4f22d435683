//! Deferred writes and their mapped file, under real kills and real faults.

use crate::{
    child::{Program, crash, isolated, say},
    restrictions::filter_all_threads,
    support::*,
};
use ringwood::{Db, Options, Table};
use seccompiler::SeccompAction;
use std::{
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::Command,
    thread,
};

const LEN: usize = 100;

/// Defers numbered rows from `first` on until one has not waited for the log. Returns the next number.
fn defer_until_mapped(db: &Db, table: &Table, first: usize) -> usize {
    let is_ahead =
        |&number: &usize| table.put_deferred(key(number), noise(number, LEN)).unwrap() > db.durable_seq();
    (first..first + 100_000).find(is_ahead).expect("every write waited for the log") + 1
}

fn cut_short(dir: &Path) {
    // The engine may be replacing it.
    if let Ok(file) = File::options().write(true).open(dir.join("DEFERRED")) {
        file.set_len(0).unwrap();
    }
}

#[test]
fn a_kill_loses_none_that_has_returned_on_any_thread() {
    const THREADS: usize = 4;
    let table_of = |db: &Db, thread: usize| db.table(&thread.to_string()).unwrap();
    let program = Program::new(|dir, round| {
        let db = Options::new().io_path(IO_PATHS[round % 2]).open(dir).unwrap();
        thread::scope(|scope| {
            for thread in 0..THREADS {
                let table = table_of(&db, thread);
                scope.spawn(move || {
                    for number in 0.. {
                        table.put_deferred(key(number), noise(number, LEN)).unwrap();
                        say(&thread.to_string());
                    }
                });
            }
        });
    });
    for round in 0..sized(4, 20) {
        let dir = scratch();
        let child = program.start(dir.path(), round);
        let mut returned: Vec<String> = (0..5000 + 2000 * round).map_while(|_| child.hear()).collect();
        returned.extend(child.kill());
        let db = Db::open(dir.path()).unwrap();
        for thread in 0..THREADS {
            let promised = returned.iter().filter(|&message| *message == thread.to_string()).count();
            let table = table_of(&db, thread);
            assert_loaded(&table, 0..table.iter().count().max(promised), LEN);
        }
        println!("none of {} was lost", returned.len());
    }
}

#[test]
fn racing_writers_read_their_own_rows_and_nobody_sees_half_a_batch() {
    const THREADS: usize = 8;
    let (dir, rounds) = (scratch(), sized(3000, 100_000));
    let (db, table) = open(&cramped().shards(3), dir.path());
    // The two rows of a batch are far apart, so that in time different shards own them.
    let pair = |thread: usize| [key(thread), key(usize::MAX - thread)];
    let write_and_read = |thread: usize, round: usize| {
        let mut batch = batch_of(&table, [1000 + round * THREADS + thread], LEN);
        pair(thread).iter().for_each(|row| batch.put(&table, row, key(round)));
        match (thread, round % 16) {
            (0, 0) => _ = db.write(batch).unwrap(),
            (1, 0) => _ = table.add("counter", 1).and_then(|_| db.write_deferred(batch)).unwrap(),
            _ => _ = db.write_deferred(batch).unwrap(),
        }
        pair(thread).iter().for_each(|row| assert_value(table.get(row), key(round)));
        let snapshot = db.snapshot();
        let [one, other] = pair((thread + 1) % THREADS).map(|row| snapshot.get(&table, row).unwrap());
        assert_eq!(one, other);
    };
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || (0..rounds).for_each(|round| write_and_read(thread, round)));
        }
    });
    assert_eq!(table.add("counter", 0).unwrap(), rounds.div_ceil(16) as i64);
    assert_eq!(table.iter().count(), (rounds + 2) * THREADS + 1);
}

#[test]
fn they_need_no_system_call_that_writes() {
    let program = Program::new(|dir, _| {
        let (db, table) = open(&Options::new(), dir);
        let next = defer_until_mapped(&db, &table, 0);
        filter_all_threads(
            &[libc::SYS_pwritev, libc::SYS_pwritev2, libc::SYS_msync],
            SeccompAction::KillProcess,
        );
        (next..next + 100)
            .for_each(|number| _ = table.put_deferred(key(number), noise(number, LEN)).unwrap());
        say(&(next + 100).to_string());
        crash();
    });
    let dir = scratch();
    let rows = program.start(dir.path(), 0).await_crash()[0].parse().unwrap();
    assert_loaded(&open(&Options::new(), dir.path()).1, 0..rows, LEN);
}

#[test]
fn a_fault_in_the_map_is_no_signal_even_where_that_is_blocked() {
    let program = Program::new(|dir, round| {
        if round == 1 {
            // SAFETY: the set is filled before it is read.
            unsafe {
                let mut all = std::mem::zeroed();
                libc::sigfillset(&mut all);
                libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            }
        }
        let (db, table) = open(&Options::new(), dir);
        let mut next = 0;
        for _ in 0..5 {
            next = defer_until_mapped(&db, &table, next);
            db.sync().unwrap();
            cut_short(dir);
        }
        say(&defer_until_mapped(&db, &table, next).to_string());
        crash();
    });
    for round in 0..2 {
        let dir = scratch();
        let rows = program.start(dir.path(), round).await_crash()[0].parse().unwrap();
        assert_loaded(&open(&Options::new(), dir.path()).1, 0..rows, LEN);
    }
}

#[test]
fn a_fault_of_the_program_itself_still_ends_it() {
    let program = Program::new(|dir, round| {
        if round == 1 {
            // SAFETY: it takes away Rust's own handler, as in a program of another language.
            unsafe { libc::signal(libc::SIGBUS, libc::SIG_DFL) };
        }
        let (db, table) = open(&Options::new(), &dir.join("data"));
        defer_until_mapped(&db, &table, 0);
        let empty = File::options().read(true).write(true).create_new(true).open(dir.join("empty")).unwrap();
        let (read, shared) = (rustix::mm::ProtFlags::READ, rustix::mm::MapFlags::SHARED);
        // SAFETY: the map is new, and reading past the end of its file is the fault that is wanted.
        unsafe {
            rustix::mm::mmap(std::ptr::null_mut(), 1, read, shared, empty, 0)
                .unwrap()
                .cast::<u8>()
                .read_volatile()
        };
    });
    for round in 0..2 {
        let dir = scratch();
        let mut child = program.start(dir.path(), round);
        assert_eq!(child.process.wait().unwrap().signal(), Some(libc::SIGBUS));
    }
}

#[test]
fn an_idle_database_gives_back_the_file_and_its_map() {
    isolated(|dir| {
        let (db, table) = open(&Options::new(), dir);
        defer_until_mapped(&db, &table, 0);
        let is_mapped = || fs::read_to_string("/proc/self/maps").unwrap().contains("DEFERRED");
        wait_until("both are gone", || !is_mapped() && !dir.join("DEFERRED").exists());
    });
}

#[test]
#[ignore = "needs root"]
fn a_filesystem_that_shuts_down_gives_errors_and_no_signal() {
    let test = |dir: &Path, _| {
        for mkfs in ["mkfs.ext4", "mkfs.xfs"] {
            let (image, root) = (dir.join(format!("{mkfs}.image")), dir.join(mkfs));
            fs::create_dir(&root).unwrap();
            File::create(&image).unwrap().set_len(400 * MIB as u64).unwrap();
            run(Command::new(mkfs).arg("-q").arg(&image));
            run(Command::new("mount").args(["-o", "loop"]).args([&image, &root]));
            let (db, table) = open(&Options::new(), &root.join("data"));
            let next = defer_until_mapped(&db, &table, 0);
            db.sync().unwrap();
            // This writes back the map's pages, so the next store to each has to ask the filesystem.
            run(Command::new("xfs_io").args(["-x", "-c", "syncfs", "-c", "shutdown"]).arg(&root));
            assert!((next..next + 100_000).any(|number| table.put_deferred(key(number), "lost").is_err()));
            assert_value(table.get(key(0)), noise(0, LEN));
        }
    };
    Program::new(test).with_private_mounts().run();
}
