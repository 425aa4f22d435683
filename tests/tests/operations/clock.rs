//! Steps of the wall clock, which expire nothing and revive nothing.

use crate::{DIR, listed, pass, text};
use ringwood::{
    Batch, Db, ErrorKind, Operation, Options, Table, TableOptions,
    sim::{Fault, Simulation},
};
use std::time::{Duration, SystemTime};

const DAY: u64 = 86_400;
const HOUR: Duration = Duration::from_secs(3600);
const YEAR: i64 = 365 * DAY as i64;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn step(sim: &Simulation, by: i64) {
    let (now, size) = (sim.wall_clock(), seconds(by.unsigned_abs()));
    sim.set_wall_clock(if by < 0 { now - size } else { now + size });
}

fn open(sim: &Simulation) -> (Db, Table, Table) {
    let db = sim.open(Options::new(), DIR).unwrap();
    let tokens = db.table("tokens").unwrap();
    let prices = db.table_with("prices", TableOptions::new().history(seconds(30 * DAY))).unwrap();
    (db, tokens, prices)
}

fn put_until(db: &Db, table: &Table, key: &str, deadline: SystemTime) {
    let mut batch = Batch::new();
    batch.put_until(table, key, "", Some(deadline));
    db.write(batch).unwrap();
}

fn deadline(table: &Table, key: &str) -> SystemTime {
    let mut cursor = table.cursor();
    assert_eq!(cursor.seek(key).unwrap().unwrap().0, key.as_bytes());
    cursor.deadline().unwrap()
}

fn price_at(prices: &Table, time: SystemTime) -> String {
    text(prices.as_of_time(time).unwrap().get("tea").unwrap())
}

#[track_caller]
fn assert_near(found: SystemTime, expected: SystemTime) {
    assert!(found.max(expected).duration_since(found.min(expected)).unwrap() < Duration::from_millis(50));
}

/// Puts a price, and returns a time at which it was the current one.
fn set_price(sim: &Simulation, prices: &Table, price: &str) -> SystemTime {
    prices.put("tea", price).unwrap();
    pass(sim, 1);
    let time = sim.wall_clock();
    pass(sim, 1);
    time
}

#[test]
fn a_step_that_is_corrected_changes_no_answer() {
    for error in [YEAR, -YEAR, 7200, -7200, -60 * YEAR] {
        let sim = Simulation::new(1).with_tiny_sizes();
        let (db, tokens, prices) = open(&sim);
        let in_a_month = sim.wall_clock() + seconds(30 * DAY);
        tokens.put_with_ttl("before", "", seconds(30 * DAY)).unwrap();
        let (first, second) = (set_price(&sim, &prices, "1"), set_price(&sim, &prices, "2"));
        let before = deadline(&tokens, "before");

        step(&sim, error);
        assert_eq!(deadline(&tokens, "before"), before);
        tokens.put_with_ttl("during", "", seconds(30 * DAY)).unwrap();
        // A fast clock must not take a row whose deadline came from a right one.
        put_until(
            &db,
            &tokens,
            "fixed",
            if error == YEAR { in_a_month } else { sim.wall_clock() + seconds(DAY) },
        );
        let third = second + seconds(2);
        prices.put("tea", "3").unwrap();
        db.compact().unwrap();
        pass(&sim, 300);
        assert_eq!(listed(tokens.iter()), "before= during= fixed=");
        assert_eq!([first, second].map(|time| price_at(&prices, time)), ["1", "2"]);

        step(&sim, -error);
        let fourth = set_price(&sim, &prices, "4");
        let check = |tokens: &Table, prices: &Table| {
            assert_eq!(deadline(tokens, "before"), before);
            assert_near(deadline(tokens, "during"), in_a_month + seconds(4));
            assert_eq!(
                [first, second, third, fourth].map(|time| price_at(prices, time)),
                ["1", "2", "3", "4"]
            );
            let times: Vec<_> =
                prices.revisions("tea").unwrap().map(|revision| revision.unwrap().time).collect();
            assert_near(times[2], second + seconds(1));
            assert_near(times[3], fourth - seconds(1));
        };
        check(&tokens, &prices);
        sim.inject(Fault::PowerCut);
        let (_db, tokens, prices) = open(&sim);
        check(&tokens, &prices);
        pass(&sim, 30 * DAY);
        assert_eq!(listed(tokens.iter()), "");
    }
}

#[test]
fn what_is_written_once_the_clock_has_been_set_is_right_after_a_crash() {
    for error in [-60 * YEAR, -YEAR, YEAR, -600] {
        let sim = Simulation::new(2).with_tiny_sizes();
        step(&sim, error);
        let (db, tokens, prices) = open(&sim);
        set_price(&sim, &prices, "1");
        pass(&sim, 60);
        step(&sim, -error);

        let set_at = sim.wall_clock();
        let second = set_price(&sim, &prices, "2");
        set_price(&sim, &prices, "3");
        let end = set_at + seconds(3600);
        put_until(&db, &tokens, "fixed", end);
        put_until(&db, &tokens, "past", set_at - seconds(1));
        put_until(&db, &tokens, "long past", set_at - seconds(DAY));
        tokens.put_with_ttl("timed", "", seconds(3596)).unwrap();
        let check = |tokens: &Table, prices: &Table| {
            assert_eq!(listed(tokens.iter()), "fixed= timed=");
            ["fixed", "timed"].iter().for_each(|key| assert_near(deadline(tokens, key), end));
            assert_eq!([set_at - seconds(1), second].map(|time| price_at(prices, time)), ["1", "2"]);
        };
        check(&tokens, &prices);
        sim.inject(Fault::PowerCut);
        pass(&sim, 100);
        let (_db, tokens, prices) = open(&sim);
        check(&tokens, &prices);
        pass(&sim, 3490);
        check(&tokens, &prices);
        pass(&sim, 10);
        assert_eq!(listed(tokens.iter()), "");
    }
}

#[test]
fn a_database_that_is_opened_in_1970_counts_its_time_closed_once_the_clock_is_set() {
    let sim = Simulation::new(3);
    let (db, tokens, _) = open(&sim);
    tokens.put_with_ttl("day", "", seconds(DAY)).unwrap();
    tokens.put_with_ttl("week", "", seconds(7 * DAY)).unwrap();
    let end = deadline(&tokens, "week");
    db.close().unwrap();
    pass(&sim, 2 * DAY);

    step(&sim, -60 * YEAR);
    let (_db, tokens, _) = open(&sim);
    pass(&sim, 60);
    step(&sim, 60 * YEAR);
    assert_eq!((listed(tokens.iter()), deadline(&tokens, "week")), ("week=".into(), end));
}

#[test]
fn a_row_that_was_seen_to_be_gone_stays_gone() {
    let sim = Simulation::new(4);
    let (db, tokens, _) = open(&sim);
    tokens.put_with_ttl("first", "", seconds(10)).unwrap();
    tokens.put_with_ttl("second", "", seconds(20)).unwrap();
    pass(&sim, 11);
    step(&sim, -30);
    assert_eq!(listed(tokens.iter()), "second=");
    db.close().unwrap();

    // This opening writes nothing.
    let (db, tokens, _) = open(&sim);
    pass(&sim, 10);
    assert_eq!(listed(tokens.iter()), "");
    db.close().unwrap();
    step(&sim, -30);
    assert_eq!(listed(open(&sim).1.iter()), "");
}

#[test]
fn rows_that_expire_in_one_table_take_no_history_from_another() {
    let sim = Simulation::new(5).with_tiny_sizes();
    let (db, tokens, prices) = open(&sim);
    step(&sim, YEAR);
    tokens.put_with_ttl("brief", "", seconds(1)).unwrap();
    pass(&sim, 2);
    db.compact().unwrap();
    step(&sim, -YEAR);
    set_price(&sim, &prices, "1");
    assert_eq!(prices.revisions("tea").unwrap().count(), 1);
}

#[test]
fn a_historys_new_length_governs_all_that_is_still_there() {
    let with_history = |db: &Db, time| db.table_with("prices", TableOptions::new().history(time)).unwrap();
    let holds = |sim: &Simulation, bytes: &str| !crate::files_holding(sim, bytes).is_empty();
    for first_length in [seconds(30 * DAY), Duration::MAX] {
        let sim = Simulation::new(6).with_tiny_sizes();
        let db = sim.open(Options::new(), DIR).unwrap();
        let prices = with_history(&db, first_length);
        let commits = ["oldest", "middle", "recent", "latest"].map(|price| {
            pass(&sim, 2 * DAY);
            prices.put("tea", price).unwrap()
        });
        let past = prices.as_of(commits[0]).unwrap();

        with_history(&db, seconds(3 * DAY));
        assert_eq!(prices.as_of(commits[0]).unwrap_err().kind(), ErrorKind::NotRetained);
        db.compact().unwrap();
        assert_eq!(text(past.get("tea").unwrap()), "oldest");
        drop(past);
        db.compact().unwrap();
        assert!(!holds(&sim, "oldest") && holds(&sim, "middle"));

        // What had expired stays so, and the rest outlives the length that it was written under.
        with_history(&db, seconds(100 * DAY));
        db.close().unwrap();
        pass(&sim, 60 * DAY);
        let db = sim.open(Options::new(), DIR).unwrap();
        db.compact().unwrap();
        let prices = db.table("prices").unwrap();
        assert_eq!(prices.as_of(commits[0]).unwrap_err().kind(), ErrorKind::NotRetained);
        assert_eq!(text(prices.as_of(commits[1]).unwrap().get("tea").unwrap()), "middle");
        pass(&sim, 41 * DAY);
        assert_eq!(prices.revisions("tea").unwrap().count(), 0);
        assert!(!holds(&sim, "middle"), "compactions free it unasked");
    }
}

#[test]
fn a_deadline_is_refused_if_the_step_before_it_cannot_be_recorded() {
    let sim = Simulation::new(7);
    let (_db, tokens, _) = open(&sim);
    tokens.put_with_ttl("before", "", seconds(60)).unwrap();
    sim.set_capacity(sim.mount("/").used());
    step(&sim, YEAR);
    assert_eq!(tokens.put_with_ttl("refused", "", seconds(60)).unwrap_err().kind(), ErrorKind::NoSpace);
    sim.set_capacity(u64::MAX);
    tokens.put_with_ttl("stored", "", seconds(60)).unwrap();
    sim.inject(Fault::PowerCut);
    assert_eq!(listed(open(&sim).1.iter()), "before= stored=");
}

#[test]
fn a_fast_clock_that_was_set_right_is_not_believed_again_at_the_next_opening() {
    let sim = Simulation::new(1);
    sim.set_wall_clock(sim.wall_clock() + 2 * HOUR);
    let db = sim.open(Options::new(), DIR).unwrap();
    let with_history = TableOptions::new().history(1000 * HOUR);
    let (tokens, prices) = (db.table("tokens").unwrap(), db.table_with("prices", with_history).unwrap());
    pass(&sim, 60);
    sim.set_wall_clock(sim.wall_clock() - 2 * HOUR);

    tokens.put_with_ttl("token", "", 9 * HOUR).unwrap();
    prices.put("tea", "1").unwrap();
    pass(&sim, 60);
    let then = sim.wall_clock();
    pass(&sim, 60);
    prices.put("tea", "2").unwrap();
    db.close().unwrap();
    pass(&sim, 10 * 3600);

    let db = sim.open(Options::new(), DIR).unwrap();
    let price = text(db.table("prices").unwrap().as_of_time(then).unwrap().get("tea").unwrap());
    assert_eq!((listed(db.table("tokens").unwrap().iter()), price), ("".into(), "1".into()));
}

#[test]
fn the_feed_gives_an_old_rows_deadline_unchanged_during_a_step() {
    let sim = Simulation::new(4);
    let db = sim.open(Options::new().change_retention(1 << 20), DIR).unwrap();
    let (table, end) = (db.table("t").unwrap(), sim.wall_clock() + 720 * HOUR);
    let (mut batch, start) = (Batch::new(), db.durable_seq());
    batch.put_until(&table, "month", "", Some(end));
    db.write(batch).unwrap();

    sim.set_wall_clock(sim.wall_clock() - 8760 * HOUR);
    table.put_with_ttl("session", "", HOUR).unwrap();
    let change = db.changes(start).unwrap().next().unwrap().unwrap().changes.remove(0);
    let Operation::Put { deadline: Some(deadline), .. } = change.operation else { panic!() };
    assert!(deadline + HOUR > end, "it is {:?} early", end.duration_since(deadline));
}

#[test]
fn a_row_that_is_written_before_the_clock_is_set_keeps_its_time() {
    let sim = Simulation::new(5);
    sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    pass(&sim, 2 * 86_400);
    let right = sim.wall_clock();
    sim.set_wall_clock(std::time::UNIX_EPOCH + HOUR);
    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    table.put_with_ttl("day", "", 24 * HOUR).unwrap();
    sim.set_wall_clock(right + Duration::from_secs(60));
    assert_eq!(listed(table.iter()), "day=");
}
