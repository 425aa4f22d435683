//! Damage to the edit log that a killed database leaves gives an error or every row, and never fewer.

use ringwood::{
    Access, Error, ErrorKind, Options, Result,
    sim::{Fault, Simulation},
};

const DIR: &str = "/data";
const MANIFEST: &str = "/data/MANIFEST";
const BLOCK: usize = 4096;
const EDITS: usize = 3;

/// A database whose last edit is an ingestion, of which the log knows nothing; and how many rows it has.
fn killed_database() -> (Simulation, u32) {
    let sim = Simulation::new(1);
    let table = sim.open(Options::new().shards(1), DIR).unwrap().table("t").unwrap();
    table.put("logged", "").unwrap();
    let mut rows = 1u32;
    while rows == 1 || edits(&sim) < EDITS {
        assert!(rows < 100, "the manifest takes no edits");
        table.ingest([(rows.to_be_bytes(), "ingested")]).unwrap();
        rows += 1;
    }
    sim.inject(Fault::Kill);
    (sim, rows)
}

fn count_rows(sim: &Simulation, dir: &str) -> Result<u32> {
    let db = sim.open(Options::new().shards(1).access(Access::Read), dir)?;
    db.table("t")?.iter().try_fold(0, |rows, row| row.map(|_| rows + 1))
}

struct Outcome {
    opens: bool,
    is_reported: bool,
    is_salvaged_whole: bool,
}

/// Tries `damage` on the manifest at the offset of each of its blocks.
fn outcomes(damage: impl Fn(&mut Vec<u8>, usize)) -> Vec<Outcome> {
    let (sim, rows) = killed_database();
    let mut whole = Vec::new();
    sim.damage(MANIFEST, |bytes| whole.clone_from(bytes));
    let try_at = |offset: usize| {
        let mut damaged = whole.clone();
        damage(&mut damaged, offset);
        sim.damage(MANIFEST, |bytes| *bytes = damaged);
        let opened = count_rows(&sim, DIR);
        assert!(
            opened.as_ref().map_or_else(|error| error.kind() == ErrorKind::Corrupt, |&found| found == rows)
        );
        let is_reported = !sim.examiner().verify(DIR).unwrap().findings.is_empty();
        assert!(is_reported || opened.is_ok(), "at {offset}");

        let copy = format!("/copy-{offset}");
        let salvage = sim.examiner().salvage(DIR, &copy).unwrap();
        assert!(salvage.lost_manifest || count_rows(&sim, &copy).unwrap() == rows, "at {offset}");
        Outcome { opens: opened.is_ok(), is_reported, is_salvaged_whole: salvage.is_complete() }
    };
    (0..whole.len()).step_by(BLOCK).map(try_at).collect()
}

/// How many edits `inspect` shows.
fn edits(sim: &Simulation) -> usize {
    let mut edits = 0;
    let count = |line: &str| {
        edits += usize::from(line.starts_with("edit at "));
        Ok::<_, Error>(())
    };
    assert_eq!(sim.examiner().inspect(MANIFEST, count).unwrap(), []);
    edits
}

/// Two headers, and two copies of the state and of each edit.
fn used_blocks() -> usize {
    4 + 2 * edits(&killed_database().0)
}

#[test]
fn one_bad_block_is_reported_and_salvage_loses_nothing() {
    let zeroed = outcomes(|bytes, offset| bytes[offset..][..BLOCK].fill(0));
    let flipped = outcomes(|bytes, offset| bytes[offset + 9] ^= 4);
    let used = used_blocks();
    for (block, outcome) in zeroed.iter().enumerate().chain(flipped.iter().enumerate()) {
        assert!(outcome.is_salvaged_whole, "block {block}");
        assert_eq!(outcome.is_reported, block < used, "block {block}");
    }
}

#[test]
fn a_truncated_manifest_does_not_open() {
    assert!(outcomes(|bytes, offset| bytes.truncate(offset)).iter().all(|outcome| !outcome.opens));
}

#[test]
fn a_wiped_end_does_not_take_an_ingestion_back() {
    let used = used_blocks();
    for (block, outcome) in outcomes(|bytes, offset| bytes[offset..].fill(0)).iter().enumerate() {
        // The last block in use is a second copy.
        assert_eq!(outcome.opens, block >= used - 1, "block {block}");
    }
}

#[test]
fn closing_leaves_the_smallest_manifest() {
    let (sim, _) = killed_database();
    let db = sim.open(Options::new(), DIR).unwrap();
    db.table("t").unwrap().put("key", "value").unwrap();
    db.flush().and_then(|()| db.close()).unwrap();
    assert!(sim.files().contains(&(MANIFEST.into(), 2 * BLOCK as u64)));
}
