//! The async forms of the calls that change tables and tidy files.

use crate::{data_bytes, pass, tiny};
use futures_util::{FutureExt, future::try_join_all};
use ringwood::{ErrorKind, Partitioner, Pending, TableOptions, TypedTable, key::Str, sim::Simulation};

#[test]
fn tasks_that_race_to_create_a_table_get_the_same_one() {
    let (sim, db) = tiny(1);
    let tables = sim.block_on(try_join_all(["a", "b", "a"].map(|name| db.table_async(name)))).unwrap();
    tables[0].put("k", "v").unwrap();
    assert_eq!(Vec::from_iter(tables.iter().map(|table| table.iter().count())), [1, 0, 1]);

    let hashed = db.table_with_async("a", TableOptions::new().partitioner(Partitioner::Md5));
    assert_eq!(sim.block_on(hashed).unwrap_err().kind(), ErrorKind::InvalidInput);
    let drops = sim.block_on(try_join_all(["a", "a"].map(|name| db.drop_table_async(name)))).unwrap();
    assert_eq!((drops, db.table_names()), (vec![true, false], vec!["b".into()]));

    let typed: TypedTable<Str, u8> = sim.block_on(db.typed_table_async("c", TableOptions::new())).unwrap();
    assert_eq!(typed.raw().options().key_layout.unwrap().to_string(), "string");
}

/// Polls a call once, which must take no time, and gives the shards a second.
fn abandon<T>(sim: &Simulation, call: Pending<T>) {
    let began = sim.elapsed();
    assert!(call.now_or_never().is_none() && sim.elapsed() == began);
    pass(sim, 1);
}

#[test]
fn a_call_that_has_been_polled_never_blocks_and_ends_without_its_future() {
    let (sim, db) = tiny(1);
    drop(db.table_async("never polled"));
    abandon(&sim, db.table_async("t"));
    assert_eq!(db.table_names(), ["t"]);

    let seq = db.table("t").unwrap().put("k", [7; 5000]).unwrap();
    abandon(&sim, db.flush_async());
    assert_eq!(db.stats().flushed_seq, seq);

    let before = data_bytes(&sim);
    abandon(&sim, db.drop_table_async("t"));
    abandon(&sim, db.compact_async());
    assert!(db.table_names().is_empty() && data_bytes(&sim) < before && db.stats().depth == 1);

    db.close().unwrap();
    assert_eq!(sim.block_on(db.drop_table_async("t")).unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(sim.block_on(db.flush_async()).unwrap_err().kind(), ErrorKind::Closed);
}
