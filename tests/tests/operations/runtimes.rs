//! How the databases of a runtime share its memory and its limit on background writes.

use crate::pass;
use futures_util::{
    FutureExt,
    future::{Either, join, join_all, select},
};
use ringwood::{
    Access, Activity, Batch, Db, ErrorKind, MemoryStats, Options, PageCache, Runtime, RuntimeOptions, Table,
    sim::Simulation,
};
use std::{ops::Range, time::Duration};

const MIB: u64 = 1 << 20;

struct Rig {
    sim: Simulation,
    runtime: Runtime,
}

impl Rig {
    fn new(budget_mib: usize) -> Self {
        let sim = Simulation::new(1);
        Self { runtime: sim.start(&RuntimeOptions::new().memory(budget_mib << 20)).unwrap(), sim }
    }

    fn open(&self, name: &str, options: Options) -> (Db, Table) {
        let db = self.sim.open(options.runtime(&self.runtime), name).unwrap();
        (db.clone(), db.table("t").unwrap())
    }
}

fn noise(seed: u32) -> [u8; 16] {
    xxhash_rust::xxh3::xxh3_128(&seed.to_be_bytes()).to_le_bytes()
}

/// Rows of 1 KiB that do not compress.
fn batch_of(table: &Table, rows: Range<u32>) -> Batch {
    let mut batch = Batch::new();
    for row in rows {
        batch.put(table, row.to_be_bytes(), (0..64).flat_map(|at| noise(row * 64 + at)).collect::<Vec<_>>());
    }
    batch
}

fn load((db, table): &(Db, Table), rows: Range<u32>) {
    for first in rows.clone().step_by(64) {
        db.write(batch_of(table, first..rows.end.min(first + 64))).unwrap();
    }
}

fn flushes((db, _): &(Db, Table)) -> u64 {
    db.stats().activities[&Activity::Flush]
}

#[test]
fn past_their_share_the_largest_write_buffer_is_flushed() {
    let rig = Rig::new(16);
    let databases: Vec<_> = (0..30).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    load(&databases[7], 0..330);
    let mut filled = 0;
    while flushes(&databases[7]) == 0 {
        assert!(filled < 290 && databases.iter().all(|database| flushes(database) == 0));
        databases
            .iter()
            .enumerate()
            .filter(|&(at, _)| at != 7)
            .for_each(|(_, other)| load(other, filled..filled + 4));
        databases[7].1.put("busy", "").unwrap();
        filled += 4;
    }
    assert!(filled > 150 && rig.runtime.stats().memory.write_buffers < 9 * MIB, "after {filled} rows each");
}

#[test]
fn one_database_may_fill_the_cache_but_for_its_cap_and_a_lower_budget_takes_it_back() {
    let rig = Rig::new(64);
    let databases = [rig.open("free", Options::new()), rig.open("capped", Options::new().memory(16 << 20))];
    for database @ (db, table) in &databases {
        load(database, 0..20_000);
        db.compact().unwrap();
        assert!((0..20_000u32).all(|row| table.get(row.to_be_bytes()).unwrap().is_some()));
    }
    let [free, capped] = databases.each_ref().map(|(db, _)| db.stats().memory.cache);
    assert!(free > 19 * MIB && (4 * MIB..8 * MIB).contains(&capped), "{free} and {capped}");

    rig.runtime.set_memory(16 << 20).unwrap();
    assert!(rig.runtime.stats().memory.total() < 10 * MIB);
    rig.runtime.set_memory(128 << 20).unwrap();
    assert!((0..20_000u32).all(|row| databases[0].1.get(row.to_be_bytes()).unwrap().is_some()));
    assert!(databases[0].0.stats().memory.cache > 19 * MIB);
}

#[test]
fn the_cache_has_most_of_the_budget_until_writes_need_it() {
    let rig = Rig::new(64);
    let database @ (db, table) = &rig.open("data", Options::new().page_cache(PageCache::Bypass));
    load(database, 0..60_000);
    pass(&rig.sim, 2);
    assert!((0..60_000u32).all(|row| table.get(row.to_be_bytes()).unwrap().is_some()));
    assert!(db.stats().memory.cache > 48 * MIB, "{:?}", db.stats().memory);
    for first in (60_000..80_000).step_by(500) {
        load(database, first..first + 500);
        assert!(rig.runtime.stats().memory.total() < 64 * MIB, "{:?}", rig.runtime.stats().memory);
    }
}

#[test]
fn what_readers_and_waiting_batches_hold_is_counted_until_they_let_go() {
    let rig = Rig::new(64);
    let database @ (db, table) = &rig.open("data", Options::new().change_retention(16 * MIB));
    let held = |memory: MemoryStats| [memory.iterators, memory.snapshots, memory.feeds, memory.batches];
    load(database, 0..500);
    let mut deletion = Batch::new();
    deletion.delete_range(table, 7u32.to_be_bytes()..9u32.to_be_bytes());
    db.write(deletion).unwrap();
    let (mut rows, snapshot, mut feed) = (table.iter(), db.snapshot(), db.changes(0.into()).unwrap());
    assert!(rows.next().is_some() && feed.next().is_some());
    load(database, 500..501);
    db.flush().unwrap();
    let commit = db.submit(batch_of(table, 1000..1020)).unwrap();

    let [iterators, snapshots, feeds, batches] = held(db.stats().memory);
    assert!(
        iterators > 500 << 10 && snapshots > 256 && feeds > 0 && batches > 20 << 10,
        "{:?}",
        db.stats().memory
    );
    assert_eq!(held(rig.runtime.stats().memory), held(db.stats().memory));
    commit.wait().unwrap();
    drop((rows, snapshot, feed));
    assert_eq!(held(rig.runtime.stats().memory), [0; 4]);
    db.close().unwrap();
    pass(&rig.sim, 3);
    assert_eq!(rig.runtime.stats().memory.write_buffers + rig.runtime.stats().memory.cache, 0);
}

#[test]
fn the_background_rate_holds_for_all_databases_together_and_can_be_lifted_meanwhile() {
    let rig = Rig::new(1024);
    let databases = ["a", "b"].map(|name| rig.open(name, Options::new()));
    let flush_both = || join(databases[0].0.flush_async(), databases[1].0.flush_async());
    databases.iter().for_each(|database| load(database, 0..4096));
    rig.runtime.set_background_rate(Some(MIB)).unwrap();
    let began = rig.sim.elapsed();
    assert!(matches!(rig.sim.block_on(flush_both()), (Ok(()), Ok(()))));
    assert!(
        (7.5..9.0).contains(&(rig.sim.elapsed() - began).as_secs_f64()),
        "{:?}",
        rig.sim.elapsed() - began
    );
    assert!(rig.runtime.stats().throttled_time > Duration::from_secs(7));

    rig.runtime.set_background_rate(Some(1)).unwrap();
    databases.iter().for_each(|database| load(database, 0..4096));
    let mut flushing = flush_both();
    assert!((&mut flushing).now_or_never().is_none());
    pass(&rig.sim, 60);
    let began = rig.sim.elapsed();
    databases[0].0.close().unwrap();
    assert!((&mut flushing).now_or_never().is_none());
    rig.runtime.set_background_rate(None).unwrap();
    rig.sim.block_on(flushing).1.unwrap();
    assert!(rig.sim.elapsed() - began < Duration::from_secs(1));
}

#[test]
fn throttled_flushes_hold_up_neither_a_small_one_nor_a_closing() {
    let rig = Rig::new(1024);
    let busy: Vec<_> = (0..12).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    let [small, closing] = ["small", "closing"].map(|name| rig.open(name, Options::new()));
    rig.runtime.set_background_rate(Some(MIB)).unwrap();
    busy.iter().chain([&closing]).for_each(|database| load(database, 0..6000));
    load(&small, 0..10);
    let mut flushing = join_all(busy.iter().map(|(db, _)| db.flush_async()));
    assert!((&mut flushing).now_or_never().is_none());
    pass(&rig.sim, 3);

    let began = rig.sim.elapsed();
    closing.0.close().unwrap();
    assert!(rig.sim.elapsed() - began < Duration::from_secs(1), "{:?}", rig.sim.elapsed() - began);
    small.0.flush().unwrap();
    assert!(rig.sim.elapsed() - began < Duration::from_secs(10), "{:?}", rig.sim.elapsed() - began);
}

#[test]
fn a_quiet_database_does_not_wait_for_the_throttled_flushes_of_busy_ones() {
    let rig = Rig::new(64);
    let busy: Vec<_> = (0..40).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    let (_, quiet) = rig.open("quiet", Options::new());
    rig.runtime.set_background_rate(Some(2 * MIB)).unwrap();
    let loading = join_all(busy.iter().map(async |(db, table)| {
        for first in (0..).step_by(2000) {
            db.write_async(batch_of(table, first..first + 2000)).await.unwrap();
        }
    }));
    let trickling = async {
        let mut longest = Duration::ZERO;
        for row in 0..3000u32 {
            rig.sim.sleep(Duration::from_millis(10)).await;
            let began = rig.sim.elapsed();
            quiet.put_async(row.to_be_bytes(), row.to_string().repeat(25)).await.unwrap();
            longest = longest.max(rig.sim.elapsed() - began);
        }
        longest
    };
    let Either::Left((longest, _)) = rig.sim.block_on(select(Box::pin(trickling), loading)) else {
        unreachable!("the loads have no end")
    };
    assert!(longest < Duration::from_millis(100), "a put took {longest:?}");
    rig.runtime.set_background_rate(None).unwrap();
}

#[test]
fn large_batches_to_many_databases_keep_to_the_budget() {
    let rig = Rig::new(32);
    let databases: Vec<_> = (0..30).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    rig.runtime.set_background_rate(Some(20 * MIB)).unwrap();
    for (db, table) in &databases {
        db.write(batch_of(table, 0..2500)).unwrap();
        let memory = rig.runtime.stats().memory;
        assert!(memory.write_buffers < 28 * MIB, "{memory:?}");
    }
    assert!(databases.iter().all(|(_, table)| table.iter().count() == 2500));
}

#[test]
fn large_batches_do_not_wait_for_the_write_memory_of_a_stuck_disk() {
    let rig = Rig::new(16);
    let disk = rig.sim.mount("stuck");
    let stuck: Vec<_> = (0..8).map(|number| rig.open(&format!("stuck/{number}"), Options::new())).collect();
    let (db, table) = rig.open("healthy", Options::new());
    stuck.iter().for_each(|(db, _)| db.flush().unwrap());
    rig.runtime.set_background_rate(Some(1)).unwrap();
    let mut filling = join_all(stuck.iter().map(|(db, table)| db.write_async(batch_of(table, 0..2500))));
    let waited = rig.sim.block_on(select(&mut filling, Box::pin(rig.sim.sleep(Duration::from_secs(1)))));
    assert!(matches!(waited, Either::Right(_)), "the last of them wait for memory");
    disk.set_stuck(true);
    rig.runtime.set_background_rate(None).unwrap();
    assert!(rig.runtime.stats().memory.write_buffers > 9 * MIB, "{:?}", rig.runtime.stats().memory);

    for first in [0, 2500, 5000] {
        db.write(batch_of(&table, first..first + 2500)).unwrap();
    }
    disk.set_stuck(false);
    assert!(rig.sim.block_on(filling).iter().all(Result::is_ok));
}

#[test]
fn ingestions_share_one_generation_of_memory_which_is_counted() {
    let rig = Rig::new(256);
    let databases: Vec<_> = (0..16).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    let mut ingestions: Vec<_> = databases.iter().map(|(_, table)| table.ingestion().unwrap()).collect();
    let mut most = 0;
    for row in 0..1000u32 {
        ingestions.iter_mut().for_each(|rows| rows.put(row.to_be_bytes(), [7; 8000]).unwrap());
        most = most.max(rig.runtime.stats().memory.batches);
    }
    assert!((16 * MIB..48 * MIB + 16 * (320 << 10)).contains(&most), "{most} bytes");
    ingestions.into_iter().for_each(|rows| _ = rows.finish().unwrap());
    assert_eq!(rig.runtime.stats().memory.batches, 0);
    assert!(databases.iter().all(|(_, table)| table.iter().count() == 1000));
}

#[test]
fn ingestions_that_pause_keep_to_their_generation_and_those_without_rows_take_none_of_it() {
    let rig = Rig::new(64);
    let (db, table) = rig.open("data", Options::new());
    let begin = |rows: u32| {
        let mut ingestion = table.ingestion().unwrap();
        (0..rows).for_each(|row| ingestion.put(row.to_be_bytes(), [7; 8000]).unwrap());
        ingestion
    };
    let runs = || rig.sim.files().iter().filter(|(path, _)| path.extension() == Some("run".as_ref())).count();
    let _unused: Vec<_> = (0..50).map(|_| begin(0)).collect();
    let mut paused = vec![begin(3000)];
    assert!(runs() < 20, "{} runs", runs());
    paused.extend((0..15).map(|_| begin(1500)));
    assert!(db.stats().memory.batches < 12 * MIB + 16 * (320 << 10), "{:?}", db.stats().memory);
}

#[test]
fn throttled_ingestions_and_a_throttled_huge_batch_hold_up_no_modest_writer() {
    let rig = Rig::new(16);
    let loaders: Vec<_> = (0..17).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    let modest = rig.open("modest", Options::new());
    loaders.iter().chain([&modest]).for_each(|(db, _)| db.flush().unwrap());
    rig.runtime.set_background_rate(Some(MIB)).unwrap();
    let (db, table) = &loaders[0];
    db.write(batch_of(table, 0..13_000)).unwrap();
    let mut ingesting = join_all(loaders[1..].iter().map(async |(_, table)| {
        let mut ingestion = table.ingestion().unwrap();
        for row in 0..100u32 {
            let value: Vec<_> = (0..512).flat_map(|at| noise(row * 512 + at)).collect();
            ingestion.put_async(row.to_be_bytes(), value).await.unwrap();
        }
    }));
    let waited = rig.sim.block_on(select(&mut ingesting, Box::pin(rig.sim.sleep(Duration::from_secs(1)))));
    assert!(matches!(waited, Either::Right(_)));

    let began = rig.sim.elapsed();
    modest.1.put("small", "").unwrap();
    modest.0.flush().unwrap();
    modest.0.write(batch_of(&modest.1, 0..100)).unwrap();
    assert!(rig.sim.elapsed() - began < Duration::from_millis(100), "{:?}", rig.sim.elapsed() - began);
    rig.runtime.set_background_rate(None).unwrap();
}

#[test]
fn large_batches_that_race_for_one_disk_get_all_their_room_or_keep_none() {
    for (rows, fewest_stored) in [(10_000, 5), (30_000, 1)] {
        let rig = Rig::new(1024);
        rig.sim.set_capacity(128 * MIB);
        let databases: Vec<_> = (0..8).map(|number| rig.open(&number.to_string(), Options::new())).collect();
        let writes = databases.iter().map(|(db, table)| db.write_async(batch_of(table, 0..rows)));
        let stored = rig.sim.block_on(join_all(writes)).iter().flatten().count();
        assert!(stored >= fewest_stored, "{stored} batches of {rows} rows were stored");
        databases.iter().for_each(|(_, table)| _ = table.put("small", "").unwrap());
    }
}

#[test]
fn databases_that_fill_one_disk_can_all_flush() {
    let rig = Rig::new(1024);
    rig.sim.set_capacity(128 * MIB);
    let mut databases: Vec<_> = (0..8).map(|number| rig.open(&number.to_string(), Options::new())).collect();
    let mut full = Vec::new();
    for first in (0..).step_by(64) {
        let is_refused = |(db, table): &mut (Db, Table)| {
            db.write(batch_of(table, first..first + 64))
                .is_err_and(|error| error.kind() == ErrorKind::NoSpace)
        };
        full.extend(databases.extract_if(.., is_refused));
        if databases.is_empty() {
            break;
        }
    }
    let flushed = rig.sim.block_on(join_all(full.iter().map(|(db, _)| db.flush_async())));
    assert!(flushed.iter().all(Result::is_ok), "{flushed:?}");
    let rows: usize = full.iter().map(|(_, table)| table.iter().count()).sum();
    assert!(rows > 64 << 10, "only {rows} rows fitted");
}

#[test]
fn commits_that_read_only_databases_cannot_flush_leave_a_writer_its_share() {
    let flushes_beside = |readers: usize| {
        let rig = Rig::new(16);
        let open_to_read = |number: usize| {
            let database = rig.open(&number.to_string(), Options::new());
            load(&database, 0..300);
            database.0.close().unwrap();
            rig.open(&number.to_string(), Options::new().access(Access::Read))
        };
        let _readers: Vec<_> = (0..readers).map(open_to_read).collect();
        let writer = rig.open("writer", Options::new());
        load(&writer, 0..8000);
        flushes(&writer)
    };
    assert!(flushes_beside(45) <= flushes_beside(0) + 1);
}

#[test]
fn an_idle_database_gives_its_log_back_but_waits_longer_for_a_writer_that_keeps_returning() {
    let rig = Rig::new(64);
    let database = rig.open("data", Options::new());
    let has_log =
        || rig.sim.files().iter().any(|(path, _)| path.extension().is_some_and(|kind| kind == "seg"));
    load(&database, 0..100);
    assert!(has_log());
    pass(&rig.sim, 5);
    assert!(!has_log());
    assert_eq!((database.0.stats().memory.write_buffers, rig.runtime.stats().open_files), (0, 0));

    for row in 100..200 {
        load(&database, row..row + 1);
        pass(&rig.sim, 5);
    }
    assert!(flushes(&database) <= 3, "{} flushes", flushes(&database));
    assert_eq!(database.1.iter().count(), 200);
}

#[test]
fn limits_that_cannot_work_are_refused() {
    let (rig, options) = (Rig::new(16), RuntimeOptions::new);
    let refused = [
        options().memory(1 << 20),
        options().shards(0),
        options().open_files(7),
        options().background_rate(0),
    ];
    let errors = refused.iter().map(|options| rig.sim.start(options).unwrap_err()).chain([
        rig.runtime.set_memory(0).unwrap_err(),
        rig.runtime.set_background_rate(Some(0)).unwrap_err(),
        Simulation::new(2).open(Options::new().runtime(&rig.runtime), "data").unwrap_err(),
        Options::new().runtime(&rig.runtime).open("data").unwrap_err(),
    ]);
    assert_eq!(errors.map(|error| error.kind()).collect::<Vec<_>>(), [ErrorKind::InvalidInput; 8]);
}
