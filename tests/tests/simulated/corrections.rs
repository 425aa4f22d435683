//! A wall clock that is wrong for a while must leave no trace once it has been corrected.

use crate::support::DIR;
use ringwood::{Operation, Options, TableOptions, sim::Simulation};
use std::time::{Duration, SystemTime};

const HOUR: Duration = Duration::from_secs(3600);
const ERROR: Duration = Duration::from_secs(365 * 86_400);

#[track_caller]
fn assert_near(found: SystemTime, expected: SystemTime) {
    assert!(found.max(expected).duration_since(found.min(expected)).unwrap() < Duration::from_secs(1));
}

#[test]
fn a_feed_that_has_read_ahead_gives_the_corrected_deadline() {
    let sim = Simulation::new(0);
    let db = sim.open(Options::new().change_retention(1 << 20), DIR).unwrap();
    let tokens = db.table("tokens").unwrap();
    let (mut feed, deadline) = (db.changes(db.snapshot().seq()).unwrap(), sim.wall_clock() + HOUR);

    sim.set_wall_clock(sim.wall_clock() - ERROR);
    tokens.put("first", "").unwrap();
    tokens.put_with_ttl("second", "", HOUR).unwrap();
    feed.next().unwrap().unwrap();
    sim.set_wall_clock(sim.wall_clock() + ERROR);

    let operation = feed.next().unwrap().unwrap().changes.remove(0).operation;
    let Operation::Put { deadline: Some(found), .. } = operation else { panic!("{operation:?}") };
    assert_near(found, deadline);
}

#[test]
fn an_idle_database_notices_the_correction() {
    let sim = Simulation::new(0);
    let db = sim.open(Options::new(), DIR).unwrap();
    let prices = db.table_with("prices", TableOptions::new().history(24 * HOUR)).unwrap();
    let written_at = sim.wall_clock();

    sim.set_wall_clock(sim.wall_clock() + ERROR);
    prices.put("tea", "2").unwrap();
    sim.block_on(sim.sleep(Duration::from_secs(300)));
    sim.set_wall_clock(sim.wall_clock() - ERROR);
    sim.block_on(sim.sleep(HOUR));

    assert_near(prices.revisions("tea").unwrap().next().unwrap().unwrap().time, written_at);
}
