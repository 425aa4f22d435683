//! Databases written by earlier releases, which every later one must open.
//!
//! A release's folder is never changed. To add one, run these tests and copy `target/tmp/compatibility`.

mod contents;
mod later_formats;
mod upgrade;
mod writer;

use ringwood::{Access, Db, Options, examine};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

const RELEASES: [&str; 1] = ["0.1.0"];

/// By relative path.
type Files = BTreeMap<PathBuf, Vec<u8>>;

fn read_files(dir: &Path) -> Files {
    let entries = walkdir::WalkDir::new(dir).into_iter().map(Result::unwrap);
    let read = |path: PathBuf| (path.strip_prefix(dir).unwrap().into(), fs::read(&path).unwrap());
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.into_path())).collect()
}

fn write_files(dir: &Path, files: &Files) {
    for (name, bytes) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), bytes).unwrap();
    }
}

fn written_by(release: &str) -> Files {
    read_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility").join(release))
}

fn copy_of(files: &Files) -> TempDir {
    let copy = TempDir::new().unwrap();
    write_files(copy.path(), files);
    copy
}

fn assert_sound(dir: &Path) {
    assert_eq!(examine::verify(dir).unwrap().findings, []);
}

/// Reads a copy, then changes it, then rewrites all of it in this release's formats.
fn exercise(files: &Files) {
    let copy = copy_of(files);
    let dir = &copy.path().join("everything");
    assert_sound(dir);
    let db = Options::new().access(Access::Read).open(dir).unwrap();
    contents::check_as_left(&db);
    contents::check_rows(&db);
    db.close().unwrap();
    assert!(read_files(copy.path()) == *files);

    let db = Options::new().shards(3).memory(16 << 20).open(dir).unwrap();
    assert_eq!(db.table("counters").unwrap().add("hits", 0).unwrap(), 37);
    db.table("new").unwrap().put("key", "value").unwrap();
    contents::check_feed(&db);
    db.close().unwrap();
    for _ in ["reopened", "compacted"] {
        assert_sound(dir);
        let db = Db::open(dir).unwrap();
        contents::check_rows(&db);
        assert_eq!(contents::rows(db.table("new").unwrap().iter()), [contents::row("key", "value")]);
        db.compact().and_then(|()| db.close()).unwrap();
    }
    contents::check_conversion(&Db::open(dir).unwrap());
}

#[test]
fn every_feature_of_each_release_is_read_and_can_be_written_on() {
    RELEASES.map(written_by).iter().for_each(exercise);
}

#[test]
fn a_database_of_each_release_is_salvaged_whole() {
    for copy in RELEASES.map(|release| copy_of(&written_by(release))) {
        let new_dir = copy.path().join("salvaged");
        assert!(examine::salvage(copy.path().join("everything"), &new_dir).unwrap().is_complete());
        contents::check_rows(&Db::open(new_dir).unwrap());
    }
}

#[test]
fn a_log_of_its_own_and_a_checkpoint_of_each_release_are_taken_up() {
    for copy in RELEASES.map(|release| copy_of(&written_by(release))) {
        let [data, log, checkpoint] =
            ["apart/data", "apart/log", "apart/checkpoint"].map(|name| copy.path().join(name));
        let rows_in = |dir| {
            let db = Options::new().access(Access::Read).open(dir).unwrap();
            contents::rows(db.table("users").unwrap().iter())
        };
        let both = [contents::row("ada", "1815"), contents::row("grace", "1906")];
        assert_eq!(rows_in(&checkpoint), both[..1]);

        let remembered = Options::new().access(Access::Read).open(&data).unwrap_err().to_string();
        assert!(remembered.ends_with(" /apart/log"), "{remembered}");
        let db = Options::new().log_dir(log).open(&data).unwrap();
        contents::check_many(&db);
        db.checkpoint(&checkpoint).and_then(|_| db.close()).unwrap();
        for dir in [&data, &checkpoint] {
            assert_sound(dir);
            assert_eq!(rows_in(dir), both);
        }
    }
}

#[test]
fn this_release_writes_every_structure_and_reads_it() {
    let (files, dir) = (writer::write(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("compatibility"));
    let _ = fs::remove_dir_all(&dir);
    write_files(&dir, &files);
    writer::assert_has_every_structure(&dir.join("everything"));
    exercise(&files);
}
