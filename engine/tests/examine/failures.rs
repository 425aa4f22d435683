//! The disk fails while it is being examined.

use ringwood::{
    Db, Options,
    sim::{Fault, RequestKind, Simulation},
};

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
