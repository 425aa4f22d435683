//! What compaction leaves of deleted values: nothing.

use crate::{DIR, files_holding};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use ringwood::{Activity, Batch, ErrorKind, Options, sim::Simulation};

const SECRET: &str = "q7Zk-the-secret-9xWv";

#[test]
fn no_file_holds_a_deleted_value_after_compaction() {
    for seed in 0..24 {
        let (sim, mut rng) =
            (Simulation::new(seed).with_tiny_sizes(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut db = sim.open(Options::new(), DIR).unwrap();
        let table = db.table("t").unwrap();
        let (rows, len) = if seed % 2 == 0 { (400u32, 30) } else { (150, 2500) };
        let mut noise = |len| {
            let mut bytes = vec![0; len];
            rng.fill_bytes(&mut bytes);
            bytes
        };
        let secret_key = (seed as u32 * 37 % rows).to_be_bytes();
        for key in (0..rows).map(u32::to_be_bytes) {
            let secret = if key == secret_key { SECRET } else { "" };
            table.put(key, [noise(len), secret.into()].concat()).unwrap();
        }
        if rng.random() {
            db.compact().unwrap();
        }
        assert!(!files_holding(&sim, SECRET).is_empty());

        let mut batch = Batch::new();
        match seed % 3 {
            0 => batch.delete(&table, secret_key),
            1 => batch.delete_prefix(&table, secret_key),
            _ => batch.put(&table, secret_key, "replaced"),
        }
        db.write(batch).unwrap();
        if rng.random() {
            db.close().unwrap();
            db = sim.open(Options::new(), DIR).unwrap();
        }
        db.compact().unwrap();
        assert_eq!(files_holding(&sim, SECRET), [""; 0], "seed {seed}");
        let table = db.table("t").unwrap();
        assert_eq!(table.iter().count() as u32, rows - u32::from(seed % 3 != 2));
        table.put("the log", "goes on").and_then(|_| db.close()).unwrap();
        assert_eq!(sim.examiner().verify(DIR).unwrap().findings, []);
    }
}

#[test]
fn the_log_keeps_no_value_that_was_deleted_before_any_flush() {
    let sim = Simulation::new(0);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    table.put("key", SECRET).and_then(|_| table.delete("key")).and_then(|_| db.compact()).unwrap();
    assert_eq!(files_holding(&sim, SECRET), [""; 0]);
}

#[test]
fn compacting_again_rewrites_nothing() {
    let sim = Simulation::new(0);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    table.put("short", "").and_then(|_| table.put("long", [7; 5000])).and_then(|_| db.compact()).unwrap();
    let compactions = sim.count(Activity::Merge);
    db.compact().unwrap();
    assert_eq!(sim.count(Activity::Merge), compactions);
}

#[test]
fn deletes_still_work_after_compacting_on_a_full_disk() {
    let sim = Simulation::new(3);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    (0..100u8).for_each(|key| _ = table.put([key], [key; 1000]).unwrap());
    db.close().unwrap();
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    // Another program takes whatever room there is.
    let fill_disk = || sim.set_capacity(sim.mount("/").used());
    fill_disk();
    for key in 0..10u8 {
        table.delete([key]).unwrap();
        fill_disk();
        assert_eq!(db.compact().unwrap_err().kind(), ErrorKind::NoSpace);
    }
}
