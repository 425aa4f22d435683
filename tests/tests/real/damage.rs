//! Real files that were torn or have rotted.

use crate::{
    child::{Program, crash, killed_before_any_flush},
    support::*,
};
use rand::RngExt;
use ringwood::{Access, ErrorKind, Result, Table, examine};
use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

fn commit_singly(table: &Table, numbers: Range<usize>) {
    numbers.for_each(|number| _ = table.put(key(number), noise(number, KIB)).unwrap());
}

/// Changes the segment that logs a row, from the middle of its value on. Returns that place.
fn damage_record(dir: &Path, number: usize, damage: impl FnOnce(&mut [u8])) -> (PathBuf, usize) {
    let half = &noise(number, KIB)[KIB / 2..];
    let search = |segment: PathBuf| {
        let bytes = fs::read(&segment).unwrap();
        Some((bytes.windows(half.len()).position(|window| window == half)?, bytes, segment))
    };
    let (offset, mut bytes, segment) = files_of_kind(dir, "seg").into_iter().find_map(search).unwrap();
    damage(&mut bytes[offset..]);
    fs::write(&segment, bytes).unwrap();
    (segment, offset)
}

#[test]
fn a_torn_tail_loses_only_its_own_commit_each_time() {
    const COMMITS: usize = 1000;
    let program = Program::new(|dir, round| {
        let (_db, table) = open(&roomy(), dir);
        assert_loaded(&table, 0..round * COMMITS, KIB);
        commit_singly(&table, round * COMMITS..(round + 1) * COMMITS + 1);
        crash();
    });
    let dir = scratch();
    for round in 0..2 {
        program.start(dir.path(), round).await_crash();
        damage_record(dir.path(), (round + 1) * COMMITS, |rest| rest.fill(0));
    }
    assert_loaded(&open(&roomy(), dir.path()).1, 0..2 * COMMITS, KIB);
}

#[test]
fn rot_in_the_middle_of_the_log_is_located_and_discards_nothing() {
    let dir = killed_before_any_flush(|_, table| commit_singly(table, 0..1000));
    let (segment, offset) = damage_record(dir.path(), 99, |rest| rest[0] ^= 0xff);
    let intact = offset / (4 * KIB) * (4 * KIB);

    let error = assert_fails(roomy().open(dir.path()), ErrorKind::Corrupt).to_string();
    assert!(error.contains(&format!("{} is damaged at offset {intact}", segment.display())), "{error}");

    let mut bytes = fs::read(&segment).unwrap();
    bytes[offset] ^= 0xff;
    fs::write(segment, bytes).unwrap();
    assert_loaded(&open(&roomy(), dir.path()).1, 0..1000, KIB);
}

#[test]
fn an_altered_byte_gives_the_right_rows_or_names_its_file() {
    const ROWS: usize = 512;
    // Half of the bytes are in runs, and half in blob files.
    let value = |number: usize| noise(number, if number.is_multiple_of(4) { 4 * KIB } else { 4 * KIB / 3 });
    let exercise = |dir: &Path| -> Result<()> {
        let table = cramped().access(Access::Write).open(dir)?.table("rows")?;
        let rows = table.iter().collect::<Result<Vec<_>>>();
        table.put(key(ROWS), "")?;
        assert_rows(rows?.into_iter().map(Ok), (0..ROWS).map(|number| (key(number), value(number))));
        Ok(())
    };
    let original = scratch();
    let (db, table) = open(&cramped(), original.path());
    (0..ROWS).for_each(|number| _ = table.put(key(number), value(number)).unwrap());
    db.flush().unwrap();
    db.close().unwrap();
    assert_eq!(examine::verify(original.path()).unwrap().findings, []);

    let (mut random, mut noticed, mut found, copies) = (seeded(0), 0, 0, sized(20, 200));
    for _ in 0..copies {
        let copy = scratch();
        run(Command::new("cp").arg("-RT").args([original.path(), copy.path()]));
        // By file and not by byte, or the small files would never be chosen.
        let mut files = files(copy.path());
        files.retain(|file| !file.ends_with("LOCK"));
        let victim = &files[random.random_range(0..files.len())];
        let mut bytes = fs::read(victim).unwrap();
        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
        bytes[random.random_range(0..=used)] ^= random.random_range(1..=u8::MAX);
        fs::write(victim, bytes).unwrap();

        // First, because opening may replace the damaged file.
        let findings = examine::verify(copy.path()).unwrap().findings;
        let is_found = findings.iter().any(|finding| finding.file == victim.canonicalize().unwrap());
        assert!(is_found || findings.is_empty(), "{victim:?} is not among {findings:?}");
        found += usize::from(is_found);
        if let Err(error) = exercise(copy.path()) {
            assert!(is_found, "verify missed this: {error}");
            assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
            assert!(error.to_string().contains(victim.to_str().unwrap()), "{error}");
            noticed += 1;
        }
    }
    println!("{noticed} of {copies} copies gave an error, and verify found {found}");
    assert!(noticed > 0, "no damage reached live data");
}
