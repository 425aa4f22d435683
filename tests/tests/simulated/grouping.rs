//! How writers share syncs, on the simulated clock.

use crate::support::DIR;
use futures_util::{FutureExt, future::join_all};
use ringwood::{Options, sim::Simulation};
use std::{
    sync::{Arc, Mutex},
    task::{Context, Wake},
    time::Duration,
};

#[test]
fn writers_on_a_slow_disk_share_each_sync() {
    let sim = Simulation::new(1);
    sim.set_sync_latency(Duration::from_millis(8));
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    let writer = async |writer: u8| {
        for row in 0..50 {
            sim.sleep(Duration::from_micros(20 * u64::from(writer))).await;
            table.put_async([writer, row], "").await.unwrap();
        }
    };
    sim.block_on(join_all((0..64).map(writer)));
    let stats = db.stats();
    assert_eq!(stats.sync_window, Duration::from_millis(5));
    assert!(stats.commits / stats.groups >= 58, "{stats:?}");
}

#[test]
fn a_lone_writer_never_waits_for_the_window() {
    let sim = Simulation::new(1);
    let db = sim.open(Options::new().sync_window(Duration::from_secs(1)), DIR).unwrap();
    let (table, start) = (db.table("t").unwrap(), sim.elapsed());
    for row in 0..100 {
        table.put([row], "").unwrap();
        sim.block_on(table.put_async([row], "")).unwrap();
    }
    assert!(sim.elapsed() - start < Duration::from_millis(50));
}

#[test]
fn a_fast_disk_gets_the_short_window_and_an_idle_database_does_no_io() {
    let sim = Simulation::new(1);
    let db = sim.open(Options::new(), DIR).unwrap();
    db.table("t").unwrap().put("key", "value").unwrap();
    assert_eq!(db.stats().sync_window, Duration::from_micros(100));
    sim.block_on(sim.sleep(Duration::from_secs(3)));
    let requests = sim.requests();
    sim.block_on(sim.sleep(Duration::from_secs(3600)));
    assert_eq!(sim.requests(), requests);
}

#[test]
fn a_long_window_does_not_put_off_the_seal() {
    let sim = Simulation::new(1);
    let table =
        sim.open(Options::new().sync_window(Duration::from_secs(1)), DIR).unwrap().table("t").unwrap();
    sim.block_on(join_all((0..4).map(|row| table.put_async([row], ""))));
    sim.block_on(sim.sleep(Duration::from_millis(5)));
    let written = sim.bytes_written();
    sim.block_on(sim.sleep(Duration::from_millis(15)));
    assert_eq!(sim.bytes_written() - written, 4096);
}

/// An executor that has shut down drops a task when it is woken.
#[test]
fn a_waker_may_drop_the_write_that_it_wakes() {
    struct Task(Mutex<ringwood::Pending<ringwood::Seq>>);
    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }
    let sim = Simulation::new(1);
    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    let task = Arc::new(Task(Mutex::new(table.put_async("abandoned", vec![0; 4 << 20]))));
    assert!(task.0.lock().unwrap().poll_unpin(&mut Context::from_waker(&task.clone().into())).is_pending());
    drop(task);
    table.put("key", vec![0; 1 << 20]).unwrap();
    // It was woken by being admitted, which dropping it does not undo.
    assert_eq!(table.get("abandoned").unwrap().unwrap().len(), 4 << 20);
}
