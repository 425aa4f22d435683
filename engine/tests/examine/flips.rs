//! One flipped bit, anywhere in a closed database.

use crate::specimen::Specimen;
use rand::{RngExt, seq::IndexedRandom};
use ringwood::{
    Error, ErrorKind,
    examine::{self, Examiner},
};
use std::{collections::BTreeMap, path::Path};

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
fn a_flipped_bit_is_reported_and_never_gives_a_wrong_or_silently_missing_row() {
    let mut outcomes = BTreeMap::<_, u32>::new();
    for seed in 0..SPECIMENS {
        let mut specimen = Specimen::new(seed);
        for _ in 0..FLIPS {
            let kind = *KINDS.choose(&mut specimen.random).unwrap();
            let name = specimen.named(kind).choose(&mut specimen.random).unwrap().clone();
            // Most bytes of such small files are padding, so most flips are aimed near one that is not.
            let (bytes, random) = (&specimen.files[&name], &mut specimen.random);
            let is_aimed = random.random_ratio(9, 10);
            let mut offsets = std::iter::repeat_with(|| random.random_range(0..bytes.len()));
            let offset = offsets
                .find(|&at| !is_aimed || bytes[at.saturating_sub(3)..=at].iter().any(|&byte| byte != 0));
            let (offset, bit) = (offset.unwrap(), random.random_range(0..8));

            println!("seed {seed}: bit {bit} at {offset} in {name:?}");
            specimen.damage(&name, |bytes| bytes[offset] ^= 1 << bit);
            *outcomes.entry((kind, judge(&specimen, &name, offset as u64))).or_default() += 1;
            specimen.restore(&name);
        }
    }
    println!("{outcomes:?}");
    use Outcome::*;
    for expected in
        [(".run", RangesLost), (".run", NothingLost), (".blob", RangesLost), (".seg", CommitsLost)]
    {
        assert!(outcomes[&expected] > 20, "{outcomes:?}");
    }
    assert!(outcomes.keys().all(|(kind, outcome)| kind.starts_with('.') || *outcome <= NothingLost));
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
