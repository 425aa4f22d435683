//! A real process dies of SIGKILL, and another opens what it left.

use crate::{
    child::{Program, killed_before_any_flush, say},
    journal::{Journal, Progress, Threat},
    support::*,
};
use ringwood::{Db, Options};
use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

#[test]
fn a_kill_under_load_leaves_a_prefix_of_whole_batches_with_all_that_were_acknowledged() {
    let program = Program::new(|dir, round| {
        let options = cramped().shards(1 + round % 4).io_path(IO_PATHS[round % 2]).log_writes(1 + round % 3);
        Journal::new(options.open(dir).unwrap()).write_forever(Threat::Kill);
    });
    let (dir, mut acknowledged) = (scratch(), Progress::default());
    for round in 0..9 {
        let child = program.start(dir.path(), round);
        // More than a memtable's worth, and a different amount each time to strike at other points of a flush.
        let mut messages: Vec<String> = (0..900 + 130 * round).map_while(|_| child.hear()).collect();
        messages.extend(child.kill());
        messages.iter().for_each(|message| acknowledged.note(message));
        // Checking closes cleanly, so some rounds skip it to have one crash follow another.
        if round % 3 != 1 {
            let options = Options::new().shards(1 + (round + 2) % 5).memory((16 << (round % 4)) * MIB);
            let options = options.io_path(IO_PATHS[round / 2 % 2]);
            let journal = Journal::new(options.open(dir.path()).unwrap());
            journal.check().iter().for_each(|message| acknowledged.note(message));
        }
    }
    assert!(!files_of_kind(dir.path(), "run").is_empty(), "nothing was ever flushed");
}

#[test]
fn a_kill_during_creation_leaves_a_usable_empty_database() {
    let program = Program::new(|dir, round| {
        say("creating");
        let _db = cramped().io_path(IO_PATHS[round % 2]).open(dir).unwrap();
        thread::sleep(PATIENCE);
    });
    for round in 0..sized(50, 100) {
        let parent = scratch();
        let dir = parent.path().join("new/data");
        let child = program.start(&dir, round);
        child.hear().unwrap();
        // Dense at first, since creation takes a few milliseconds on a fast disk.
        thread::sleep(Duration::from_micros(sized(8, 5) * (round * round) as u64));
        child.kill();

        assert!(Db::open(&dir).unwrap().table_names().is_empty());
        let (db, table) = open(&cramped(), &dir);
        load(&db, &table, 0..1, 10);
        assert_loaded(&table, 0..1, 10);
    }
}

#[test]
fn rows_replayed_after_a_kill_expire_at_their_first_deadline() {
    const ROWS: usize = 1000;
    let ttl = Duration::from_secs(sized(3, 5));
    let earliest_deadline = SystemTime::now() + ttl;
    let dir = killed_before_any_flush(|db, table| {
        let mut batch = batch_of(table, [0], 10);
        (1..=ROWS).for_each(|number| batch.put_with_ttl(table, key(number), noise(number, 10), ttl));
        db.write(batch).unwrap();
    });
    let latest_deadline = SystemTime::now() + ttl;
    // A time to live that began again at recovery would outlast the last check by this much.
    thread::sleep(ttl / 6);

    let (db, table) = open(&roomy(), dir.path());
    let (last, rows) = (table.get(key(ROWS)), table.iter());
    // A machine that has stalled for so long cannot show that they were there.
    if SystemTime::now() < earliest_deadline {
        assert_value(last, noise(ROWS, 10));
        assert_rows(rows, (0..=ROWS).map(|number| (key(number), noise(number, 10))));
    }

    wait_until("the deadline has passed", || SystemTime::now() > latest_deadline);
    assert!((1..=ROWS).all(|number| table.get(key(number)).unwrap().is_none()));
    assert_loaded(&table, 0..1, 10);
    db.close().unwrap();
    assert_loaded(&open(&roomy(), dir.path()).1, 0..1, 10);
}

#[test]
fn the_smallest_budget_replays_a_log_several_times_its_size() {
    const ROWS: usize = 48 * KIB;
    let dir = killed_before_any_flush(|db, table| load(db, table, 0..ROWS, KIB));

    let (db, table) = open(&cramped(), dir.path());
    assert!(db.stats().runs > 0, "recovery kept the whole log in memory");
    load(&db, &table, ROWS..ROWS + 100, KIB);
    assert_loaded(&table, 0..ROWS + 100, KIB);
}

#[test]
fn writes_go_on_after_each_kill_that_leaves_flushes_pending() {
    const STEP: usize = 64;
    let program = Program::new(|dir, _| {
        let (db, table) = open(&cramped(), dir);
        let stored = table.iter().next_back().map_or(0, |row| number(&row.unwrap().0) + 1);
        for first in (stored..).step_by(STEP) {
            let (batch, start) = (batch_of(&table, first..first + STEP, KIB), Instant::now());
            db.write(batch).unwrap();
            say(&start.elapsed().as_micros().to_string());
        }
    });
    let (dir, mut acknowledged) = (scratch(), 0);
    for round in 0..sized(3, 10) {
        let child = program.start(dir.path(), round);
        // More than both generations hold, so these writes cannot finish unless flushes do.
        let mut waits: Vec<String> = (0..8 * KIB / STEP).map_while(|_| child.hear()).collect();
        thread::sleep(Duration::from_secs(sized(0, 2)));
        waits.extend(child.kill());
        acknowledged += waits.len() * STEP;
        let longest = waits.iter().map(|wait| wait.parse::<u64>().unwrap()).max().unwrap();
        println!("{} rows; the longest write took {longest} µs", waits.len() * STEP);
    }
    let (_, table) = open(&cramped(), dir.path());
    assert_loaded(&table, 0..table.iter().count().max(acknowledged), KIB);
}
