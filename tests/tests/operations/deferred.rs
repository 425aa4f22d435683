use crate::{DIR, files_holding, pass, tiny};
use ringwood::{
    Access, Batch, Db, ErrorKind, Options, Seq, Table,
    sim::{Fault, Latency, Simulation},
};
use std::time::Duration;

fn defer(table: &Table, key: u32) -> Seq {
    table.put_deferred(key.to_be_bytes(), [1; 100]).unwrap()
}

fn keys(db: &Db) -> Vec<u32> {
    let key = |row: ringwood::Result<(ringwood::Value, _)>| {
        u32::from_be_bytes((*row.unwrap().0).try_into().unwrap())
    };
    db.table("t").unwrap().iter().map(key).collect()
}

fn has_file(sim: &Simulation) -> bool {
    sim.files().iter().any(|(path, _)| path.ends_with("DEFERRED"))
}

/// A database that was killed with keys 0 to 9, of which the last are in no log. Returns the last that is.
fn killed_with_ten_keys(seed: u64, options: Options) -> (Simulation, Seq) {
    let sim = Simulation::new(seed).with_tiny_sizes();
    let db = sim.open(options, DIR).unwrap();
    let table = db.table("t").unwrap();
    (0..9).for_each(|key| _ = defer(&table, key));
    let last = defer(&table, 9);
    let durable = db.durable_seq();
    assert!(durable < last);
    sim.inject(Fault::Kill);
    (sim, durable)
}

#[test]
fn a_kill_loses_no_deferred_write_nor_any_commit_before_one() {
    let mut unlogged = 0;
    for seed in 0..30 {
        let (sim, db) = tiny(seed);
        let (table, count) = (db.table("t").unwrap(), 20 * seed as u32 + 1);
        for key in 0..count - 1 {
            let mut batch = Batch::new();
            // Some are too large for the file.
            batch.put(&table, key.to_be_bytes(), vec![1; if key % 97 == 96 { 200_000 } else { 100 }]);
            if key % 3 == 0 { drop(db.submit(batch).unwrap()) } else { _ = db.write_deferred(batch).unwrap() }
        }
        let last = defer(&table, count - 1);
        unlogged += u64::from(last) - u64::from(db.durable_seq());
        sim.inject(Fault::Kill);
        let db = sim.open(Options::new(), DIR).unwrap();
        assert!(keys(&db).into_iter().eq(0..count) && db.durable_seq() == last && !has_file(&sim));
    }
    assert!(unlogged > 0, "nothing was really deferred");
}

#[test]
fn a_second_kill_at_any_point_of_recovery_loses_nothing_either() {
    for requests in 0.. {
        let (sim, _) = killed_with_ten_keys(requests, Options::new());
        sim.schedule(Fault::Kill, requests);
        let was_spared = sim.open(Options::new(), DIR).is_ok();
        sim.cancel();
        sim.inject(if was_spared { Fault::PowerCut } else { Fault::Kill });
        assert!(keys(&sim.open(Options::new(), DIR).unwrap()).into_iter().eq(0..10), "after {requests}");
        if was_spared {
            return assert!(requests > 20);
        }
    }
}

#[test]
fn a_kill_while_the_file_makes_way_for_a_larger_one_loses_nothing() {
    for requests in 0..60 {
        let sim = Simulation::new(requests);
        // The file can then be replaced during one write of the log.
        sim.mount("/log").set_latency(Latency::Flash { sync: Duration::from_millis(50) });
        let db = sim.open(Options::new().log_dir("/log"), DIR).unwrap();
        let table = db.table("t").unwrap();
        // This makes the log grow, so that the large write need not wait for room in it.
        let other = db.table("other").unwrap();
        (0..8).for_each(|_| _ = other.put("key", vec![1; 300_000]).unwrap());
        // The later keys wait behind a write of the log, and so are only in the file.
        let _syncing = db.durable(defer(&table, 0));
        sim.block_on(sim.sleep(Duration::from_millis(2)));
        (1..10).for_each(|key| _ = defer(&table, key));
        sim.schedule(Fault::Kill, requests);
        let is_acknowledged = table.put_deferred(10_u32.to_be_bytes(), vec![1; 300_000]).is_ok();
        sim.cancel();
        sim.inject(Fault::Kill);
        let keys = keys(&sim.open(Options::new().log_dir("/log"), DIR).unwrap());
        let is_whole = keys.iter().copied().eq(0..11);
        assert!(is_whole || !is_acknowledged && keys.iter().copied().eq(0..10), "after {requests}: {keys:?}");
    }
}

#[test]
fn they_are_recovered_on_a_disk_that_has_filled_since() {
    let (sim, _) = killed_with_ten_keys(1, Options::new());
    let disk = sim.mount("/");
    disk.set_capacity(disk.used());
    assert!(keys(&sim.open(Options::new(), DIR).unwrap()).into_iter().eq(0..10));
}

#[test]
fn a_reader_the_feed_and_salvage_have_them_too() {
    for access in [Access::Read, Access::Write] {
        let (sim, logged) = killed_with_ten_keys(1, Options::new().change_retention(1 << 20));
        assert_eq!(sim.examiner().verify(DIR).unwrap().findings, []);
        sim.examiner().salvage(DIR, "/saved").unwrap();
        assert!(keys(&sim.open(Options::new(), "/saved").unwrap()).into_iter().eq(0..10));

        let db = sim.open(Options::new().access(access), DIR).unwrap();
        assert!(keys(&db).into_iter().eq(0..10));
        let fed: Vec<u64> = db.changes(logged).unwrap().map(|batch| batch.unwrap().seq.into()).collect();
        assert!(fed.into_iter().eq(u64::from(logged) + 1..=db.durable_seq().into()));
    }
}

#[test]
fn the_file_goes_with_compacting_idleness_and_closing() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    let ways: [&dyn Fn(); 3] = [&|| db.compact().unwrap(), &|| pass(&sim, 120), &|| db.close().unwrap()];
    for way in ways {
        table.put_deferred("key", "a secret").unwrap();
        table.delete_deferred("key").unwrap();
        assert!(files_holding(&sim, "a secret").contains(&format!("{DIR}/DEFERRED")));
        way();
        assert!(!has_file(&sim));
    }
}

#[test]
fn a_power_cut_leaves_a_prefix_that_reaches_the_durable_position() {
    let mut lost = 0;
    for seed in 0..30 {
        let (sim, db) = tiny(seed);
        let (table, count) = (db.table("t").unwrap(), 20 * seed as u32);
        (0..count).for_each(|key| _ = defer(&table, key));
        let durable = u64::from(db.durable_seq()) - 1;
        sim.inject(Fault::PowerCut);
        let keys = keys(&sim.open(Options::new(), DIR).unwrap());
        assert!(keys.iter().copied().eq(0..keys.len() as u32) && keys.len() as u64 >= durable);
        lost += count as usize - keys.len();
    }
    assert!(lost > 0, "nothing was really deferred");
}

#[test]
fn a_barrier_a_later_write_or_a_moment_makes_it_durable() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    let ways: [&dyn Fn(Seq); 4] = [
        &|seq| assert_eq!(db.sync().unwrap(), seq),
        &|seq| assert_eq!(sim.block_on(db.durable(seq)).unwrap(), seq),
        &|_| drop(table.put("k", "v")),
        &|_| pass(&sim, 1),
    ];
    for way in ways {
        let seq = defer(&table, 0);
        assert!(db.durable_seq() < seq);
        way(seq);
        assert!(db.durable_seq() >= seq);
    }
}

#[test]
fn a_barrier_reports_a_failed_write_and_a_commit_that_can_never_come() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    pass(&sim, 2);
    let seq = defer(&table, 0);
    sim.inject(Fault::IoError);
    assert_eq!(db.sync().unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(sim.block_on(db.durable(seq)).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(sim.block_on(db.durable(99.into())).unwrap_err().kind(), ErrorKind::ReadOnly);
}

#[test]
fn a_file_that_is_deleted_is_made_again() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    defer(&table, 0);
    assert!(sim.remove(format!("{DIR}/DEFERRED")));
    pass(&sim, 1);
    assert!(defer(&table, 1) > db.durable_seq());
    sim.inject(Fault::Kill);
    assert_eq!(keys(&sim.open(Options::new(), DIR).unwrap()), [0, 1]);
}
