//! Filesystems that are unusual or full. Each test mounts its own, where no other process sees it.

use crate::{child::Program, support::*};
use ringwood::{Batch, Db, ErrorKind, IoPath, Table};
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

/// Runs `test` on a directory of its own for each I/O path.
fn with_private_mounts(test: impl Fn(&Path, IoPath)) {
    let on_each_path = |dir: &Path, _| {
        for io_path in IO_PATHS {
            let dir = dir.join(io_path.to_string());
            fs::create_dir(&dir).unwrap();
            test(&dir, io_path);
        }
    };
    Program::new(on_each_path).with_private_mounts().run();
}

fn mount_in_memory(kind: &str, dir: &Path) {
    run(Command::new("mount").args(["-t", kind, kind]).arg(dir));
}

/// An ext4 image on a loop device, which is freed when it is unmounted.
struct Volume {
    image: PathBuf,
    root: PathBuf,
}

impl Volume {
    fn new(dir: &Path, size: usize) -> Self {
        let volume = Self { image: dir.join("image"), root: dir.join("root") };
        fs::create_dir(&volume.root).unwrap();
        File::create(&volume.image).unwrap().set_len(size as u64).unwrap();
        // With no blocks kept for root, it fills as it would for anyone.
        run(Command::new("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096"]).arg(&volume.image));
        volume.mount();
        volume
    }

    fn mount(&self) {
        run(Command::new("mount").args(["-o", "loop"]).args([&self.image, &self.root]));
    }

    fn enlarge(&self, size: usize) {
        run(Command::new("umount").arg(&self.root));
        run(Command::new("resize2fs").arg("-f").arg(&self.image).arg(format!("{}K", size / KIB)));
        self.mount();
    }
}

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
