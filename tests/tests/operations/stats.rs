use crate::DIR;
use futures_util::future::join_all;
use ringwood::{Activity, Options, sim::Simulation};
use std::time::Duration;

#[test]
fn the_figures_agree_with_what_the_disk_saw() {
    let sim = Simulation::new(1);
    sim.set_sync_latency(Duration::from_millis(8));
    let db = sim.open(Options::new().shards(2), DIR).unwrap();
    let table = db.table("t").unwrap();
    for round in 0..10u8 {
        let writes = sim.block_on(join_all((0..50u8).map(|key| table.put_async([round, key], [key; 96]))));
        assert!(writes.iter().all(Result::is_ok));
    }
    db.close().unwrap();
    let stats = db.stats();
    assert_eq!((stats.commits, stats.group_size.p50, stats.bytes_written), (501, 50, sim.bytes_written()));
    assert_eq!(stats.sync_latency.p50.as_millis(), 8);
    assert_eq!(stats.shard_rows.iter().sum::<u64>(), 502);
    assert!((500 * 98..500 * 108).contains(&stats.bytes_committed));

    let db = sim.open(Options::new(), DIR).unwrap();
    assert_eq!((db.stats().commits, db.stats().last_writer.unwrap().commits), (0, 501));
    db.flush().unwrap();
    let (table, before) = (db.table("t").unwrap(), db.stats());
    assert_eq!((before.activities[&Activity::Flush], before.file_bytes), (1, crate::data_bytes(&sim)));
    (0..5).for_each(|_| _ = table.get([3, 3]).unwrap());
    let after = db.stats();
    assert_eq!(
        (after.cache_misses - before.cache_misses, after.cache_hits >= before.cache_hits + 4),
        (2, true)
    );
}
