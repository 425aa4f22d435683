//! How writers share syncs, on the simulated clock.

use crate::support::DIR;
use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use ringwood::{
    Activity, Options,
    sim::{Latency, Simulation},
};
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

/// The mean time to commit, and how many writes overlapped, when a write arrives every 300 µs.
fn under_steady_arrivals(latency: Latency, options: Options) -> (Duration, u64) {
    const WRITES: u32 = 4000;
    let sim = Simulation::new(1);
    sim.mount("/").set_latency(latency);
    let table = sim.open(options, "/data").unwrap().table("t").unwrap();
    let timed_put = async |number: u32| {
        sim.sleep(number * Duration::from_micros(300)).await;
        let began = sim.elapsed();
        table.put_async(number.to_be_bytes(), "value").await.unwrap();
        sim.elapsed() - began
    };
    let mut puts: FuturesUnordered<_> = (0..WRITES).map(timed_put).collect();
    let total: Duration = std::iter::from_fn(|| sim.block_on(puts.next())).sum();
    (total / WRITES, sim.count(Activity::LogOverlap))
}

#[test]
fn log_writes_overlap_on_a_device_that_gains_by_it_and_not_on_one_that_does_not() {
    let volume = Latency::Flash { sync: Duration::from_millis(8) };
    let (serial, none) = under_steady_arrivals(volume, Options::new().log_writes(1));
    let (measured, many) = under_steady_arrivals(volume, Options::new());
    assert!(none == 0 && many > 300 && measured < serial.mul_f64(0.85), "{measured:?} {serial:?} {many}");
    assert!(under_steady_arrivals(Latency::Spinning, Options::new()).1 < 10);
    assert_eq!(under_steady_arrivals(Latency::default(), Options::new()).1, 0);
}
