//! Filesystems that are unusual, full or read-only.

use crate::{
    child::{Program, crash},
    mounts::*,
    support::*,
};
use ringwood::{Access, Batch, Db, ErrorKind, Table, examine};
use std::{fs, io, path::Path, process::Command};

/// Writes numbered rows, `step` to a batch, until the disk is full. Returns how many were acknowledged.
fn fill(db: &Db, table: &Table, step: usize, len: usize) -> usize {
    let write = |first: usize| (first, db.write(batch_of(table, first..first + step, len)));
    let (rows, refusal) = (0..).step_by(step).map(write).find(|(_, outcome)| outcome.is_err()).unwrap();
    assert_fails(refusal, ErrorKind::NoSpace);
    assert!(rows * len > 64 * MIB, "only {rows} rows fitted");
    rows
}

#[test]
#[ignore = "needs root"]
fn ramfs_works_without_direct_io() {
    with_private_mounts(|dir, io_path| {
        mount_in_memory("ramfs", dir);
        assert!(!round_trip(&cramped().io_path(io_path), dir, 20 * KIB).direct_io);
    });
}

#[test]
#[ignore = "needs root"]
fn tmpfs_works() {
    with_private_mounts(|dir, io_path| {
        mount_in_memory("tmpfs", dir);
        // Whether tmpfs takes O_DIRECT depends on the kernel.
        assert!(round_trip(&cramped().io_path(io_path), dir, 20 * KIB).runs > 0);
    });
}

#[test]
#[ignore = "needs root"]
fn writes_resume_through_the_same_handle_once_a_full_disk_has_room() {
    const LEN: usize = 4 * KIB;
    with_private_mounts(|dir, io_path| {
        let volume = Volume::new(dir, 256 * MIB);
        let (filler, data) = (volume.root.join("filler"), volume.root.join("data"));
        run(Command::new("fallocate").args(["-l", "128M"]).arg(&filler));
        let (db, table) = open(&cramped().io_path(io_path), &data);
        assert!(db.stats().direct_io);
        let rows = fill(&db, &table, 8, LEN);
        assert_loaded(&table, 0..rows, LEN);

        fs::remove_file(filler).unwrap();
        load(&db, &table, rows..rows + 1000, LEN);
        db.close().unwrap();
        assert_loaded(&open(&cramped(), &data).1, 0..rows + 1000, LEN);
    });
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_opens_reads_and_deletes_and_can_be_enlarged() {
    const LEN: usize = 64 * KIB;
    with_private_mounts(|dir, io_path| {
        let (volume, options) = (Volume::new(dir, 128 * MIB), cramped().io_path(io_path));
        let data = volume.root.join("data");
        let (db, table) = open(&options, &data);
        let rows = fill(&db, &table, 1, LEN);
        drop((db, table));

        let (db, table) = open(&options, &data);
        assert_loaded(&table, 0..rows, LEN);
        let (kept, mut batch) = (rows / 2, Batch::new());
        batch.delete_range(&table, key(kept)..);
        db.write(batch).unwrap();
        // Half of what was deleted is far more than any slack that was left.
        let refilled = kept + kept / 2;
        for number in kept..refilled {
            wait_until("deleting has made room", || match db.write(batch_of(&table, [number], LEN)) {
                Err(error) if error.kind() == ErrorKind::NoSpace => false,
                outcome => outcome.map(|_| true).unwrap(),
            });
        }
        db.close().unwrap();

        volume.enlarge(256 * MIB);
        let (db, table) = open(&options, &data);
        load(&db, &table, refilled..rows + 500, LEN);
        assert_loaded(&table, 0..rows + 500, LEN);
    });
}

#[test]
#[ignore = "needs root"]
fn a_crashed_database_is_read_from_a_read_only_mount() {
    const FLUSHED: usize = 1000;
    const ROWS: usize = FLUSHED + 100;
    let write_and_crash = |dir: &Path| {
        let (db, table) = open(&roomy(), &dir.join("crashed"));
        load(&db, &table, 0..FLUSHED, KIB);
        db.flush().unwrap();
        db.write(batch_of(&table, FLUSHED..ROWS, KIB)).unwrap();
        crash();
    };
    let read = |dir: &Path| {
        let volume = Volume::new(dir, 128 * MIB);
        let data = volume.root.join("data");
        run(Command::new("cp").arg("-RT").args([&dir.join("crashed"), &data]));
        volume.make_read_only();
        assert_eq!(fs::write(data.join("probe"), "").unwrap_err().kind(), io::ErrorKind::ReadOnlyFilesystem);

        for io_path in IO_PATHS {
            let options = cramped().io_path(io_path);
            let attempt = options.open(&data).and_then(|db| db.table("rows")?.put("key", "value"));
            let refusal = assert_fails(attempt, ErrorKind::ReadOnly).to_string();
            assert!(refusal.contains("Read-only file system"), "{refusal}");

            let (db, table) = open(&options.access(Access::Read), &data);
            let stats = db.stats();
            assert!(stats.runs > 0 && stats.flushed_seq < db.snapshot().seq(), "runs or log are empty");
            assert_loaded(&table, 0..ROWS, KIB);
            assert_fails(table.put("key", "value"), ErrorKind::ReadOnly);
            db.close().unwrap();
        }
        assert_eq!(examine::verify(&data).unwrap().findings, []);
    };
    let program = Program::new(|dir, round| if round == 0 { write_and_crash(dir) } else { read(dir) });
    let (program, dir) = (program.with_private_mounts(), scratch());
    program.start(dir.path(), 0).await_crash();
    program.start(dir.path(), 1).finish();
}
