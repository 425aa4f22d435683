//! A log or a file that is not where it should be is an error, never an emptier database.

use crate::{
    child::{Program, killed_before_any_flush, listen, say},
    support::*,
};
use ringwood::{Db, ErrorKind, Result};
use rustix::fs::{FlockOperation, fcntl_lock};
use std::{fs, os::unix::fs::symlink, path::Path};

const ROWS: usize = 100;
const LEN: usize = 64 * KIB;

#[track_caller]
fn assert_names(outcome: Result<Db>, kind: ErrorKind, path: &Path) {
    let message = assert_fails(outcome, kind).to_string();
    assert!(message.contains(path.to_str().unwrap()), "{message:?} does not name {path:?}");
}

fn create(data: &Path, log: &Path) {
    let (db, table) = open(&cramped().log_dir(log), data);
    load(&db, &table, 0..10, 10);
}

#[test]
fn the_log_directory_is_remembered_and_can_be_moved() {
    let dir = scratch();
    let [data, log, moved] = ["data", "log", "moved"].map(|name| dir.path().join(name));
    create(&data, &log);
    assert_loaded(&open(&cramped(), &data).1, 0..10, 10);

    fs::rename(&log, &moved).unwrap();
    assert_loaded(&open(&cramped().log_dir(&moved), &data).1, 0..10, 10);
    let (db, table) = open(&cramped(), &data);
    load(&db, &table, 10..20, 10);
    assert_loaded(&table, 0..20, 10);
    assert!(!log.exists() && files_of_kind(&data, "seg").is_empty());
    assert!(!files_of_kind(&moved, "seg").is_empty());
}

#[test]
fn a_missing_or_empty_log_directory_is_refused() {
    let dir = scratch();
    let [data, log, aside] = ["data", "log", "aside"].map(|name| dir.path().join(name));
    create(&data, &log);
    fs::rename(&log, &aside).unwrap();
    assert_names(Db::open(&data), ErrorKind::Corrupt, &log);
    // This is how a disk that was not mounted looks.
    fs::create_dir(&log).unwrap();
    assert_names(Db::open(&data), ErrorKind::Corrupt, &log);

    fs::rename(&aside, &log).unwrap();
    assert_loaded(&open(&cramped(), &data).1, 0..10, 10);
}

#[test]
fn the_log_of_another_database_is_refused() {
    let dir = scratch();
    let [data, log, other, other_log, new] =
        ["data", "log", "other", "other log", "new"].map(|name| dir.path().join(name));
    create(&data, &log);
    create(&other, &other_log);
    for intruder in [&other, &new] {
        assert_names(cramped().log_dir(&log).open(intruder), ErrorKind::InvalidInput, &log);
    }
    for unharmed in [&data, &other] {
        assert_loaded(&open(&cramped(), unharmed).1, 0..10, 10);
    }
}

/// Asserts that the database does not open without `file`, and puts it back.
#[track_caller]
fn assert_needs(dir: &Path, file: &Path) {
    let elsewhere = scratch();
    let aside = elsewhere.path().join("aside");
    fs::rename(file, &aside).unwrap();
    assert_names(roomy().open(dir), ErrorKind::Corrupt, file);
    fs::rename(&aside, file).unwrap();
}

#[test]
fn a_missing_manifest_run_or_blob_file_is_named_and_can_be_put_back() {
    let dir = scratch();
    let (db, table) = open(&roomy(), dir.path());
    load(&db, &table, 0..ROWS, LEN);
    db.flush().unwrap();
    db.close().unwrap();

    assert_needs(dir.path(), &dir.path().join("MANIFEST"));
    for kind in ["run", "blob"] {
        assert_needs(dir.path(), &files_of_kind(dir.path(), kind)[0]);
    }
    assert_loaded(&open(&roomy(), dir.path()).1, 0..ROWS, LEN);
}

#[test]
fn a_missing_segment_is_named_and_can_be_put_back() {
    let dir = killed_before_any_flush(|db, table| load(db, table, 0..ROWS, LEN));

    // Past its header, a spare segment is all zeros, and nothing is lost with it.
    let mut written = files_of_kind(dir.path(), "seg");
    written.retain(|segment| fs::read(segment).unwrap()[4 * KIB..].iter().any(|&byte| byte != 0));
    assert!(written.len() >= 3, "there is no first, middle and last among {written:?}");
    written.iter().for_each(|segment| assert_needs(dir.path(), segment));
    assert_loaded(&open(&roomy(), dir.path()).1, 0..ROWS, LEN);
}

#[test]
fn a_link_that_is_pointed_at_another_database_leaves_that_one_alone() {
    let dir = scratch();
    let [blue, green, copy, live] = ["blue", "green", "copy", "live"].map(|name| dir.path().join(name));
    let (db, table) = open(&cramped(), &green);
    load(&db, &table, 0..ROWS, LEN);
    db.checkpoint(&copy).and_then(|_| db.close()).unwrap();
    fs::create_dir(&blue).unwrap();
    symlink(&blue, &live).unwrap();

    let (db, table) = open(&cramped(), &live);
    fs::remove_file(&live).unwrap();
    symlink(&green, &live).unwrap();
    load(&db, &table, ROWS..2 * ROWS, LEN);
    db.compact().and_then(|()| db.close()).unwrap();
    for (dir, rows) in [(green, 0..ROWS), (copy, 0..ROWS), (blue, ROWS..2 * ROWS)] {
        assert_loaded(&open(&cramped(), &dir).1, rows, LEN);
    }
}

#[test]
fn a_database_whose_files_are_swapped_for_anothers_stops_and_leaves_them_alone() {
    let (dir, other) = (scratch(), scratch());
    let (db, table) = open(&cramped(), other.path());
    load(&db, &table, 0..10, 10);
    db.close().unwrap();
    let (db, table) = open(&cramped(), dir.path());
    fs::remove_dir_all(dir.path().join("log")).unwrap();
    for entry in fs::read_dir(other.path()).unwrap().map(Result::unwrap) {
        fs::rename(entry.path(), dir.path().join(entry.file_name())).unwrap();
    }
    wait_until("writes fail", || table.put("key", "").is_err());
    assert_fails(db.close(), ErrorKind::Io);
    assert_loaded(&open(&cramped(), dir.path()).1, 0..10, 10);
}

/// 0.1.0 locks only the directory, and a process on another mount is seen to lock only the file.
#[test]
fn either_lock_keeps_a_writer_out() {
    let lock_file = |dir: &Path| {
        let file = fs::File::options().write(true).open(dir.join("LOCK")).unwrap();
        fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).map(|()| file)
    };
    let program = Program::new(|dir, _| {
        let _file = lock_file(dir).unwrap();
        say("locked");
        listen();
    });
    let dir = scratch();
    let (db, _) = open(&cramped(), dir.path());
    assert!(fs::File::open(dir.path()).unwrap().try_lock().is_err());
    assert!(lock_file(dir.path()).is_err());
    db.close().unwrap();

    let directory = fs::File::open(dir.path()).unwrap();
    directory.try_lock().unwrap();
    assert_fails(cramped().open(dir.path()), ErrorKind::Locked);
    directory.unlock().unwrap();
    let other_mount = program.start(dir.path(), 0);
    other_mount.hear().unwrap();
    assert_fails(cramped().open(dir.path()), ErrorKind::Locked);
    other_mount.kill();
}
