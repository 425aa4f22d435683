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

fn rechecksum(run: &mut [u8], Range { start, end }: Range<usize>) {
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
            rechecksum(&mut forged, structure.clone());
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

/// Gives the manifest's only run a tail that is `shift` bytes further on.
fn move_tail(manifest: &mut [u8], origin: &[u8], shift: usize) {
    for copy in manifest.chunks_mut(manifest.len() / 2) {
        let at = copy.windows(origin.len()).position(|bytes| bytes == origin).unwrap() + origin.len();
        // The offset is a varint of two bytes.
        let offset = usize::from(copy[at] & 0x7f) + (usize::from(copy[at + 1]) << 7) + shift;
        copy[at..at + 2].copy_from_slice(&[offset as u8 | 0x80, (offset >> 7) as u8]);
        let end = DOCUMENT_HEADER + word(copy, 12);
        let checksum = crc32fast::hash(&copy[..end]);
        copy[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
    }
}

#[test]
fn an_auxiliary_envelope_of_a_later_release_is_passed_over() {
    let scratch = tempfile::tempdir().unwrap();
    let [dir, copy] = ["data", "copy"].map(|name| scratch.path().join(name));
    let db = Options::new().shards(1).open(&dir).unwrap();
    db.table("t").unwrap().put("ada", "1815").unwrap();
    db.flush().and_then(|()| db.close()).unwrap();

    let (run_path, manifest_path) = (dir.join("000000000001.run"), dir.join("MANIFEST"));
    let (mut run, mut manifest) = (fs::read(&run_path).unwrap(), fs::read(&manifest_path).unwrap());
    let (start, size) = (structures(&run).pop().unwrap().start, run.len());
    let (origin, body) = (run[DOCUMENT_HEADER..][..16].to_vec(), b"a dictionary");
    let label = [(body.len() as u32) << 2, (body.len() as u32) << 1].map(u32::to_le_bytes).concat();
    let place = [1, start as u64].map(u64::to_le_bytes).concat();
    let label_checksum = crc32fast::hash(&[&origin[..], &place, &label].concat());
    let envelope = [&[0; 4][..], &label_checksum.to_le_bytes(), &label, body].concat();
    run.splice(start..start, envelope.iter().copied());
    rechecksum(&mut run, start..start + envelope.len());
    move_tail(&mut manifest, &origin, envelope.len());
    fs::write(&run_path, &run[..size]).and_then(|()| fs::write(&manifest_path, manifest)).unwrap();

    assert_eq!(examine::verify(&dir).unwrap().findings, []);
    assert!(examine::salvage(&dir, &copy).unwrap().is_complete());
    for dir in [dir, copy] {
        assert_eq!(Options::new().open(dir).unwrap().table("t").unwrap().iter().count(), 1);
    }
}
