//! Round trips, and parsers fed arbitrary bytes behind valid checksums.

use super::{
    Damage, DatabaseId, Origin, Place,
    block::{self, Block, Lookup},
    catalog::CatalogRow,
    document::{self, DataHeader, Document, LogOwner},
    envelope::{Compression, Content, Envelope, HEADER, Label, Packer},
    extensions::{Extensions, OptionalField},
    frame::Frame,
    row::{Kind, Row, ValueHeader, check_group},
    section::{Section, SectionBuilder},
};
use crate::{
    base::{Direction, ErrorKind, Seq, TableId, key_hash},
    testing::seeded,
};
use proptest::{
    collection::{btree_map, btree_set, vec},
    prelude::*,
};
use std::path::Path;

const PLACE: Place = Place { origin: Origin([7; 16]), file: 1, offset: 4096 };

fn unpacked(rows: usize, body: &[u8]) -> Option<Vec<u8>> {
    let mut page = [&vec![0; block::unpacked_len(rows, 0)], body].concat();
    block::index(&mut page, rows, Lookup::ByKey).ok().map(|()| page)
}

/// The worked example in `docs/formats.md`.
#[test]
fn a_put_is_logged_as_documented() {
    let mut payload = Vec::new();
    Row { kind: Kind::Put, key: b"\x01ada", value: b"1815" }.encode(&mut payload);
    Row::COMMIT.encode(&mut payload);
    let frame = Frame {
        after: Seq::from(1),
        begins_group: true,
        ends_group: true,
        optional_fields: &[],
        payload: &payload,
    };
    let mut bytes = vec![0; frame.len()];
    frame.encode(PLACE, &mut bytes);
    let salt = [&[7; 16][..], &1u64.to_le_bytes(), &4096u64.to_le_bytes(), &bytes[4..]].concat();
    assert_eq!(bytes[..4], crc32fast::hash(&salt).to_le_bytes());
    assert_eq!(hex::encode(&bytes[4..]), "0c000000010000000000000003042001616461313831350003");
}

#[test]
fn a_newer_format_version_is_refused_by_name_and_a_flipped_one_is_damage() {
    let mut bytes =
        LogOwner { database: DatabaseId(PLACE.origin.0), data_dir: None, flushed: Seq::default() }.encode();
    bytes[8] = 3;
    let kind = |bytes: &[u8]| LogOwner::decode(bytes, Path::new("OWNER"), 0).unwrap_err().kind();
    assert_eq!(kind(&bytes), ErrorKind::Corrupt);
    let end = bytes.len() - 4;
    let checksum = crc32fast::hash(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    assert_eq!(kind(&bytes), ErrorKind::UnsupportedVersion);
}

#[test]
fn a_field_that_this_release_does_not_know_is_not_dropped() {
    let known = CatalogRow::NextId(TableId(7)).encode();
    assert!(CatalogRow::decode(&known).is_ok());
    assert_eq!(CatalogRow::decode(&[&known[..], &[0]].concat()).unwrap_err(), Damage::MALFORMED);
}

/// A data file's header, as a later release might write it.
fn extended_header(extensions: Extensions<'_>) -> (DataHeader, Vec<u8>) {
    let header = DataHeader { origin: PLACE.origin, file: 1 };
    (header, document::wrap(DataHeader::MAGIC, 2, &postcard::to_allocvec(&(extensions, header)).unwrap()))
}

#[test]
fn an_unknown_optional_field_is_skipped() {
    let optional_fields = vec![OptionalField { tag: 900, bytes: b"from a later release" }];
    let (header, bytes) = extended_header(Extensions { optional_fields, ..Extensions::default() });
    assert_eq!(DataHeader::decode(&bytes, Path::new("1.run"), 0).unwrap(), header);
    assert_eq!(header.end_in(&bytes), bytes.len() as u64);
}

#[test]
fn an_unknown_required_feature_is_refused_by_name() {
    let (_, bytes) = extended_header(Extensions { required_features: vec!["zstd"], ..Extensions::default() });
    let error = document::refuse_unknown_format(&bytes, Path::new("1.run")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnsupportedVersion);
    assert_eq!(error.to_string(), "1.run needs the format feature \"zstd\", which this release lacks");
}

#[test]
fn every_kind_is_listed_under_its_code() {
    for (code, &kind) in Kind::ALL.iter().enumerate() {
        assert_eq!(kind as usize, code);
    }
}

#[test]
fn later_row_kinds_are_encoded_as_documented() {
    for (code, len, expected) in
        [(0, 4, "20"), (3, 0, "03"), (7, 16, "8701"), (8, 0, "0b00"), (9, 200, "13c801")]
    {
        let (header, mut bytes) = (ValueHeader { code, len }, Vec::new());
        header.put(&mut bytes);
        assert_eq!(hex::encode(&bytes), expected);
        assert_eq!(ValueHeader::take(&mut &bytes[..]), Ok(header));
    }
}

#[test]
fn a_row_of_an_unknown_kind_is_damage_in_a_block_and_in_the_log() {
    let mut rows = vec![1];
    ValueHeader { code: Kind::ALL.len(), len: 1 }.put(&mut rows);
    rows.extend(b"kv");
    assert_eq!(unpacked(1, &rows), None);
    Row::COMMIT.encode(&mut rows);
    assert_eq!(check_group(&rows, drop), Err(Damage("a row is of an unknown kind")));
}

#[test]
fn a_codec_byte_names_the_codec_of_an_envelope() {
    let plain = [b'x'; 500];
    let unpack_with = |codec: u8| {
        let body = [&[codec][..], &lz4_flex::block::compress(&plain)].concat();
        let words = [0, (body.len() as u32) << 2 | Content::Value as u32, (plain.len() as u32) << 1];
        let rest = [words.map(u32::to_le_bytes).as_flattened(), &body].concat();
        let bytes = [&PLACE.checksum(&[&rest]).to_le_bytes(), &*rest].concat();
        Envelope::check(&bytes, PLACE).and_then(|envelope| envelope.to_vec())
    };
    assert_eq!(unpack_with(Compression::Lz4 as u8), Ok(plain.to_vec()));
    assert_eq!(unpack_with(Compression::None as u8), Err(Damage::MALFORMED));
    assert_eq!(unpack_with(200), Err(Damage("the codec is unknown")));
}

#[test]
fn optional_fields_are_no_part_of_a_frames_payload() {
    let plain = Frame {
        after: Seq::from(1),
        begins_group: true,
        ends_group: true,
        optional_fields: &[],
        payload: b"rows",
    };
    for frame in [
        plain,
        Frame { optional_fields: &[77, 2, 1, 2], ..plain },
        Frame { optional_fields: &[77, 0], payload: &[], ..plain },
    ] {
        let mut bytes = vec![0; 64];
        frame.encode(PLACE, &mut bytes);
        assert_eq!(Frame::decode(&bytes, PLACE), Some(Ok(frame)));
        assert!(Frame::is_within(&bytes[..frame.len()]) && !Frame::is_within(&bytes[..frame.len() - 1]));
    }
}

#[test]
fn an_intact_frame_with_an_unknown_flag_or_bad_fields_is_damage() {
    for (flags, payload) in [(0x0b, &b"rows"[..]), (0x80, b""), (7, b""), (7, b"\x00rows"), (7, b"\x05rows")]
    {
        let rest = [&(payload.len() as u32).to_le_bytes()[..], &[0; 8], &[flags], payload].concat();
        let bytes = [&PLACE.checksum(&[&rest]).to_le_bytes(), &*rest].concat();
        assert!(matches!(Frame::decode(&bytes, PLACE), Some(Err(_))), "{flags} {payload:?}");
    }
}

#[test]
fn a_table_is_numbered_as_documented() {
    for (id, prefix) in [(0x7f, "7f"), (0x80, "8080"), (0x3fff, "bfff"), (0x4000, "c000004000")] {
        assert_eq!(hex::encode(TableId(id).prefix()), prefix);
    }
}

#[test]
fn about_one_absent_key_in_a_hundred_passes_the_filter() {
    let mut builder = SectionBuilder::default();
    builder.push(b"", 1, &(0..5000u32).map(|key| key_hash(&key.to_be_bytes())).collect::<Vec<_>>());
    let (fence, shape, page) = builder.finish();
    let passes =
        |key: &u32| Section { page: &page, shape, fence: &fence }.may_contain(key_hash(&key.to_be_bytes()));
    assert_eq!((0..5000).filter(passes).count(), 5000);
    assert!((5000..105_000).filter(passes).count() < 1300);
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn an_envelope_opens_only_intact_and_in_its_place(plain in vec(0..3u8, 0..400), flip: prop::sample::Index) {
        let mut packer = Packer::default();
        let (header, body) = packer.pack(&plain, Content::Value, Compression::Lz4, PLACE);
        let mut bytes = [&header, body].concat();
        prop_assert_eq!(Envelope::check(&bytes, PLACE).unwrap().to_vec().unwrap(), plain.clone());
        prop_assert_eq!(Label::read(&header, PLACE).unwrap().stored_len(), bytes.len());
        for elsewhere in [Place { file: 2, ..PLACE }, Place { offset: 0, ..PLACE }] {
            prop_assert!(Envelope::check(&bytes, elsewhere).is_err() && Label::read(&bytes, elsewhere).is_none());
        }
        let bit = flip.index(bytes.len() * 8);
        bytes[bit / 8] ^= 1 << (bit % 8);
        prop_assert!(Envelope::check(&bytes, PLACE).is_err());
        prop_assert_eq!(Label::read(&bytes, PLACE).is_none(), (4..HEADER).contains(&(bit / 8)));
    }

    #[test]
    fn a_forged_envelope_cannot_ask_for_much_memory(word: u32, body in vec(any::<u8>(), 0..40)) {
        let words = [0, (body.len() as u32) << 2 | Content::Value as u32, word >> (word % 29)];
        let rest = [words.map(u32::to_le_bytes).as_flattened(), &body].concat();
        let bytes = [&PLACE.checksum(&[&rest]).to_le_bytes(), &*rest].concat();
        if let Ok(plain) = Envelope::check(&bytes, PLACE).and_then(|envelope| envelope.to_vec()) {
            prop_assert!(plain.len() <= 256 * body.len());
        }
    }

    #[test]
    fn a_block_finds_its_rows(rows in btree_map(vec(0..4u8, 0..6), vec(any::<u8>(), 0..20), 1..60), probe in vec(0..4u8, 0..6)) {
        let mut body = Vec::new();
        rows.iter().for_each(|(key, value)| Row { kind: Kind::Put, key, value }.encode(&mut body));
        let page = unpacked(rows.len(), &body).unwrap();
        let block = Block { page: &page, rows: rows.len() };
        for key in rows.keys().chain([&probe]) {
            prop_assert_eq!(block.find(key, key_hash(key)).map(|row| row.value), rows.get(key).map(|value| &**value));
            prop_assert_eq!(block.rows_before(key), rows.range::<Vec<u8>, _>(..key).count());
        }
    }

    #[test]
    fn a_block_that_passes_its_check_can_be_read(body in vec(prop_oneof![0..6u8, 0..48u8, any::<u8>()], 0..12), rows in 0..4usize) {
        if let Some(page) = unpacked(rows, &body) {
            let block = Block { page: &page, rows };
            for row in (0..rows).map(|position| block.row(position)) {
                prop_assert!(block.find(row.key, key_hash(row.key)).is_some());
                prop_assert!(row.as_of(Seq::MAX).is_none_or(|row| row.value_len() < 1 << 32));
            }
        }
    }

    #[test]
    fn a_section_finds_its_blocks_and_survives_any_byte(
        fences in btree_set(vec(0..2u8, 0..12), 1..20),
        key in vec(0..2u8, 0..12),
        (at, byte) in any::<(prop::sample::Index, u8)>(),
    ) {
        let mut builder = SectionBuilder::default();
        fences.iter().for_each(|fence| builder.push(fence, 10, &[key_hash(fence)]));
        let (fence, shape, mut page) = builder.finish();
        let (section, len) = (Section { page: &page, shape, fence: &fence }, 10 * fences.len() as u64);
        prop_assert_eq!(section.check(len), Ok(()));
        prop_assert_eq!(section.find(&key, Direction::Forward), fences.iter().rposition(|fence| *fence <= key).unwrap_or(0));

        *at.get_mut(&mut page) = byte;
        let section = Section { page: &page, shape, fence: &fence };
        if section.check(len).is_ok() {
            let extent = section.extent(section.find(&key, Direction::Backward));
            prop_assert!(extent.start <= extent.end && extent.end <= len);
        }
    }

    #[test]
    fn arbitrary_bytes_are_no_frame_and_no_document(bytes in vec(prop_oneof![Just(0), any::<u8>()], 0..64)) {
        prop_assert_eq!(Frame::decode(&bytes, PLACE), None);
        prop_assert!(LogOwner::decode(&[LogOwner::MAGIC, &*bytes].concat(), Path::new("OWNER"), 0).is_err());
    }
}
