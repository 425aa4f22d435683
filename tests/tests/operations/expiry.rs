use crate::{DIR, data_bytes, listed, pass, text, tiny};
use ringwood::{Batch, Options, Partitioner, TableOptions, sim::Fault};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn deadlines_survive_a_crash() {
    let (sim, db) = tiny(1);
    let (table, mut batch) = (db.table("t").unwrap(), Batch::new());
    (0..1000u32).for_each(|key| batch.put_with_ttl(&table, key.to_be_bytes(), "v", 5 * SECOND));
    db.write(batch).unwrap();
    sim.inject(Fault::PowerCut);
    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    assert_eq!(table.iter().count(), 1000);
    pass(&sim, 6);
    assert_eq!((table.iter().count(), table.get([0; 4]).unwrap()), (0, None));
}

#[test]
fn an_expired_row_hides_older_values_and_leaves_the_disk_unasked() {
    for value_len in [100, 3000] {
        let (sim, db) = tiny(1);
        let options = TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true);
        let table = db.table_with("t", options).unwrap();
        for key in 0..300u32 {
            table.put(key.to_be_bytes(), "old").unwrap();
        }
        db.compact().unwrap();
        for key in 0..300u32 {
            table.put_with_ttl(key.to_be_bytes(), vec![key as u8; value_len], 100 * SECOND).unwrap();
        }
        db.flush().unwrap();
        assert!(table.iter().map(|row| row.unwrap().1.len()).eq([value_len; 300]));
        for _ in 0..15 {
            pass(&sim, 10);
            assert_eq!(table.iter().filter(|row| &*row.as_ref().unwrap().1 == b"old").count(), 0);
        }
        assert_eq!((table.iter().count(), data_bytes(&sim)), (0, 4096));
        let requests = sim.requests();
        pass(&sim, 1000);
        assert_eq!(sim.requests(), requests);
    }
}

#[test]
fn a_snapshot_keeps_its_time_through_compaction() {
    let (sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    table.put_with_ttl("k", "v", SECOND).unwrap();
    db.flush().unwrap();
    let snapshot = db.snapshot();
    pass(&sim, 5);
    db.compact().unwrap();
    assert_eq!((listed(snapshot.iter(&table)), listed(table.iter())), ("k=v".into(), "".into()));
}

#[test]
fn a_tables_default_is_remembered_changed_and_overridden() {
    let (sim, db) = tiny(1);
    let table = db.table_with("t", TableOptions::new().ttl(10 * SECOND)).unwrap();
    table.put("a", "10").unwrap();
    table.add("counter", 1).unwrap();
    db.table_with("t", TableOptions::new().ttl(30 * SECOND)).unwrap();
    db.close().unwrap();

    let db = sim.open(Options::new(), DIR).unwrap();
    let (table, mut batch) = (db.table("t").unwrap(), Batch::new());
    batch.put(&table, "b", "30");
    batch.put_until(&table, "c", "ever", None);
    db.write(batch).unwrap();
    assert_eq!(table.add("counter", 1).unwrap(), 2);
    pass(&sim, 20);
    assert_eq!(listed(table.iter()), "b=30 c=ever");
    let mut cursor = table.cursor();
    assert_eq!([(); 2].map(|()| cursor.next().is_ok() && cursor.deadline().is_some()), [true, false]);
    pass(&sim, 20);
    assert!(table.compare_and_swap("b", None, Some(b"new")).unwrap());
    assert_eq!(text(table.get("b").unwrap()), "new");
}
