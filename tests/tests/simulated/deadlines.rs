//! Updates in place keep a row's deadline.

use crate::support::DIR;
use ringwood::{Batch, Db, Options, Table, TableOptions, TypedTable, key::Str, sim::Simulation};
use std::time::{Duration, SystemTime};

const HOUR: Duration = Duration::from_secs(3600);

fn deadline(db: &Db, table: &Table, key: &str) -> Option<SystemTime> {
    db.begin().get_with_deadline(table, key).unwrap().unwrap().1
}

#[test]
fn every_update_in_place_keeps_a_live_rows_deadline() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table_with("t", TableOptions::new().ttl(HOUR)).unwrap();
    let [zero, one, two] = [0, 1, 2].map(i64::to_le_bytes);
    for given in [None, Some(sim.wall_clock() + 5 * HOUR)] {
        let mut batch = Batch::new();
        batch.put_until(&table, "key", zero, given);
        db.write(batch).unwrap();
        let stored = deadline(&db, &table, "key");
        assert_eq!(stored.is_some(), given.is_some());

        assert!(table.compare_and_swap("key", Some(&zero), Some(&one)).unwrap());
        assert!(sim.block_on(table.compare_and_swap_async("key", Some(&one), Some(&two))).unwrap());
        assert_eq!(table.add("key", 1).unwrap(), 3);
        assert_eq!(sim.block_on(table.add_async("key", 1)).unwrap(), 4);
        assert_eq!(deadline(&db, &table, "key"), stored);
    }

    table.put_with_ttl("expired", zero, Duration::ZERO).unwrap();
    let start = sim.wall_clock();
    assert!(table.compare_and_swap("expired", None, Some(&one)).unwrap());
    assert!((start + HOUR / 2..start + 2 * HOUR).contains(&deadline(&db, &table, "expired").unwrap()));
}

#[test]
fn a_transaction_reads_deadlines_and_can_keep_them() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = sim.open(Options::new(), DIR).unwrap();
    let typed: TypedTable<Str, u8> = db.typed_table("t", TableOptions::new().ttl(HOUR)).unwrap();
    let table = typed.raw();
    typed.put("key", &1).unwrap();
    let mut cursor = table.cursor();
    cursor.next().unwrap();
    let (stored, before) = (cursor.deadline(), typed.at(&db.snapshot()));
    assert!(stored.is_some());

    let tx = db.begin();
    let (bytes, read) = sim.block_on(tx.get_with_deadline_async(table, "key")).unwrap().unwrap();
    assert_eq!(read, stored);
    tx.put_until(table, "key", &bytes, None);
    assert_eq!(tx.get_with_deadline(table, "key").unwrap(), Some((bytes, None)));
    tx.delete(table, "key");
    assert_eq!(tx.get_with_deadline(table, "key").unwrap(), None);
    let mut batch = Batch::new();
    batch.typed(&typed).put_until("key", &2, stored);
    tx.write(&batch);
    assert_eq!(sim.block_on(typed.within(&tx).get_with_deadline_async("key")).unwrap(), Some((2, stored)));
    tx.commit().unwrap();

    assert_eq!(typed.get_with_deadline("key").unwrap(), Some((2, stored)));
    assert_eq!(before.get_with_deadline("key").unwrap(), Some((1, stored)));
}
