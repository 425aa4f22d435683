//! The manifest's file on a simulated disk.

use super::{Appended, ManifestFile, Room, read_manifest, write_manifest};
use crate::{
    base::{ErrorKind, Seq, TableId},
    format::{
        DatabaseId, Origin,
        frame::Position,
        manifest::{
            Manifest, ManifestEdit, ManifestHead, RunRecord, StoredEdit, VersionChange, VersionRecord,
        },
    },
    io::{Lane, Location, at_once},
    memory::BLOCK,
    testing::scratch_machine,
};
use std::path::Path;

fn dir() -> Location {
    Path::new("/").into()
}

fn run(id: u64) -> RunRecord {
    RunRecord { id, origin: Origin([2; 16]), tail_offset: 1, size: 1 << 20 }
}

/// Opens a manifest of so many runs.
fn open(lane: &Lane, runs: u64) -> (ManifestFile, Manifest) {
    let version = VersionRecord { runs: (0..runs).map(run).collect(), ..VersionRecord::default() };
    let manifest = Manifest::new(ManifestHead::new(DatabaseId([1; 16])), version);
    at_once(write_manifest(lane, &dir(), &manifest)).unwrap();
    at_once(ManifestFile::open(lane, &dir())).unwrap().unwrap()
}

/// Adds a run to `manifest`, and returns the edit that does the same.
fn add_run(manifest: &mut Manifest) -> ManifestEdit {
    let mut edit = ManifestEdit { head: manifest.head.clone(), version: VersionChange::default() };
    edit.version.runs.added.push(run(manifest.version.runs.len() as u64));
    StoredEdit::new(edit.clone(), &manifest.head).apply_to(manifest).unwrap();
    edit
}

#[test]
fn the_bytes_written_for_an_edit_do_not_grow_with_the_runs() {
    const EDITS: u64 = 1000;
    /// Two copies and a header, their zeros, and a share of the rewrites.
    const MOST_BYTES_PER_EDIT: u64 = 32 << 10;
    for runs in [10, 1000, 20_000] {
        let (sim, lane) = scratch_machine();
        let (mut file, mut manifest) = open(&lane, runs);
        for _ in 0..EDITS {
            let edit = add_run(&mut manifest);
            if at_once(file.append(&lane, &edit)).unwrap() == Appended::NoRoom {
                at_once(file.rewrite(&lane, &manifest, Room::ForEdits)).unwrap();
            }
        }
        let (bytes, requests) = (sim.bytes_written() / EDITS, sim.requests());
        println!("{runs} runs: {bytes} bytes for each edit, and {requests} requests in all");
        assert!(bytes < MOST_BYTES_PER_EDIT && requests < 3 * EDITS);
        assert_eq!(at_once(read_manifest(&lane, &dir())).unwrap(), Some(manifest));
    }
}

#[test]
fn the_bytes_written_for_an_edit_do_not_grow_with_what_the_feed_keeps() {
    const INGESTIONS: u64 = 10_000;
    let (sim, lane) = scratch_machine();
    let (mut file, mut manifest) = open(&lane, 1);
    manifest.version.vnodes.push(<_>::default());
    // The list is full, so that entries leave its front as others join its back.
    manifest.head.log.set_retention(INGESTIONS * BLOCK as u64, Seq::default());
    let mut log = manifest.head.log.clone();
    let feed = manifest.head.log.feed.as_mut().unwrap();
    for seq in 1..=INGESTIONS {
        log.bypass(seq.into(), TableId(1));
        feed.kept.append(&mut log.feed.as_mut().unwrap().kept);
    }
    at_once(file.rewrite(&lane, &manifest, Room::ForEdits)).unwrap();

    for step in 1..=8 {
        let (log, seq) = (&mut manifest.head.log, Seq::from(INGESTIONS + step));
        match step {
            1 | 2 | 5 => log.bypass(seq, TableId(1)),
            // The second flush is joined to the first.
            3 | 4 => log.trim(seq, Position::start_of(step), 10_000),
            6 => {}
            7 => log.set_retention(log.retention() / 2, seq),
            _ => log.set_retention(0, seq),
        }
        let edit = ManifestEdit { head: manifest.head.clone(), version: VersionChange::default() };
        let before = sim.bytes_written();
        assert_eq!(at_once(file.append(&lane, &edit)).unwrap(), Appended::Yes);
        assert_eq!(sim.bytes_written() - before, 3 * BLOCK as u64, "step {step}");
        assert!(at_once(read_manifest(&lane, &dir())).unwrap().as_ref() == Some(&manifest), "step {step}");
    }
}

#[test]
fn a_full_disk_refuses_a_rewrite_and_still_takes_edits() {
    let (sim, lane) = scratch_machine();
    let (mut file, mut manifest) = open(&lane, 10);
    at_once(file.rewrite(&lane, &manifest, Room::ForEdits)).unwrap();
    sim.set_capacity(sim.mount("/").used());
    assert_eq!(at_once(file.rewrite(&lane, &manifest, Room::None)).unwrap_err().kind(), ErrorKind::NoSpace);

    let edit = add_run(&mut manifest);
    let needed = file.size_after(&edit);
    assert_eq!(at_once(file.append(&lane, &edit)).unwrap(), Appended::Yes);
    assert_eq!(at_once(read_manifest(&lane, &dir())).unwrap().as_ref(), Some(&manifest));
    sim.set_capacity(sim.mount("/").used() + needed);
    at_once(file.rewrite(&lane, &manifest, Room::None)).unwrap();
}

#[test]
fn an_opening_never_appends_to_the_file_that_it_found() {
    let (sim, lane) = scratch_machine();
    let (mut file, manifest) = open(&lane, 10);
    assert!(!file.is_abandoned_edit_log());
    at_once(file.rewrite(&lane, &manifest, Room::ForEdits)).unwrap();

    let written = sim.bytes_written();
    let (mut file, mut manifest) = at_once(ManifestFile::open(&lane, &dir())).unwrap().unwrap();
    assert!(file.is_abandoned_edit_log());
    assert_eq!(at_once(file.append(&lane, &add_run(&mut manifest))).unwrap(), Appended::NoRoom);
    assert_eq!(sim.bytes_written(), written);
}
