//! Files as a later release might write them: intact, with a version that this one does not know.

use crate::{Files, RELEASES, copy_of, read_files, written_by};
use ringwood::{Access, Db, Error, ErrorKind, Options, examine};
use std::path::Path;

const UNKNOWN: u32 = 7001;

/// The same frame around a body that means nothing to this release.
fn document(magic: &[u8]) -> Vec<u8> {
    let bytes = [magic, &UNKNOWN.to_le_bytes(), &1u32.to_le_bytes(), b"?"].concat();
    [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat()
}

#[track_caller]
fn assert_names(error: Option<Error>, file: &Path) {
    let error = error.unwrap_or_else(|| panic!("{file:?} was accepted"));
    assert_eq!(error.kind(), ErrorKind::UnsupportedVersion, "{error}");
    assert!(
        error.to_string().contains(&format!("{} has format version {UNKNOWN}", file.display())),
        "{error}"
    );
}

/// With an orphan, which an opening deletes, to show that a refused one does not.
fn untidy_database() -> Files {
    let mut files = written_by(RELEASES[RELEASES.len() - 1]);
    files.retain(|name, _| name.starts_with("everything"));
    files.insert("everything/000000999998.run".into(), vec![1]);
    files
}

#[test]
fn an_unknown_version_in_any_file_is_refused_by_name_and_nothing_is_changed() {
    for (ending, magic) in [
        ("MANIFEST", b"RINGWMAN"),
        ("RESERVE", b"RINGWRSV"),
        ("OWNER", b"RINGWOWN"),
        (".seg", b"RINGWSEG"),
        (".run", b"RINGWDAT"),
        (".run", b"RINGWRUN"),
        (".blob", b"RINGWDAT"),
    ] {
        let mut files = untidy_database();
        let (name, bytes) =
            files.iter_mut().find(|(name, _)| name.to_str().unwrap().ends_with(ending)).unwrap();
        let (at, newer) = (bytes.windows(8).position(|bytes| bytes == magic).unwrap(), document(magic));
        bytes[at..][..newer.len()].copy_from_slice(&newer);
        let (name, copy) = (name.clone(), copy_of(&files));

        let dir = copy.path().join("everything");
        for access in [Access::Read, Access::Create] {
            assert_names(Options::new().access(access).open(&dir).err(), &name);
        }
        assert_names(examine::verify(&dir).err(), &name);
        assert_names(examine::inspect(copy.path().join(&name), |_| Ok(())).err(), &name);
        assert!(read_files(copy.path()) == files, "{name:?}");
    }
}

#[test]
fn a_newer_file_is_not_deleted_as_an_orphan() {
    for (name, magic) in [
        ("000000999999.run", b"RINGWDAT"),
        ("000000999999.blob", b"RINGWDAT"),
        ("log/000000000000.seg", b"RINGWSEG"),
        ("UNFINISHED", b"RINGWUNF"),
    ] {
        let (mut files, name) = (untidy_database(), Path::new("everything").join(name));
        files.insert(name.clone(), document(magic));
        let copy = copy_of(&files);
        assert_names(Db::open(copy.path().join("everything")).err(), &name);
        assert!(read_files(copy.path()) == files, "{name:?}");
    }
}

#[test]
fn a_newer_database_is_neither_salvaged_nor_overwritten_by_a_checkpoint() {
    let (mut files, name) = (untidy_database(), Path::new("everything/MANIFEST"));
    files.insert(name.into(), document(b"RINGWMAN"));
    let (copy, scratch) = (copy_of(&files), tempfile::tempdir().unwrap());
    let dir = copy.path().join("everything");
    assert_names(examine::salvage(&dir, copy.path().join("new")).err(), name);
    assert_names(Db::open(scratch.path()).unwrap().checkpoint(&dir).err(), name);
    assert!(read_files(copy.path()) == files);
}

#[test]
fn a_database_keeps_version_1_until_its_first_write() {
    let copy = copy_of(&written_by("0.1.0"));
    let dir = copy.path().join("everything");
    let version = || std::fs::read(dir.join("MANIFEST")).unwrap()[8];
    let db = Db::open(&dir).unwrap();
    db.compact().and_then(|()| db.close()).unwrap();
    assert_eq!(version(), 1);

    let db = Db::open(&dir).unwrap();
    crate::contents::check_rows(&db);
    db.table("new").unwrap();
    assert_eq!(version(), 2);
}
