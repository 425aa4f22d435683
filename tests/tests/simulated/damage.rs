//! Damage is an error, never an answer.

use crate::support::DIR;
use ringwood::{
    ErrorKind, Options,
    sim::{Fault, Simulation},
};
use std::{path::PathBuf, time::Duration};

/// A crashed database whose log holds 100 lone commits, and the place of one of them.
fn logged_commits(idle: Duration, victim: u32, then: fn(&Simulation)) -> (Simulation, PathBuf, usize) {
    let sim = Simulation::new(1);
    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    let value = |number: u32| format!("value number {number:03}");
    for number in 0..100u32 {
        table.put(number.to_be_bytes(), value(number)).unwrap();
    }
    sim.block_on(sim.sleep(idle));
    sim.inject(Fault::Kill);
    drop(table);
    then(&sim);
    let mut place = None;
    for (path, _) in sim.files() {
        sim.damage(&path, |bytes| {
            if let Some(at) = bytes.windows(16).position(|window| window == value(victim).as_bytes()) {
                bytes[at] ^= 0xff;
                place = Some((path.clone(), at / 4096 * 4096));
            }
        });
    }
    let (path, offset) = place.unwrap();
    (sim, path, offset)
}

#[test]
fn rot_in_the_log_is_reported_with_its_place_if_any_frame_or_seal_follows() {
    let (nothing, reopen): (fn(&_), fn(&_)) =
        (|_| {}, |sim: &Simulation| drop(sim.open(Options::new(), DIR).unwrap()));
    for (idle, victim, then) in
        [(0, 10, nothing), (0, 30, nothing), (0, 98, nothing), (50, 99, nothing), (0, 99, reopen)]
    {
        let (sim, path, offset) = logged_commits(Duration::from_millis(idle), victim, then);
        let mut files = sim.files();
        // It holds only zeros, and any opening removes it.
        files.retain(|(path, _)| !path.ends_with("segment.new"));
        let error = sim.open(Options::new(), DIR).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(
            error.to_string().contains(&format!("{} is damaged at offset {offset}", path.display())),
            "{error}"
        );
        assert_eq!(sim.files(), files);
    }
}

#[test]
fn a_last_group_that_nothing_vouches_for_is_a_torn_tail() {
    let (sim, ..) = logged_commits(Duration::ZERO, 99, |_| {});
    assert_eq!(sim.open(Options::new(), DIR).unwrap().table("t").unwrap().iter().count(), 99);
}

#[test]
fn a_damaged_run_stops_neither_writes_nor_opening_and_can_be_dropped() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let fill = |table: &ringwood::Table| {
        (0..3000u32).try_for_each(|row| table.put((row % 300).to_le_bytes(), [1; 50]).map(drop))
    };
    let db = sim.open(Options::new(), DIR).unwrap();
    fill(&db.table("rotten").unwrap()).unwrap();
    db.compact().unwrap();
    db.close().unwrap();
    let runs = sim.files().into_iter().filter(|(path, _)| path.extension().is_some_and(|kind| kind == "run"));
    // The run that holds the list of tables is spared, and the byte is in each other run's first block.
    let rot = |bytes: &mut Vec<u8>| bytes[60] ^= u8::from(!bytes.windows(6).any(|name| name == b"rotten"));
    runs.for_each(|(path, _)| assert!(sim.damage(path, rot)));

    for _ in 0..2 {
        let db = sim.open(Options::new(), DIR).unwrap();
        fill(&db.table("rotten").unwrap()).unwrap();
        assert_eq!(db.compact().unwrap_err().kind(), ErrorKind::Corrupt);
        db.close().unwrap();
    }
    let db = sim.open(Options::new(), DIR).unwrap();
    db.drop_table("rotten").unwrap();
    db.compact().unwrap();
}

#[test]
fn a_copy_of_a_database_cannot_take_over_its_log() {
    let sim = Simulation::new(1);
    drop(sim.open(Options::new(), "/copy").unwrap());
    sim.open(Options::new().log_dir("/log"), DIR).unwrap().table("t").unwrap().put("key", "value").unwrap();
    let mut manifest = Vec::new();
    sim.damage(format!("{DIR}/MANIFEST"), |bytes| manifest.clone_from(bytes));
    sim.damage("/copy/MANIFEST", |bytes| *bytes = manifest);

    for options in [Options::new(), Options::new().log_dir("/log")] {
        assert_eq!(sim.open(options, "/copy").unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert!(sim.open(Options::new(), DIR).unwrap().table("t").unwrap().get("key").unwrap().is_some());
}
