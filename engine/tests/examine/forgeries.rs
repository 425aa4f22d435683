//! Wrong bytes behind right checksums, as a bug or bad memory would leave them.

use ringwood::{Batch, Options, Partitioner, TableOptions, examine};
use std::{collections::BTreeSet, fs, ops::Range};

const DOCUMENT_HEADER: usize = 16;
const ENVELOPE_HEADER: usize = 16;

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize
}

/// The envelopes of run 1, and then its tail.
fn structures(run: &[u8]) -> Vec<Range<usize>> {
    let document = |at: usize| at..at + DOCUMENT_HEADER + word(run, at + 12) + 4;
    let (mut found, mut at) = (Vec::new(), document(0).end);
    while !run[at..].starts_with(b"RINGWRUN") {
        found.push(at..at + ENVELOPE_HEADER + (word(run, at + 8) >> 2));
        at = found[found.len() - 1].end;
    }
    found.push(document(at));
    found
}

fn reseal(run: &mut [u8], Range { start, end }: Range<usize>) {
    let (at, checksum) = if run[start..].starts_with(b"RINGWRUN") {
        (end - 4, crc32fast::hash(&run[start..end - 4]))
    } else {
        let (origin, place) = (&run[DOCUMENT_HEADER..][..16], [1, start as u64].map(u64::to_le_bytes));
        (start, crc32fast::hash(&[origin, place.as_flattened(), &run[start + 4..end]].concat()))
    };
    run[at..at + 4].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn each_broken_invariant_is_found() {
    let dir = tempfile::tempdir().unwrap();
    let db = Options::new().shards(1).open(dir.path()).unwrap();
    let table =
        db.table_with("t", TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true)).unwrap();
    let mut batch = Batch::new();
    ["ada", "grace", "joan"].into_iter().for_each(|key| batch.put(&table, key, ""));
    batch.put(&table, "large", [0; 3000]);
    db.write(batch).and_then(|_| db.flush()).and_then(|()| db.close()).unwrap();

    let (path, mut problems) = (dir.path().join("000000000001.run"), BTreeSet::new());
    let run = fs::read(&path).unwrap();
    for structure in structures(&run) {
        for (at, mask) in structure.clone().skip(ENVELOPE_HEADER).flat_map(|at| [(at, 1), (at, 0x12)]) {
            let mut forged = run.clone();
            forged[at] ^= mask;
            reseal(&mut forged, structure.clone());
            fs::write(&path, forged).unwrap();
            problems.extend(
                examine::verify(dir.path()).unwrap().findings.into_iter().map(|finding| finding.problem),
            );
        }
    }
    for phrase in [
        "keys are out of order",
        "fences do not lead",
        "filter lacks a key",
        "tail does not list",
        "tail does not describe",
        "layer does not fit",
        "unknown blob file",
        "length that its row gives",
        "entry for \"t\" is malformed",
        "number that is in use",
        "catalog does not list",
        "ordered index of table \"t\"",
    ] {
        assert!(
            problems.iter().any(|problem| problem.contains(phrase)),
            "{phrase:?} is not in {problems:#?}"
        );
    }
}
