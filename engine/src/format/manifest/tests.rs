//! What is kept of a manifest that a crash has torn or a disk has damaged.

use super::{
    EditLogHeader, HEADER_BLOCKS, Manifest, ManifestEdit, ManifestHead, Reading, Record, StoredEdit,
    VersionChange, VersionRecord,
    closed::{ClosedVerdict, Half, judge_halves},
    closed_file, closed_file_len,
    reading::{Form, Intact, Start, Verdict, judge, judge_form},
};
use crate::{
    base::{ErrorKind, TableId},
    format::{Damage, DatabaseId, Origin, extensions::Extensions},
    memory::BLOCK,
};
use std::path::Path;

const SALT: Origin = Origin([9; 16]);
/// The lengths of three heads' `last_writer`, so that records take one block and several.
const FILLERS: [usize; 3] = [5000, 10, 9000];

fn state(step: usize) -> Manifest {
    let head =
        ManifestHead { last_writer: vec![0xaa; FILLERS[step]], ..ManifestHead::new(DatabaseId([1; 16])) };
    Manifest::new(
        head,
        VersionRecord { flushed: (step as u64).into(), vnodes: vec![<_>::default()], ..<_>::default() },
    )
}

fn edit(step: usize) -> Record<'static> {
    let version = VersionChange { flushed: (step as u64).into(), ..VersionChange::default() };
    record_of(ManifestEdit { head: state(step).head, version }, &state(0).head)
}

fn record_of(edit: ManifestEdit, before: &ManifestHead) -> Record<'static> {
    Record::new(&StoredEdit::new(edit, before))
}

/// A state that takes one block, as `state(1)` does.
fn small_state(flushed: u64, next_file: u64) -> Manifest {
    let mut manifest = state(1);
    (manifest.version.flushed, manifest.head.next_file) = (flushed.into(), next_file);
    manifest
}

/// The state and two edits, of which the headers know the first `known` records.
fn edit_log(known: usize) -> Vec<u8> {
    edit_log_of(&[Record::new(&state(0)), edit(1), edit(2)], known)
}

fn edit_log_of(records: &[Record<'_>], known: usize) -> Vec<u8> {
    let (mut file, mut ends) = (vec![0; HEADER_BLOCKS * BLOCK], Vec::new());
    for record in records {
        let start = file.len();
        file.resize(start + record.stored_len(), 0);
        record.encode(SALT, start, &mut file[start..]);
        ends.push(file.len());
    }
    file.resize(file.len() + 2 * BLOCK, 0);
    let header = |durable_len| EditLogHeader { salt: SALT, file_len: file.len(), durable_len }.to_block();
    let headers = [header(ends[known - 1]), header(ends[known.saturating_sub(2)])].concat();
    file[..headers.len()].copy_from_slice(&headers);
    file
}

fn read(file: &[u8]) -> Reading {
    Reading::of(file, Path::new("MANIFEST")).unwrap()
}

/// Both forms, with `state(2)` in each.
fn whole_files() -> [Vec<u8>; 2] {
    [edit_log(3), closed_file(&state(2), 2)]
}

#[track_caller]
fn assert_opens_whole_or_not_at_all(file: &[u8], whole: &Manifest) {
    match read(file).for_opening(Path::new("MANIFEST")) {
        Ok(manifest) => assert_eq!(&manifest, whole),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Corrupt),
    }
}

#[test]
fn a_record_is_missed_only_if_a_header_vouches_for_it() {
    for (intact, is_known_durable, verdict) in [
        (Intact::Both, true, Verdict::Keep),
        (Intact::OnlyFirst, true, Verdict::KeepButSecondIsDamaged),
        (Intact::OnlySecond, true, Verdict::KeepButFirstIsDamaged),
        (Intact::Neither, true, Verdict::Lost),
        (Intact::Both, false, Verdict::Keep),
        (Intact::OnlyFirst, false, Verdict::Keep),
        (Intact::OnlySecond, false, Verdict::Keep),
        (Intact::Neither, false, Verdict::End),
    ] {
        assert_eq!(judge(intact, is_known_durable), verdict, "{intact:?} {is_known_durable}");
    }
}

#[test]
fn one_header_does_not_make_an_edit_log() {
    for (start, form) in [
        (Start::FittingState, Form::Closed),
        (Start::HeaderWithRecord, Form::EditLog),
        (Start::Headers(2), Form::EditLog),
        (Start::Headers(1), Form::Closed),
        (Start::Headers(0), Form::Closed),
    ] {
        assert_eq!(judge_form(start), form, "{start:?}");
    }
}

#[test]
fn the_later_of_the_halves_that_fit_counts() {
    use ClosedVerdict::*;
    let fits = |flushed, next_file| Half::Fits(small_state(flushed, next_file));
    let misfits = || Half::Misfits { manifest: state(0), file_len: 4 * BLOCK };
    let damaged = || Half::Damaged(Damage::CHECKSUM);
    let foreign = Manifest::new(ManifestHead::new(DatabaseId([2; 16])), VersionRecord::default());
    for (first, second, verdict) in [
        (fits(5, 5), fits(5, 5), Keep),
        (fits(4, 9), fits(5, 5), KeepSecondButFirstIsStale),
        (fits(5, 4), fits(5, 5), KeepSecondButFirstIsStale),
        (fits(5, 5), fits(4, 9), KeepFirstButSecondIsStale),
        (fits(5, 5), Half::Fits(foreign), Ambiguous),
        (fits(5, 5), misfits(), KeepFirstButSecondIsDamaged),
        (fits(5, 5), damaged(), KeepFirstButSecondIsDamaged),
        (misfits(), fits(5, 5), KeepSecondButFirstIsDamaged),
        (damaged(), fits(5, 5), KeepSecondButFirstIsDamaged),
        (misfits(), misfits(), KeepFirstButLengthIsNot(4 * BLOCK)),
        (misfits(), damaged(), KeepFirstButLengthIsNot(4 * BLOCK)),
        (damaged(), misfits(), Lost),
        (damaged(), damaged(), Lost),
    ] {
        assert_eq!(judge_halves(&first, &second), verdict, "{first:?} {second:?}");
    }
}

#[test]
fn intact_halves_that_differ_do_not_open() {
    let half = |flushed| closed_file(&small_state(flushed, 1), 2)[..BLOCK].to_vec();
    for halves in [[half(1), half(2)], [half(2), half(1)]] {
        assert_eq!(read(&halves.concat()).for_opening(Path::new("")).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn any_one_bad_block_leaves_the_exact_state() {
    let stranger = EditLogHeader { salt: Origin([8; 16]), file_len: edit_log(3).len(), durable_len: 1 << 20 };
    let strangers = [stranger.to_block(), closed_file(&state(1), 2)[..BLOCK].to_vec()];
    // The last stranger is a whole half of the small file, from an earlier state.
    let small = (closed_file(&small_state(2, 1), 2), small_state(2, 1));
    for (whole, state) in whole_files().map(|file| (file, state(2))).into_iter().chain([small]) {
        // Zeros, ones, blocks of other manifests, and each other block of this one.
        let own = whole.chunks(BLOCK).map(<[u8]>::to_vec);
        for bad in [vec![0; BLOCK], vec![0xff; BLOCK]].into_iter().chain(strangers.clone()).chain(own) {
            for block in 0..whole.len() / BLOCK {
                let mut file = whole.clone();
                file[block * BLOCK..][..BLOCK].copy_from_slice(&bad);
                assert_eq!(read(&file).manifest, Some(state.clone()), "block {block}");
                assert_opens_whole_or_not_at_all(&file, &state);
            }
        }
    }
}

#[test]
fn a_flipped_bit_that_is_not_padding_is_one_flaw_near_it() {
    for whole in whole_files() {
        assert!(read(&whole).flaws.is_empty());
        // Of the filler, one byte in a hundred is enough.
        let is_tried = |&at: &usize| whole[at] != 0 && (whole[at] != 0xaa || at % 100 == 0);
        for at in (0..whole.len()).filter(is_tried) {
            let mut file = whole.clone();
            file[at] ^= 1 << (at % 8);
            let reading = read(&file);
            assert_eq!(reading.manifest, Some(state(2)));
            let [flaw] = &reading.flaws[..] else { panic!("at {at}: {:?}", reading.flaws) };
            assert!((at.saturating_sub(3 * BLOCK)..=at).contains(&(flaw.offset as usize)));
        }
    }
}

#[test]
fn a_truncated_file_never_opens_and_a_wiped_end_is_never_a_torn_tail() {
    for whole in whole_files() {
        for len in (0..whole.len()).step_by(BLOCK / 2) {
            let mut file = whole[..len].to_vec();
            assert!(read(&file).manifest.is_none_or(|manifest| manifest == state(2)));
            assert_eq!(read(&file).for_opening(Path::new("")).unwrap_err().kind(), ErrorKind::Corrupt);
            file.resize(whole.len(), 0);
            assert_opens_whole_or_not_at_all(&file, &state(2));
        }
    }
}

#[test]
fn a_torn_append_is_no_damage_and_counts_if_either_copy_is_whole() {
    let (written, blocks) = (edit_log(2), edit(2).stored_len() / BLOCK);
    let start = written.len() - 2 * BLOCK - edit(2).stored_len();
    for lost_blocks in 0..1 << blocks {
        let mut file = written.clone();
        for block in (0..blocks).filter(|block| lost_blocks >> block & 1 == 1) {
            file[start + block * BLOCK..][..BLOCK].fill(0);
        }
        let has_whole_copy = lost_blocks >> (blocks / 2) == 0 || lost_blocks % (1 << (blocks / 2)) == 0;
        let reading = read(&file);
        assert!(reading.flaws.is_empty());
        assert_eq!(reading.manifest, Some(state(if has_whole_copy { 2 } else { 1 })));
    }
}

#[test]
fn an_edit_that_does_not_fit_is_damage() {
    let version = VersionChange { removed_vnodes: vec![5], ..VersionChange::default() };
    let missing_vnode = record_of(ManifestEdit { head: state(1).head, version }, &state(0).head);
    let mut head = state(1).head;
    head.log.set_retention(1 << 20, 0.into());
    let first = Manifest::new(head.clone(), state(0).version);
    head.log.bypass(1.into(), TableId(1));
    let missing_kept = record_of(ManifestEdit { head: head.clone(), version: <_>::default() }, &head);
    for misfit in [missing_vnode, missing_kept] {
        let reading = read(&edit_log_of(&[Record::new(&first), misfit], 2));
        assert_eq!(reading.manifest, None);
        assert_eq!(reading.for_opening(Path::new("")).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn an_edit_can_require_a_feature() {
    let extensions = Extensions { required_features: vec!["later"], ..Extensions::default() };
    let edit = Record { body: postcard::to_allocvec(&extensions).unwrap().into() };
    let file = edit_log_of(&[Record::new(&state(0)), edit], 2);
    assert_eq!(Reading::of(&file, Path::new("")).err().unwrap().kind(), ErrorKind::UnsupportedVersion);
}

#[test]
fn a_closed_file_is_no_longer_than_its_bound() {
    for filler in BLOCK - 100..BLOCK {
        let mut manifest = state(1);
        manifest.head.last_writer = vec![1; filler];
        let state_len = postcard::to_allocvec(&manifest).unwrap().len();
        assert!(closed_file(&manifest, 2).len() <= closed_file_len(state_len));
    }
}
