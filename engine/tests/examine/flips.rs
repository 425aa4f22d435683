//! One flipped bit, anywhere in a closed database.

use crate::specimen::Specimen;
use rand::{RngExt, seq::IndexedRandom};
use ringwood::{
    Error, ErrorKind,
    examine::{self, Examiner},
};
use std::{collections::BTreeMap, path::Path, thread};

const SPECIMENS: u64 = 10;
const FLIPS: usize = 200;
/// Runs come up most, since they have the most structure.
const KINDS: [&str; 10] =
    [".run", ".run", ".run", ".run", ".blob", ".seg", ".seg", "MANIFEST", "OWNER", "RESERVE"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Padding,
    NothingLost,
    RangesLost,
    CommitsLost,
}

#[test]
#[ignore = "slow"]
fn a_flipped_bit_is_reported_and_never_gives_a_wrong_or_silently_missing_row() {
    let mut outcomes = BTreeMap::<_, u32>::new();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..SPECIMENS).map(|seed| scope.spawn(move || flip_bits(seed))).collect();
        for outcome in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
            *outcomes.entry(outcome).or_default() += 1;
        }
    });
    println!("{outcomes:?}");
    use Outcome::*;
    for expected in
        [(".run", RangesLost), (".run", NothingLost), (".blob", RangesLost), (".seg", CommitsLost)]
    {
        assert!(outcomes[&expected] > 20, "{outcomes:?}");
    }
    assert!(outcomes.keys().all(|(kind, outcome)| kind.starts_with('.') || *outcome <= NothingLost));
}

/// Flips one bit at a time in a specimen. Returns each flip's kind of file, and what came of it.
fn flip_bits(seed: u64) -> Vec<(&'static str, Outcome)> {
    let mut outcomes = Vec::new();
    let mut specimen = Specimen::new(seed);
    for _ in 0..FLIPS {
        let kind = *KINDS.choose(&mut specimen.random).unwrap();
        let name = specimen.named(kind).choose(&mut specimen.random).unwrap().clone();
        // Most bytes of such small files are padding, so most flips are aimed near one that is not.
        let (bytes, random) = (&specimen.files[&name], &mut specimen.random);
        let is_aimed = random.random_ratio(9, 10);
        let mut offsets = std::iter::repeat_with(|| random.random_range(0..bytes.len()));
        let offset =
            offsets.find(|&at| !is_aimed || bytes[at.saturating_sub(3)..=at].iter().any(|&byte| byte != 0));
        let (offset, bit) = (offset.unwrap(), random.random_range(0..8));

        println!("seed {seed}: bit {bit} at {offset} in {name:?}");
        specimen.damage(&name, |bytes| bytes[offset] ^= 1 << bit);
        outcomes.push((kind, judge(&specimen, &name, offset as u64)));
        specimen.restore(&name);
    }
    outcomes
}

fn judge(specimen: &Specimen, name: &Path, offset: u64) -> Outcome {
    let path = specimen.dir().join(name);
    let findings = examine::verify(specimen.dir()).unwrap().findings;
    match specimen.read() {
        Ok(rows) => assert_eq!(rows, specimen.model),
        Err(error) => assert!(error.kind() == ErrorKind::Corrupt && !findings.is_empty(), "{error}"),
    }
    assert!(findings.len() <= 1, "{findings:?}");
    for finding in &findings {
        assert!(
            finding.file == path && (offset.saturating_sub(8192)..=offset).contains(&finding.offset.unwrap())
        );
    }
    let is_printable = |line: &str| line.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    examine::inspect(&path, |line| {
        assert!(is_printable(line));
        Ok::<_, Error>(())
    })
    .unwrap();

    let (report, _) = specimen.salvage(Examiner::new());
    match (findings.is_empty(), report.is_complete()) {
        (true, true) => Outcome::Padding,
        (true, false) => panic!("verify missed what salvage lost: {report:?}"),
        (false, true) => Outcome::NothingLost,
        (false, false) if report.lost_commits.is_empty() => Outcome::RangesLost,
        (false, false) => Outcome::CommitsLost,
    }
}
