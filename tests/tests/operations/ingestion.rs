use crate::{DIR, data_bytes, listed, pass, tiny};
use ringwood::{ErrorKind, Options, sim::Fault};

fn rows(count: u32, value: u8) -> impl Iterator<Item = ([u8; 4], [u8; 40])> {
    (0..count).map(move |key| (key.to_be_bytes(), [value; 40]))
}

#[test]
fn it_is_one_commit_between_the_writes_before_and_after() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    let mut ingestion = table.ingestion().unwrap();
    ["a", "b"].iter().for_each(|key| ingestion.put(key, "ingested").unwrap());
    ["a", "c"].iter().for_each(|key| _ = table.put(key, "before").unwrap());
    let snapshot = db.snapshot();
    let seq = ingestion.finish().unwrap();
    assert_eq!([snapshot.seq(), seq, table.put("b", "after").unwrap()].map(u64::from), [3, 4, 5]);
    assert_eq!(listed(snapshot.iter(&table)), "a=before c=before");
    sim.inject(Fault::PowerCut);
    assert_eq!(
        listed(sim.open(Options::new(), DIR).unwrap().table("t").unwrap().iter()),
        "a=ingested b=after c=before"
    );
}

#[test]
fn a_power_cut_at_any_step_leaves_all_the_rows_or_none() {
    for step in 0.. {
        let (sim, db) = tiny(step);
        let table = db.table("t").unwrap();
        sim.schedule(Fault::PowerCut, step);
        let outcome = table.ingest(rows(300, 1));
        let has_ended = sim.cancel();
        sim.inject(Fault::PowerCut);
        let count = sim.open(Options::new(), DIR).unwrap().table("t").unwrap().iter().count();
        assert!(count == 300 || (count == 0 && outcome.is_err()));
        if has_ended {
            return assert_eq!(count, 300);
        }
    }
}

#[test]
fn rows_out_of_order_store_nothing_and_leave_no_files() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    for bad in [5, 999] {
        let error = table.ingest(rows(1000, 1).chain([(u32::to_be_bytes(bad), [0; 40])])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    pass(&sim, 1);
    assert_eq!((table.iter().count(), data_bytes(&sim)), (0, 0));
}

#[test]
fn the_rows_that_it_replaces_leave_the_disk_unasked() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    table.ingest(rows(20_000, 0)).unwrap();
    db.compact().unwrap();
    let once = db.stats().row_bytes;
    (1..4).for_each(|value| _ = table.ingest(rows(20_000, value)).unwrap());
    pass(&sim, 5);
    assert!(db.stats().row_bytes < once * 5 / 4, "{} after {once}", db.stats().row_bytes);
    assert!(table.iter().all(|row| row.unwrap().1[0] == 3));
}
