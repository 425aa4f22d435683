//! The simulated machine does what its documentation says.

use crate::support::DIR;
use futures_util::future::{join_all, pending};
use ringwood::{
    Activity, ErrorKind, Options,
    sim::{Fault, Latency, RequestKind, Simulation},
};
use std::{panic::AssertUnwindSafe, time::Duration};

#[test]
fn a_fault_strikes_only_the_kind_of_request_that_it_is_aimed_at() {
    let sim = Simulation::new(1);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    sim.schedule_among(RequestKind::Read, Fault::IoError, 0);
    table.put("key", "value").unwrap();
    assert_eq!(sim.strikes(Fault::IoError), 0);

    sim.schedule_among(RequestKind::SyncedWrite, Fault::IoError, 1);
    table.put("key", "value").unwrap();
    assert_eq!(table.put("key", "value").unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!((sim.strikes(Fault::IoError), sim.count(Activity::WriteStop)), (1, 1));
}

#[test]
fn a_write_that_lies_is_acknowledged_and_found_out_later() {
    for fault in [Fault::FlippedBit, Fault::LostWrite, Fault::MisdirectedWrite] {
        let sim = Simulation::new(1);
        let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
        sim.schedule_among(RequestKind::SyncedWrite, fault, 0);
        table.put("key", "value").unwrap();
        drop(table);
        assert_eq!(sim.open(Options::new(), DIR).unwrap_err().kind(), ErrorKind::Corrupt, "{fault}");
    }
}

#[test]
fn a_hard_link_takes_no_space_and_cannot_cross_disks() {
    let sim = Simulation::new(1);
    let (root, other) = (sim.mount("/"), sim.mount("/other"));
    let db = sim.open(Options::new(), DIR).unwrap();
    db.table("t").unwrap().put("key", crate::disk_space::noise(1, 1 << 20)).unwrap();
    db.flush().unwrap();
    let before = root.used();
    db.checkpoint("/near").unwrap();
    db.checkpoint("/other/far").unwrap();
    assert!(root.used() < before + (1 << 19) && other.used() > 1 << 20);
}

#[test]
fn a_spinning_disk_serves_one_request_at_a_time() {
    let time_for = |databases: usize, latency| {
        let sim = Simulation::new(1);
        let open = |number| sim.open(Options::new(), format!("/{number}")).unwrap().table("t").unwrap();
        let tables: Vec<_> = (0..databases).map(open).collect();
        sim.block_on(sim.sleep(Duration::from_secs(1)));
        sim.mount("/").set_latency(latency);
        let start = sim.elapsed();
        sim.block_on(join_all(tables.iter().map(|table| table.put_async("key", "value"))));
        sim.elapsed() - start
    };
    assert!(time_for(8, Latency::Spinning) > Duration::from_millis(8 * 8));
    assert!(time_for(8, Latency::Flash { sync: Duration::from_millis(8) }) < Duration::from_millis(9));
}

#[test]
fn the_wall_clock_jumps_both_ways_and_time_goes_on() {
    let (sim, hour) = (Simulation::new(1), Duration::from_secs(3600));
    let start = sim.wall_clock();
    for time in [start + hour, start - hour] {
        sim.set_wall_clock(time);
        sim.block_on(sim.sleep(hour));
        assert_eq!(sim.wall_clock(), time + hour);
    }
    assert_eq!(sim.elapsed(), 2 * hour);
}

#[test]
fn a_deadlock_is_a_panic_even_while_a_database_is_open() {
    let stuck = AssertUnwindSafe(|| {
        let sim = Simulation::new(1);
        let _db = sim.open(Options::new(), DIR).unwrap();
        sim.block_on(pending::<()>());
    });
    let panic = std::panic::catch_unwind(stuck).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().starts_with("deadlock"));
}
