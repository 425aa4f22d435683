//! On the simulator: disks that fail while they are examined, and files that go back in time.

use ringwood::{
    Db, ErrorKind, Options, TableOptions,
    sim::{Fault, RequestKind, Simulation},
};
use std::time::Duration;

const ROWS: u32 = 200;

fn filled(seed: u64) -> Simulation {
    let sim = Simulation::new(seed).with_tiny_sizes();
    let table = sim.open(Options::new(), "/data").unwrap().table("t").unwrap();
    (0..ROWS).for_each(|key| _ = table.put(key.to_be_bytes(), [7; 50]).unwrap());
    drop(table);
    sim
}

fn rows(db: &Db) -> usize {
    db.existing_table("t").unwrap().map_or(0, |table| table.iter().map(Result::unwrap).count())
}

#[test]
fn a_salvage_that_loses_power_leaves_a_whole_copy_or_none() {
    let sim = filled(1);
    for step in 0.. {
        let copy = format!("/copy/{step}");
        sim.schedule(Fault::PowerCut, step);
        let outcome = sim.examiner().salvage("/data", &copy);
        let has_ended = sim.cancel();
        sim.inject(Fault::PowerCut);
        match sim.open(Options::new().access(ringwood::Access::Read), &copy) {
            Ok(db) => assert_eq!(rows(&db), ROWS as usize, "step {step}"),
            Err(error) => assert!(outcome.is_err(), "step {step}: {error}"),
        }
        if has_ended {
            return assert!(outcome.unwrap().is_complete());
        }
    }
}

#[test]
fn a_read_that_fails_never_makes_a_short_copy_pass_for_whole() {
    let (sim, mut troubled) = (filled(1), 0);
    for step in 0.. {
        let copy = format!("/copy/{step}");
        sim.schedule_among(RequestKind::Read, Fault::IoError, step);
        let outcome = sim.examiner().salvage("/data", &copy);
        if sim.cancel() {
            return assert!(troubled > 0);
        }
        troubled += 1;
        if let Ok(salvage) = outcome {
            let is_whole = rows(&sim.open(Options::new(), &copy).unwrap()) == ROWS as usize;
            assert!(is_whole || !salvage.is_complete(), "step {step}");
        }
    }
}

#[test]
fn an_old_copy_of_the_manifest_is_damage_and_salvage_gives_no_commit_number_twice() {
    let (sim, mut old) = (Simulation::new(1), Vec::new());
    let audited = TableOptions::new().history(Duration::from_secs(99));
    for value in ["1", "2"] {
        sim.damage("/data/MANIFEST", |bytes| old.clone_from(bytes));
        let db = sim.open(Options::new(), "/data").unwrap();
        db.table_with("t", audited.clone()).unwrap().put("k", value).unwrap();
        db.flush().unwrap();
    }
    sim.damage("/data/MANIFEST", |bytes| *bytes = old);
    assert_eq!(sim.open(Options::new(), "/data").unwrap_err().kind(), ErrorKind::Corrupt);
    assert!(!sim.examiner().salvage("/data", "/copy").unwrap().is_complete());

    let table = sim.open(Options::new(), "/copy").unwrap().table("t").unwrap();
    table.put("k", "3").unwrap();
    let values = table.revisions("k").unwrap().map(|revision| revision.unwrap().after.unwrap()[0]);
    assert_eq!(values.collect::<Vec<_>>(), b"123");
}
