//! A directory that is moved, replaced, deleted, wiped or restored.

use crate::{DIR, listed, pass, tiny};
use futures_util::FutureExt;
use ringwood::{
    Access, ErrorKind, Options, Seq,
    sim::{Fault, Simulation},
};
use std::path::PathBuf;

fn contents(sim: &Simulation, dir: &str) -> Vec<(PathBuf, u64)> {
    sim.files().into_iter().filter(|(path, _)| path.starts_with(dir)).collect()
}

#[test]
fn a_handle_keeps_to_the_directory_that_it_opened() {
    let (sim, db) = tiny(1);
    sim.open(Options::new(), "/other").unwrap().table("t").unwrap().put("other", "").unwrap();
    let table = db.table("t").unwrap();
    assert!(sim.rename(DIR, "/moved") && sim.rename("/other", DIR));
    let other = contents(&sim, DIR);
    (0..500u32).for_each(|key| _ = table.put(key.to_be_bytes(), [0; 100]).unwrap());
    db.compact().and_then(|()| db.checkpoint("/copy")).and_then(|_| db.close()).unwrap();

    assert_eq!(contents(&sim, DIR), other);
    let rows = |dir| sim.open(Options::new(), dir).unwrap().table("t").unwrap().iter().count();
    assert_eq!([DIR, "/moved", "/copy"].map(rows), [1, 500, 500]);
}

#[test]
fn writes_and_closing_fail_once_the_files_have_been_deleted() {
    for doomed in [DIR, "/log", "/data/MANIFEST"] {
        for writes_on in [true, false] {
            let sim = Simulation::new(2);
            let db = sim.open(Options::new().log_dir("/log"), DIR).unwrap();
            let table = db.table("t").unwrap();
            assert!(sim.remove(doomed));
            pass(&sim, 1);
            assert!(!writes_on || table.put("key", "").is_err(), "{doomed}");
            assert!(db.close().is_err(), "{doomed}");
        }
    }
}

#[test]
fn a_log_whose_end_has_been_wiped_is_damaged() {
    let sim = Simulation::new(3);
    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    (0..20u8).for_each(|key| _ = table.put([key], "").unwrap());
    pass(&sim, 1);
    sim.inject(Fault::Kill);
    assert!(sim.damage("/data/log/000000000001.seg", |bytes| bytes[10 * 4096..].fill(0)));

    for access in [Access::Read, Access::Write] {
        let error = sim.open(Options::new().access(access), DIR).unwrap_err();
        assert!(error.kind() == ErrorKind::Corrupt && error.to_string().contains("001.seg"), "{error}");
    }
    assert_eq!(sim.examiner().verify(DIR).unwrap().findings.len(), 1);
    let lost = sim.examiner().salvage(DIR, "/salvaged").unwrap().lost_commits;
    let kept = sim.open(Options::new(), "/salvaged").unwrap().table("t").unwrap().iter().count() as u64;
    assert_eq!(lost[0].first, Seq::from(kept + 2));
}

#[test]
fn a_follower_of_a_database_that_has_been_restored_is_told_to_copy_again() {
    for ingests in [false, true] {
        let sim = Simulation::new(4).with_tiny_sizes();
        let db = sim.open(Options::new().change_retention(1 << 20), DIR).unwrap();
        let table = db.table("t").unwrap();
        let copied = db.checkpoint("/restored").unwrap();
        let followed = (0..50).map(|_| table.put("source", "").unwrap()).max().unwrap();

        let db = sim.open(Options::new(), "/restored").unwrap();
        let (table, before) = (db.table("t").unwrap(), db.snapshot());
        assert_eq!(before.seq(), copied);
        assert_eq!(db.changes(followed).unwrap_err().kind(), ErrorKind::NotRetained);
        let first = if ingests { table.ingest([("first", "")]) } else { table.put("first", "") }.unwrap();
        (0..80).for_each(|_| _ = table.put("restored", "").unwrap());
        assert_eq!(listed(before.iter(&table)), "");
        sim.inject(Fault::PowerCut);

        let db = sim.open(Options::new(), "/restored").unwrap();
        assert_eq!(db.changes(followed).unwrap_err().kind(), ErrorKind::NotRetained);
        let batches: Vec<_> = db.changes(copied).unwrap().map(Result::unwrap).collect();
        assert!(batches[0].changes.is_empty() && batches[1].seq == first && batches.len() == 82);
        db.close().unwrap();
        assert_eq!(sim.examiner().verify("/restored").unwrap().findings, []);
    }
}

#[test]
fn a_feed_that_is_overtaken_by_the_recycling_of_its_segments_is_not_retained() {
    for seed in 0..40 {
        let sim = Simulation::new(seed).with_tiny_sizes();
        let db = sim.open(Options::new().change_retention(100_000), DIR).unwrap();
        let table = db.table("t").unwrap();
        let write = |count| (0..count).for_each(|_| _ = table.put("key", [1; 3000]).unwrap());
        write(100);
        let mut feed = db.changes(db.durable_seq()).unwrap();
        write(10);
        let mut next = Box::pin(async move {
            loop {
                if let Err(error) = feed.next_async().await {
                    return error;
                }
            }
        });
        // The reader takes one step of its I/O for each so many commits.
        let error =
            std::iter::repeat_with(|| (write(3 + seed), (&mut next).now_or_never()).1).flatten().next();
        assert_eq!(error.unwrap().kind(), ErrorKind::NotRetained);
    }
}

#[test]
fn the_only_writer_of_a_restored_database_meets_no_conflict() {
    let sim = Simulation::new(2);
    let db = sim.open(Options::new(), DIR).unwrap();
    db.table("t").unwrap().put("a", "").unwrap();
    db.checkpoint("/restored").unwrap();

    let db = sim.open(Options::new(), "/restored").unwrap();
    let table = db.table("t").unwrap();
    let transaction = db.begin();
    assert_eq!(transaction.iter(&table).count(), 1);
    transaction.put(&table, "b", "");
    transaction.commit().unwrap();
}
