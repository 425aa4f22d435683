//! A frame whose checksum matches was written whole, so one that makes no sense is never a torn tail.

use ringwood::{
    ErrorKind, Options,
    sim::{Fault, Simulation},
};

const DIR: &str = "/data";
const BLOCK: usize = 4096;
const FRAME_HEADER: usize = 17;
const DATABASE_AT: usize = 18;
const FLAGS_AT: usize = 16;
const UNKNOWN_FLAG: u8 = 8;
const COMPLAINT: &str = "the frame has an unknown flag";

/// Gives the last frame of the first segment a flag, and a checksum to match.
fn flag_last_frame(segment: &mut [u8]) {
    let last_used = segment.iter().rposition(|&byte| byte != 0).unwrap();
    let offset = last_used - last_used % BLOCK;
    let database = segment[DATABASE_AT..][..16].to_vec();
    let frame = &mut segment[offset..];
    frame[FLAGS_AT] |= UNKNOWN_FLAG;
    let len = FRAME_HEADER + u32::from_le_bytes(*frame[4..].first_chunk().unwrap()) as usize;
    let salted =
        [&database[..], &1u64.to_le_bytes(), &(offset as u64).to_le_bytes(), &frame[4..len]].concat();
    frame[..4].copy_from_slice(&crc32fast::hash(&salted).to_le_bytes());
}

#[test]
fn an_unknown_flag_in_the_last_frame_is_damage() {
    let sim = Simulation::new(1);
    let table = sim.open(Options::new().shards(1), DIR).unwrap().table("t").unwrap();
    table.put("key", "value").unwrap();
    sim.inject(Fault::Kill);
    sim.damage("/data/log/000000000001.seg", |segment| flag_last_frame(segment));

    let error = sim.open(Options::new().shards(1), DIR).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.to_string().contains(COMPLAINT), "{error}");
    let findings = sim.examiner().verify(DIR).unwrap().findings;
    assert!(format!("{findings:?}").contains(COMPLAINT), "{findings:?}");
    assert!(!sim.examiner().salvage(DIR, "/copy").unwrap().is_complete());
}
