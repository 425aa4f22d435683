//! The parsers, for the targets in `fuzz/`. In such a build every checksum matches. Each function uses
//! what it has parsed as the engine would, since a parser's check must make that safe.

use super::{
    DatabaseId, Origin, Place,
    block::{self, Block, Lookup},
    catalog::CatalogRow,
    deferred::{DeferredHeader, FIRST_EXTENT, Records},
    document::{DataHeader, Document, FORMAT_VERSION, LogOwner},
    envelope::{Envelope, Label},
    frame::{Frame, SegmentHeader},
    manifest::{Manifest, Reading, StoredEdit},
    progress::Progress,
    row::check_group,
    section::{Section, Shape},
    tail::Tail,
};
use crate::base::{Direction, Fences, Key, Seq, key_hash};
use crate::memory::BLOCK;
use std::path::Path;

const PLACE: Place = Place { origin: Origin([0; 16]), file: 1, offset: 0 };
const MOST_MANIFEST_PIECES: usize = 64;

/// Any bytes as a document, and as the body of each kind.
pub fn document(bytes: &[u8]) {
    fn parse<D: Document>(body: &[u8]) -> Option<D> {
        let _ = D::decode(&[D::MAGIC, body].concat(), Path::new(""), 0);
        (1..=FORMAT_VERSION).find_map(|format_version| {
            let words = [format_version, body.len() as u32].map(u32::to_le_bytes);
            D::decode(&[D::MAGIC, words.as_flattened(), body, &[0; 4]].concat(), Path::new(""), 0).ok()
        })
    }
    let _ = (parse::<LogOwner>(bytes), parse::<DataHeader>(bytes), CatalogRow::decode(bytes));
    let _ = (parse::<Progress>(bytes), Progress::latest(bytes, Path::new("")));
    let _ = parse::<SegmentHeader>(bytes).map(|header| header.is_sound());
    if let Some(tail) = parse::<Tail>(bytes).filter(|tail| tail.is_sound(u64::MAX)) {
        Fences::new(tail.fences).find(bytes, Direction::Forward);
    }
}

/// Any bytes as a manifest's file, each piece beginning a block; and the pieces as a state and its edits.
pub fn manifest(pieces: &[&[u8]]) {
    let mut file = Vec::new();
    for piece in pieces.iter().take(MOST_MANIFEST_PIECES) {
        file.extend_from_slice(piece);
        file.resize(file.len().next_multiple_of(BLOCK), 0);
    }
    if let Ok(reading) = Reading::of(&file, Path::new("")) {
        let _ = reading.for_opening(Path::new("")).map(|manifest| manifest.is_sound());
    }

    // These need no framing, which a fuzzer is slow to find.
    let Some((state, edits)) = pieces.split_first() else { return };
    let Ok(mut manifest) = postcard::from_bytes::<Manifest>(state) else { return };
    for edit in edits.iter().filter_map(|edit| postcard::from_bytes::<StoredEdit>(edit).ok()) {
        if edit.apply_to(&mut manifest).is_err() {
            return;
        }
    }
    let _ = (manifest.is_sound(), manifest.version.files());
}

/// Any bytes as an envelope, and as a log frame.
pub fn wrapper(bytes: &[u8]) {
    let _ = Frame::decode(bytes, PLACE)
        .map(|frame| check_group(frame?.payload, drop).and(frame.map(|it| it.durable())));
    let stored = Label::read(bytes, PLACE).and_then(|label| bytes.get(..label.stored_len())).unwrap_or(bytes);
    if let Ok(plain) = Envelope::check(stored, PLACE).and_then(|envelope| envelope.to_vec()) {
        assert!(plain.len() <= 256 * stored.len());
    }
}

/// Any bytes as the records of a deferred file, for a log that ends at commit `last`.
pub fn deferred(last: u64, records: &[u8]) {
    let mut file = DeferredHeader { database: DatabaseId([0; 16]), salt: 0, after: last.into() }.encode();
    file.resize(FIRST_EXTENT, 0);
    file.extend(records);
    if let Ok(Some(records)) = Records::read(&file, Path::new("")) {
        assert!(records.after(last.into()).commits.iter().all(|rows| check_group(rows, drop).is_ok()));
    }
}

/// Any bytes as a block of `rows` rows.
pub fn block(rows: u8, body: &[u8]) {
    let (rows, is_sorted) = (rows.into(), block::check_rows(body, &mut Key::new()).is_ok());
    let mut page = [&vec![0; block::unpacked_len(rows, 0)], body].concat();
    if block::index(&mut page, rows, Lookup::ByKey).is_err() {
        return;
    }
    let block = Block { page: &page, rows };
    for position in 0..rows {
        let row = block.row(position);
        assert!(block.find(row.key, key_hash(row.key)).is_some());
        assert!(block.rows_before(row.key) == position || !is_sorted);
        let _ = row.as_of(Seq::MAX).map(|row| (row.deadline(), row.value_len()));
    }
}

/// Any bytes as the index of a section, which is then searched for `key`.
pub fn section([blocks, lines, shared, len]: [u8; 4], fence: &[u8], key: &[u8], page: &[u8]) {
    let shape = Shape { blocks: blocks.into(), filter_lines: lines.into(), shared_prefix: shared.into() };
    let section = Section { page, shape, fence };
    if section.check(len.into()).is_ok() {
        section.may_contain(key_hash(key));
        for block in [Direction::Forward, Direction::Backward].map(|way| section.find(key, way)) {
            let (extent, _) = (section.extent(block), section.rows(block));
            assert!(extent.start <= extent.end && extent.end <= len.into());
        }
    }
}
