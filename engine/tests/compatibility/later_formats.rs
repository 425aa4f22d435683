//! Files as a later release might write them: intact, with a format version, feature or field that this one does not know.

use crate::{Files, RELEASES, copy_of, read_files, written_by};
use ringwood::{Access, Db, Error, ErrorKind, Options, examine};
use std::path::{Path, PathBuf};

const UNKNOWN: u32 = 7001;

fn document(magic: &[u8], format_version: u32, body: &[u8]) -> Vec<u8> {
    let bytes = [magic, &format_version.to_le_bytes(), &(body.len() as u32).to_le_bytes(), body].concat();
    [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat()
}

/// Why this release cannot read a document.
#[derive(Clone, Copy)]
enum Novelty {
    FormatVersion,
    Feature,
}

impl Novelty {
    const ALL: [Self; 2] = [Self::FormatVersion, Self::Feature];

    fn document(self, magic: &[u8]) -> Vec<u8> {
        match self {
            Self::FormatVersion => document(magic, UNKNOWN, b"?"),
            // One required feature, whose name has three bytes, and no optional fields.
            Self::Feature => document(magic, 2, b"\x01\x03new\x00?"),
        }
    }

    #[track_caller]
    fn assert_names(self, error: Option<Error>, file: &Path) {
        let error = error.unwrap_or_else(|| panic!("{file:?} was accepted"));
        assert_eq!(error.kind(), ErrorKind::UnsupportedVersion, "{error}");
        let phrase = match self {
            Self::FormatVersion => format!("{} has format version {UNKNOWN}", file.display()),
            Self::Feature => format!("{} needs the format feature \"new\"", file.display()),
        };
        assert!(error.to_string().contains(&phrase), "{error}");
    }
}

/// With an orphan, which an opening deletes, to show that a refused one does not.
fn untidy_database() -> Files {
    let mut files = written_by(RELEASES[RELEASES.len() - 1]);
    files.retain(|name, _| name.starts_with("everything"));
    files.insert("everything/000000999998.run".into(), vec![1]);
    files
}

#[test]
fn an_unknown_format_in_any_file_is_refused_by_name_and_nothing_is_changed() {
    Novelty::ALL.into_iter().for_each(refuse_in_each_file);
}

fn refuse_in_each_file(novelty: Novelty) {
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
        let (at, newer) =
            (bytes.windows(8).position(|bytes| bytes == magic).unwrap(), novelty.document(magic));
        bytes[at..][..newer.len()].copy_from_slice(&newer);
        let (name, copy) = (name.clone(), copy_of(&files));

        let dir = copy.path().join("everything");
        for access in [Access::Read, Access::Create] {
            novelty.assert_names(Options::new().access(access).open(&dir).err(), &name);
        }
        novelty.assert_names(examine::verify(&dir).err(), &name);
        novelty.assert_names(examine::inspect(copy.path().join(&name), |_| Ok(())).err(), &name);
        assert!(read_files(copy.path()) == files, "{name:?}");
    }
}

#[test]
fn a_newer_progress_file_is_refused_before_a_moved_log_is_recorded() {
    let moved = |name: PathBuf| match name.strip_prefix("everything/log") {
        Ok(inside) => Path::new("moved").join(inside),
        Err(_) => name,
    };
    for novelty in Novelty::ALL {
        let mut files: Files =
            untidy_database().into_iter().map(|(name, bytes)| (moved(name), bytes)).collect();
        let name = Path::new("everything/DURABLE");
        files.insert(name.into(), novelty.document(b"RINGWDUR"));
        let copy = copy_of(&files);
        let opened = Options::new().log_dir(copy.path().join("moved")).open(copy.path().join("everything"));
        novelty.assert_names(opened.err(), name);
        assert!(read_files(copy.path()) == files);
    }
}

#[test]
fn a_newer_file_is_not_deleted_as_an_orphan() {
    Novelty::ALL.into_iter().for_each(keep_orphans);
}

fn keep_orphans(novelty: Novelty) {
    for (name, magic) in [
        ("000000999999.run", b"RINGWDAT"),
        ("000000999999.blob", b"RINGWDAT"),
        ("log/000000000000.seg", b"RINGWSEG"),
        ("UNFINISHED", b"RINGWUNF"),
    ] {
        let (mut files, name) = (untidy_database(), Path::new("everything").join(name));
        files.insert(name.clone(), novelty.document(magic));
        let copy = copy_of(&files);
        novelty.assert_names(Db::open(copy.path().join("everything")).err(), &name);
        assert!(read_files(copy.path()) == files, "{name:?}");
    }
}

#[test]
fn a_newer_database_is_neither_salvaged_nor_overwritten_by_a_checkpoint() {
    Novelty::ALL.into_iter().for_each(keep_database);
}

fn keep_database(novelty: Novelty) {
    let (mut files, name) = (untidy_database(), Path::new("everything/MANIFEST"));
    files.insert(name.into(), novelty.document(b"RINGWMAN"));
    let (copy, scratch) = (copy_of(&files), tempfile::tempdir().unwrap());
    let dir = copy.path().join("everything");
    novelty.assert_names(examine::salvage(&dir, copy.path().join("new")).err(), name);
    novelty.assert_names(Db::open(scratch.path()).unwrap().checkpoint(&dir).err(), name);
    assert!(read_files(copy.path()) == files);
}

#[test]
fn optional_fields_that_this_release_does_not_know_are_passed_over() {
    let (mut files, mut extended) = (written_by("0.1.0"), 0);
    for (name, bytes) in files.iter_mut().filter(|(name, _)| name.starts_with("everything")) {
        // These documents are followed by zeros, so they can grow in place.
        let magics: [&[u8]; 4] = [b"RINGWRUN", b"RINGWSEG", b"RINGWOWN", b"RINGWRSV"];
        let Some(at) = bytes.windows(8).position(|bytes| magics.contains(&bytes)) else { continue };
        let len = u32::from_le_bytes(*bytes[at + 12..].first_chunk().unwrap()) as usize;
        // No required features, and one field with tag 99 and two bytes.
        let body = [b"\x00\x01\x63\x02hi", &bytes[at + 16..][..len]].concat();
        let newer = document(&bytes[at..at + 8], 2, &body);
        bytes
            .get_mut(at..at + newer.len())
            .unwrap_or_else(|| panic!("{name:?} is full"))
            .copy_from_slice(&newer);
        extended += 1;
    }
    assert_eq!(extended, 13);
    crate::exercise(&files);
}
