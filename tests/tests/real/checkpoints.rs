//! What a checkpoint shares with its source, and with the checkpoint before it.

use crate::{mounts::*, support::*};
use ringwood::{Access, IoPath, examine};
use std::{
    collections::BTreeMap, ffi::OsString, fs, os::unix::fs::MetadataExt, path::Path, time::SystemTime,
};

const STEP: usize = 100;
/// Long enough for a blob file, so that there are files of both kinds.
const LEN: usize = 64 * KIB;

/// Equal only for one file that has not been written to. An inode number alone may be used again.
#[derive(Debug, PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
    modified: SystemTime,
}

/// The runs and blob files, by name.
fn data_files(dir: &Path) -> BTreeMap<OsString, Identity> {
    let identify = |file: &Path| {
        let status = file.metadata().unwrap();
        let modified = status.modified().unwrap();
        (file.file_name().unwrap().into(), Identity { device: status.dev(), inode: status.ino(), modified })
    };
    ["run", "blob"].iter().flat_map(|kind| files_of_kind(dir, kind)).map(|file| identify(&file)).collect()
}

/// Takes checkpoints of a growing database into one directory, and gives `check` each file of each: the
/// source's and its own.
fn repeat_checkpoints(io_path: IoPath, data: &Path, backup: &Path, check: impl Fn(&Identity, &Identity)) {
    let (db, table) = open(&roomy().io_path(io_path), data);
    let mut earlier = BTreeMap::new();
    for rows in [STEP, 2 * STEP] {
        load(&db, &table, rows - STEP..rows, LEN);
        // After this no compaction changes the source's files while they are compared.
        db.compact().unwrap();
        db.checkpoint(backup).unwrap();

        let (originals, files) = (data_files(data), data_files(backup));
        files.iter().for_each(|(name, file)| check(&originals[name], file));
        let kept: Vec<_> = files.keys().filter(|&name| earlier.contains_key(name)).collect();
        assert!(kept.len() < files.len(), "no file was added");
        assert_eq!(kept.is_empty(), earlier.is_empty(), "no file was kept");
        kept.into_iter()
            .for_each(|name| assert_eq!(files[name], earlier[name], "{name:?} was written again"));
        assert_loaded(&open(&cramped().access(Access::Read), backup).1, 0..rows, LEN);
        earlier = files;
    }
    db.checkpoint(backup).unwrap();
    assert_eq!(data_files(backup), earlier, "there was nothing to add");

    // Nothing that the source does later reaches the checkpoint, even through a link.
    db.drop_table("rows").unwrap();
    db.compact().unwrap();
    db.close().unwrap();
    fs::remove_dir_all(data).unwrap();
    assert_eq!(examine::verify(backup).unwrap().findings, []);
    let (db, table) = open(&cramped(), backup);
    load(&db, &table, 2 * STEP..2 * STEP + 1, LEN);
    assert_loaded(&table, 0..2 * STEP + 1, LEN);
}

#[test]
fn on_one_filesystem_only_new_files_are_linked() {
    for io_path in IO_PATHS {
        let dir = scratch();
        let [data, backup] = ["data", "backup"].map(|name| dir.path().join(name));
        repeat_checkpoints(io_path, &data, &backup, |original, file| assert_eq!(original, file));
    }
}

#[test]
#[ignore = "needs root"]
fn across_filesystems_only_new_files_are_copied() {
    with_private_mounts(|dir, io_path| {
        let backup = Volume::new(dir, 128 * MIB).root.join("backup");
        let is_copy = |original: &Identity, file: &Identity| assert_ne!(original.device, file.device);
        repeat_checkpoints(io_path, &dir.join("data"), &backup, is_copy);
    });
}
