//! Calls that must end, whatever other callers do or fail to do.

use crate::{DIR, pass, tiny};
use futures_util::{
    FutureExt, StreamExt,
    future::{join, join_all},
    stream,
};
use ringwood::{
    Activity, Batch, Db, ErrorKind, Options, Table,
    sim::{Fault, RequestKind, Simulation},
};
use std::{
    cell::Cell,
    sync::{Arc, Mutex},
    task::{Context, Wake},
    time::Duration,
};
use tracing::{Event, Metadata, Subscriber, span};

const COLD_ROWS: u32 = 20_000;

/// A table of which nothing is cached, with a few rows to a block.
fn cold(sim: &Simulation) -> (Db, Table) {
    let db = sim.open(Options::new(), DIR).unwrap();
    db.table("t").unwrap().ingest((0..COLD_ROWS).map(|key| (key.to_be_bytes(), [key as u8; 1000]))).unwrap();
    db.close().unwrap();
    let db = sim.open(Options::new().memory(16 << 20), DIR).unwrap();
    (db.clone(), db.table("t").unwrap())
}

#[test]
fn a_stack_of_shrinking_flushes_is_compacted_and_closes() {
    for shrinkage in [0.5f64, 0.7, 0.85] {
        let sim = Simulation::new(1);
        let db = sim.open(Options::new(), DIR).unwrap();
        let (table, mut keys) = (db.table("t").unwrap(), 0u32..);
        for flush in 0..24 {
            let mut batch = Batch::new();
            for key in keys.by_ref().take((1000.0 * shrinkage.powi(flush)).ceil() as usize) {
                batch.put(&table, key.to_be_bytes(), "");
            }
            db.write(batch).and_then(|_| db.flush()).unwrap();
        }
        db.close().unwrap();
        assert!(sim.open(Options::new(), DIR).unwrap().stats().depth <= 16);
    }
}

#[test]
fn parked_reads_hold_up_no_other_read_and_no_compaction() {
    let sim = Simulation::new(2);
    let (db, table) = cold(&sim);
    sim.block_on(async {
        let gets = stream::iter(0..600u32).map(|key| table.get_async((key * 31).to_be_bytes()));
        let (mut gets, mut key) = (gets.buffer_unordered(300), COLD_ROWS);
        while let Some(found) = gets.next().await {
            key -= 17;
            assert!(found.unwrap().is_some() && table.get_async(key.to_be_bytes()).await.unwrap().is_some());
        }
    });

    let mut parked: Vec<_> = (0..300u32).map(|key| table.get_async((key * 53 + 9).to_be_bytes())).collect();
    parked.iter_mut().for_each(|get| drop(get.now_or_never()));
    table.delete(7u32.to_be_bytes()).and_then(|_| db.compact()).and_then(|()| db.close()).unwrap();
}

#[test]
fn dropped_reads_are_withdrawn() {
    let sim = Simulation::new(3);
    let (_db, table) = cold(&sim);
    let requests = sim.requests();
    for round in 0..500u32 {
        let keys = (0..100).map(|key| ((round + key * 199) % COLD_ROWS).to_be_bytes());
        assert!(table.get_many_async(keys).now_or_never().is_none());
        assert!(table.get_async((round * 37).to_be_bytes()).now_or_never().is_none());
    }
    pass(&sim, 1);
    assert_eq!(sim.requests(), requests);
}

#[test]
fn writers_that_wait_for_room_are_admitted_in_order_even_if_one_is_parked() {
    let (sim, db) = tiny(4);
    let table = db.table("t").unwrap();
    let mut large = table.put_async("large", vec![1; 1 << 20]);
    assert!((&mut large).now_or_never().is_none());
    let small = sim.block_on(join_all((0..50u8).map(|key| table.put_async([key], [key; 1000]))));
    let seqs: Vec<_> = [sim.block_on(large)].into_iter().chain(small).map(Result::unwrap).collect();
    assert!(seqs.is_sorted(), "{seqs:?}");

    assert!(table.put_async("withdrawn", vec![1; 2 << 20]).now_or_never().is_none());
    table.put("next", "").unwrap();
    assert_eq!(table.get("withdrawn").unwrap(), None);
}

#[test]
fn a_waker_that_panics_leaves_no_writer_waiting() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("this waker is meant to panic");
        }
    }
    let (sim, db) = tiny(5);
    let table = db.table("t").unwrap();
    let (mut first, waker) = (table.put_async("first", ""), Arc::new(Panics).into());
    assert!(first.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    sim.block_on(table.put_async("second", "")).unwrap();
    table.put("third", "").and_then(|_| db.close()).unwrap();
}

/// Uses the database at every event, and keeps what a write gave.
struct Meddler {
    db: Db,
    table: Table,
    writes: Arc<Mutex<Vec<Option<ErrorKind>>>>,
}

impl Subscriber for Meddler {
    fn event(&self, _: &Event<'_>) {
        self.db.stats();
        assert_eq!(self.table.get_many(["absent"]).unwrap(), [None]);
        let refusal = self.table.put("logged", "").err().map(|error| error.kind());
        self.writes.lock().unwrap().push(refusal);
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn a_subscriber_may_use_the_database() {
    let (sim, db) = tiny(6);
    let (table, writes) = (db.table("t").unwrap(), Arc::<Mutex<_>>::default());
    // With one subscriber only, `tracing` would let other tests' threads turn its events off.
    let _other = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let meddler = Meddler { db: db.clone(), table: table.clone(), writes: writes.clone() };
    tracing::subscriber::with_default(meddler, || {
        db.flush().unwrap();
        table.put("warm", "").unwrap();
        pass(&sim, 1);
        sim.set_sync_latency(Duration::from_secs(2));
        table.put("slow", "").unwrap();
        sim.schedule_among(RequestKind::SyncedWrite, Fault::IoError, 0);
        while table.put("failed", "").is_ok() {}
    });
    let writes = writes.lock().unwrap();
    assert_eq!(writes[0], Some(ErrorKind::InvalidInput), "a flush is reported by a shard, which cannot wait");
    assert!(writes.contains(&None) && writes.len() >= 3, "{writes:?}");
}

#[test]
fn a_compaction_that_failed_to_read_is_tried_again() {
    let sim = Simulation::new(7);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    for round in 0..2 {
        table.ingest((0..2000u32).map(|key| (key.to_be_bytes(), [round; 100]))).unwrap();
    }
    sim.schedule_among(RequestKind::Read, Fault::IoError, 0);
    pass(&sim, 10);
    assert_eq!((sim.count(Activity::MergeSetAside), db.stats().depth), (1, 1));
}

#[test]
fn a_file_that_could_not_be_deleted_is_deleted_later() {
    let (sim, db) = tiny(8);
    let table = db.table("t").unwrap();
    table.ingest([("key", [1; 1000])]).unwrap();
    let snapshot = db.snapshot();
    table.delete("key").and_then(|_| db.compact()).unwrap();
    pass(&sim, 5);
    let files = sim.files().len();
    sim.schedule_among(RequestKind::Naming, Fault::IoError, 0);
    drop(snapshot);
    pass(&sim, 5);
    assert_eq!(sim.strikes(Fault::IoError), 1);
    assert!(sim.files().len() < files && db.stats().runs == crate::runs(&sim));
    table.put("writes", "go on").unwrap();
}

#[test]
fn a_parked_update_holds_up_no_writer() {
    let sim = Simulation::new(8);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    let mut parked = Box::pin(db.transact_async(async |transaction| {
        transaction.get_async(&table, "key").await?;
        sim.sleep(Duration::from_millis(1)).await;
        transaction.put(&table, "key", "mine");
        Ok::<_, ringwood::Error>(())
    }));
    // Each value differs, because a flushed write that changed nothing is no conflict.
    for theirs in 0..4 {
        assert!((&mut parked).now_or_never().is_none());
        let began = sim.elapsed();
        table.put("key", [theirs]).unwrap();
        assert!(sim.elapsed() - began < Duration::from_secs(1), "it took {:?}", sim.elapsed() - began);
        pass(&sim, 60);
    }
}

#[test]
fn flushes_compactions_and_checkpoints_that_are_timed_out_do_not_pile_up() {
    let requests_after = |calls| {
        let (sim, db) = tiny(9);
        db.table("t").unwrap().put("key", "").unwrap();
        for _ in 0..calls {
            assert!(db.flush_async().now_or_never().is_none() && db.compact_async().now_or_never().is_none());
            assert!(db.checkpoint_async("/copy").now_or_never().is_none());
        }
        db.checkpoint("/copy").unwrap();
        pass(&sim, 5);
        sim.requests()
    };
    assert_eq!(requests_after(1000), requests_after(1));
}

#[test]
fn a_contended_counter_waits_in_line_once_for_each_call() {
    let (sim, db) = tiny(10);
    let (table, is_done) = (db.table("t").unwrap(), Cell::new(false));
    let write_in_bulk = async |key: u8| {
        while !is_done.get() {
            table.put_async([key], [key; 4000]).await.unwrap();
        }
    };
    let count = async {
        sim.sleep(Duration::from_millis(50)).await;
        let before = table.put_async("mark", "").await.unwrap();
        join_all((0..20).map(|_| table.add_async("hits", 1))).await;
        is_done.set(true);
        u64::from(db.durable_seq()) - u64::from(before)
    };
    let (_, commits_meanwhile) = sim.block_on(join(join_all((0..200).map(write_in_bulk)), count));
    assert_eq!(table.add("hits", 0).unwrap(), 20);
    assert!(commits_meanwhile < 3 * 200, "{commits_meanwhile}");
}
