use crate::{DIR, pass, tiny};
use ringwood::{Batch, Db, ErrorKind, Options, Seq, Table, sim::Fault};

fn defer(db: &Db, table: &Table, key: u32) -> Seq {
    let mut batch = Batch::new();
    batch.put(table, key.to_be_bytes(), [1; 100]);
    db.write_deferred(batch).unwrap()
}

#[test]
fn a_crash_leaves_a_prefix_that_reaches_the_durable_position() {
    let mut lost = 0;
    for seed in 0..30 {
        let (sim, db) = tiny(seed);
        let (table, count) = (db.table("t").unwrap(), 20 * seed as u32);
        (0..count).for_each(|key| _ = defer(&db, &table, key));
        assert_eq!(table.iter().count(), count as usize);
        let durable = u64::from(db.durable_seq()) - 1;
        sim.inject(Fault::PowerCut);
        let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
        let keys: Vec<u32> =
            table.iter().map(|row| u32::from_be_bytes((*row.unwrap().0).try_into().unwrap())).collect();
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
        let seq = defer(&db, &table, 0);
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
    let seq = defer(&db, &table, 0);
    sim.inject(Fault::IoError);
    assert_eq!(db.sync().unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(sim.block_on(db.durable(seq)).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(sim.block_on(db.durable(99.into())).unwrap_err().kind(), ErrorKind::ReadOnly);
}
