use crate::{listed, text, tiny};
use futures_util::{
    FutureExt,
    future::{join, join_all},
};
use ringwood::{
    Batch, Db, Error, ErrorKind, Options, Partitioner, Table, TableOptions, Transaction, sim::Fault,
};
use std::{cell::Cell, thread, time::Duration};

fn number(tx: &Transaction, table: &Table, key: [u8; 1]) -> ringwood::Result<i64> {
    Ok(tx.get(table, key)?.map_or(0, |value| i64::from_le_bytes((*value).try_into().unwrap())))
}

fn kinds_of_table(db: &Db) -> [Table; 2] {
    let indexed = TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true);
    [db.table("plain").unwrap(), db.table_with("indexed", indexed).unwrap()]
}

#[test]
fn reads_see_its_own_writes_from_both_ends_but_not_later_ones() {
    let (_sim, db) = tiny(1);
    for table in kinds_of_table(&db) {
        ["a", "c", "e"].iter().for_each(|key| _ = table.put(key, "old").unwrap());
        let tx = db.begin();
        tx.put(&table, "b", "new");
        tx.put(&table, "e", "new");
        tx.delete(&table, "c");
        let mut early = tx.iter(&table);
        tx.delete_range(&table, ..);
        tx.put(&table, "d", "late");

        assert_eq!(listed(early.next_back().into_iter()), "e=new");
        assert_eq!(listed(early), "a=old b=new");
        assert_eq!(listed(tx.iter(&table).rev()), "d=late");
        assert_eq!(
            tx.get_many(&table, ["a", "d"]).unwrap().into_iter().map(text).collect::<String>(),
            "-late"
        );
        assert_eq!(listed(table.iter()), "a=old c=old e=old");
        tx.commit().unwrap();
        assert_eq!(listed(table.iter()), "d=late");
    }
}

#[test]
fn of_two_that_total_each_others_ranges_one_conflicts() {
    for seeded in [true, false] {
        let (_sim, db) = tiny(1);
        let table = db.table("t").unwrap();
        ["a1", "a2", "b1", "b2"].iter().filter(|_| seeded).for_each(|key| _ = table.put(key, "1").unwrap());
        let [first, second] = [("a", "b3"), ("b", "a3")].map(|(prefix, key)| {
            let tx = db.begin();
            tx.put(&table, key, tx.prefix(&table, prefix).count().to_string());
            tx
        });
        first.commit().unwrap();
        assert_eq!(second.commit().unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(table.get("a3").unwrap(), None);
    }
}

#[test]
fn only_writes_to_what_was_read_conflict_whether_or_not_they_have_been_flushed() {
    let writes: [(&str, bool); 6] =
        [("a", false), ("b", true), ("c", true), ("d", false), ("x", true), ("y", false)];
    for (flushes, (written, conflicts)) in
        [false, true].into_iter().flat_map(|flushes| writes.map(|write| (flushes, write)))
    {
        let (_sim, db) = tiny(1);
        for table in kinds_of_table(&db) {
            ["c", "e"].iter().for_each(|key| _ = table.put(key, [7; 3000]).unwrap());
            let tx = db.begin();
            tx.range(&table, "b"..).next().unwrap().unwrap();
            tx.get(&table, "x").unwrap();
            tx.put(&table, "z", "");
            table.put(written, "changed").unwrap();
            if flushes {
                db.compact().unwrap();
            }
            let outcome = tx.commit().map_err(|error| error.kind());
            assert_eq!(
                outcome.err(),
                conflicts.then_some(ErrorKind::Conflict),
                "{written} {flushes} {table:?}"
            );
        }
    }
}

#[test]
fn a_write_that_is_not_yet_durable_a_range_delete_and_an_ingestion_all_conflict() {
    let rivals: [fn(&Db, &Table); 3] = [
        |db, table| {
            let mut batch = Batch::new();
            batch.put(table, "k", "2");
            drop(db.submit(batch));
        },
        |db, table| {
            let mut batch = Batch::new();
            batch.delete_range(table, "a".."z");
            drop(db.submit(batch));
        },
        |_, table| drop(table.ingest([("k", "2")])),
    ];
    for rival in rivals {
        let (_sim, db) = tiny(1);
        let table = db.table("t").unwrap();
        table.put("k", "1").unwrap();
        let tx = db.begin();
        tx.put(&table, "copy", tx.get(&table, "k").unwrap().unwrap());
        rival(&db, &table);
        assert_eq!(tx.commit().unwrap_err().kind(), ErrorKind::Conflict);
        assert_ne!(text(db.begin().get(&table, "k").unwrap()), "1");
    }
}

#[test]
fn an_error_from_the_body_or_a_refused_write_stores_nothing() {
    let (_sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    let failed = db.transact(|tx| {
        tx.put(&table, "k", "v");
        Err::<(), Box<dyn std::error::Error>>("no".into())
    });
    assert_eq!(failed.unwrap_err().to_string(), "no");
    let refused = db.transact(|tx| {
        tx.put(&table, "k", "v");
        tx.put(&table, vec![0; 1 << 17], "");
        Ok::<_, Error>(())
    });
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(table.iter().count(), 0);
}

#[test]
fn a_slow_transaction_is_not_starved_by_plain_writes() {
    let (sim, db) = tiny(1);
    let (table, is_done, tries) = (db.table("t").unwrap(), Cell::new(false), Cell::new(0));
    let writing = async {
        for key in (0u32..).take_while(|_| !is_done.get()) {
            table.put_async((!key).to_be_bytes(), "").await.unwrap();
        }
    };
    let transacting = db.transact_async(async |tx| {
        tries.set(tries.get() + 1);
        tx.put(&table, "count", tx.iter(&table).count().to_string());
        sim.sleep(Duration::from_millis(20)).await;
        Ok::<_, Error>(())
    });
    sim.block_on(join(writing, async { is_done.set(transacting.await.is_ok()) }));
    assert!((2..=10).contains(&tries.get()), "{tries:?}");
}

#[test]
fn contending_counters_share_syncs() {
    let (sim, db) = (ringwood::sim::Simulation::new(1), Options::new());
    let db = sim.open(db, crate::DIR).unwrap();
    let table = db.table("t").unwrap();
    let adding = (0..64).map(async |_| {
        let mut totals = Vec::new();
        for _ in 0..10 {
            totals.push(table.add_async("hits", 1).await.unwrap());
        }
        totals
    });
    let mut totals = sim.block_on(join_all(adding)).concat();
    totals.sort();
    assert_eq!(totals, (1..=640).collect::<Vec<_>>());
    assert!(db.stats().groups < 20, "{:?}", db.stats());
}

#[test]
fn a_failed_comparison_waits_until_what_it_saw_is_durable() {
    for seed in 0..20 {
        let (sim, db) = tiny(seed);
        let (table, mut batch) = (db.table("t").unwrap(), Batch::new());
        batch.put(&table, "lock", "ada");
        db.submit(batch).unwrap();
        assert!(!table.compare_and_swap("lock", None, Some(b"grace")).unwrap());
        sim.inject(Fault::PowerCut);
        let table = sim.open(Options::new(), crate::DIR).unwrap().table("t").unwrap();
        assert!(table.compare_and_swap("lock", Some(b"ada"), None).unwrap());
        assert_eq!(table.get("lock").unwrap(), None);
    }
}

#[test]
fn add_refuses_what_is_no_counter_or_would_overflow() {
    let (_sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    table.put("text", "five").unwrap();
    table.add("full", i64::MAX).unwrap();
    for key in ["text", "full"] {
        assert_eq!(table.add(key, 1).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_eq!((text(table.get("text").unwrap()), table.add("full", 0).unwrap()), ("five".into(), i64::MAX));
}

#[test]
fn real_threads_keep_a_total_through_transfers_counters_and_deferred_writes() {
    let dir = tempfile::tempdir().unwrap();
    let db = Options::new().memory(16 << 20).shards(3).open(dir.path()).unwrap();
    let (accounts, other) = (db.table("accounts").unwrap(), db.table("other").unwrap());
    let work = |thread: u8| {
        for round in 0..150u8 {
            let (from, to) = ([thread % 4], [(thread % 4 + 1 + round % 3) % 4]);
            db.transact(|tx| {
                let total: i64 = (0..4).map(|key| number(tx, &accounts, [key]).unwrap()).sum();
                assert_eq!(
                    (total, tx.iter(&accounts).take(usize::from(thread)).all(|row| row.is_ok())),
                    (0, true)
                );
                tx.put(&accounts, from, (number(tx, &accounts, from)? - 1).to_le_bytes());
                tx.put(&accounts, to, (number(tx, &accounts, to)? + 1).to_le_bytes());
                Ok::<_, Error>(())
            })
            .unwrap();
            other.add("transfers", 1).unwrap();
            let mut batch = Batch::new();
            batch.put(&other, [thread], [round; 5000]);
            db.write_deferred(batch).unwrap();
            assert_eq!(other.get([thread]).unwrap().unwrap()[0], round);
        }
    };
    thread::scope(|scope| (0..12).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    assert_eq!(other.add("transfers", 0).unwrap(), 12 * 150);
}

#[test]
fn the_async_forms_can_be_spawned() {
    fn spawnable(_: impl Future + Send + 'static) {}
    let (_sim, db) = tiny(1);
    let table = db.table("t").unwrap();
    let mut ingestion = table.ingestion().unwrap();
    spawnable(async move { ingestion.put_async("k", "v").await });
    let feed = db.changes(0.into());
    assert!(feed.is_err(), "no retention was asked for");
    spawnable(async move { feed?.next_async().await });
    spawnable(db.transact_async(move |tx| tx.get_async(&table, "k")));
}

#[test]
fn a_stream_leaves_its_reads_to_the_shards_and_loses_no_row_to_a_dropped_future() {
    let (sim, db) = tiny(1);
    for table in kinds_of_table(&db) {
        (0..200u8).for_each(|key| _ = table.put([key], vec![key; 20 * usize::from(key)]).unwrap());
        db.flush().unwrap();
        let tx = db.begin();
        tx.delete(&table, [7]);
        let (mut rows, mut keys, mut waits) = (tx.iter(&table).stream(), Vec::new(), 0);
        loop {
            let requests = sim.requests();
            let polled = rows.next().now_or_never();
            assert_eq!(sim.requests(), requests, "the poll blocked");
            match polled {
                Some(Some(row)) => keys.push(row.unwrap().0[0]),
                Some(None) => break,
                None => {
                    waits += 1;
                    sim.block_on(sim.sleep(Duration::from_millis(1)));
                }
            }
        }
        assert!(waits > 0 && keys.into_iter().eq((0..200).filter(|&key| key != 7)));
    }
}

#[test]
fn a_row_that_expires_after_it_was_read_is_a_conflict() {
    let reads: [fn(&Transaction, &Table) -> bool; 2] =
        [|tx, table| tx.get(table, "lease").unwrap().is_some(), |tx, table| tx.iter(table).count() == 1];
    for read in reads {
        let (sim, db) = tiny(1);
        let table = db.table("t").unwrap();
        table.put_with_ttl("lease", "ada", Duration::from_secs(1)).unwrap();
        let tx = db.begin();
        assert!(read(&tx, &table));
        tx.put(&table, "data", "ada's");
        crate::pass(&sim, 2);
        assert_eq!(tx.commit().unwrap_err().kind(), ErrorKind::Conflict);
    }
}

#[test]
fn slow_contenders_do_not_starve_a_plain_writer_of_their_key() {
    let (sim, db) = tiny(1);
    let (table, is_done) = (db.table("t").unwrap(), Cell::new(false));
    let contending = join_all((0..16).map(async |_| {
        while !is_done.get() {
            assert!(sim.elapsed() < Duration::from_secs(5), "the plain writer is starved");
            let body = async |tx: Transaction| {
                tx.put(&table, "hot", [tx.get(&table, "hot")?.map_or(0, |value| value[0].wrapping_add(1))]);
                sim.sleep(Duration::from_millis(1)).await;
                Ok::<_, Error>(())
            };
            db.transact_async(body).await.unwrap();
        }
    }));
    let writing = async {
        sim.sleep(Duration::from_millis(100)).await;
        for _ in 0..5 {
            table.put_async("hot", [0]).await.unwrap();
        }
        is_done.set(true);
    };
    sim.block_on(join(contending, writing));
}

#[test]
fn a_sync_may_race_an_ingestion() {
    let dir = tempfile::tempdir().unwrap();
    let db = Db::open(dir.path()).unwrap();
    let table = db.table("t").unwrap();
    thread::scope(|scope| {
        let ingesting = scope.spawn(|| (0..100u8).try_for_each(|key| table.ingest([([key], "")]).map(drop)));
        while !ingesting.is_finished() {
            db.sync().unwrap();
        }
        ingesting.join().unwrap().unwrap();
    });
}

#[test]
fn updates_wait_for_a_huge_batch_and_then_see_it() {
    let (sim, db) = tiny(1);
    let (table, mut batch) = (db.table("t").unwrap(), Batch::new());
    batch.put(&table, "huge", vec![0; 1 << 20]);
    batch.put(&table, "hits", 100i64.to_le_bytes());
    db.submit(batch).unwrap();
    let mut totals: Vec<_> =
        sim.block_on(join_all((0..9).map(|_| table.add_async("hits", 1)))).into_iter().flatten().collect();
    totals.sort();
    assert_eq!(totals, Vec::from_iter(101..110));
}
