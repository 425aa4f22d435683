//! Any records with right checksums, followed by any bytes, as a dump.

#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../tools/src/dump/mod.rs"]
mod dump;

use dump::{Reader, Record};
use ringwood_fuzz as _;

libfuzzer_sys::fuzz_target!(|input: (Vec<(u8, &[u8])>, &[u8])| {
    let (records, rest) = input;
    let mut covered = b"RINGWDMP\x01\0\0\0".to_vec();
    let mut bytes = covered.clone();
    for (tag, payload) in [(b'D', &br#"{"change_retention":0}"#[..])].into_iter().chain(records) {
        let record = [&[tag][..], &(payload.len() as u32).to_le_bytes(), payload].concat();
        covered.extend(&record);
        bytes.extend(record.into_iter().chain(crc32fast::hash(&covered).to_le_bytes()));
    }
    bytes.extend(rest);
    let (mut reader, _) = Reader::new(&bytes[..]).unwrap();
    while let Ok(Some(record)) = reader.next() {
        match record {
            Record::Table(heading) => drop(heading.options()),
            Record::Rows(rows) => rows.iter().for_each(drop),
        }
    }
});
