//! What opening a table again does to its options.

use crate::support::DIR;
use ringwood::{
    Db, ErrorKind, Operation, Options, TableOptions, ValueEncoding,
    key::{Key, Str},
    sim::Simulation,
};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

fn open(sim: &Simulation, dir: &str) -> Db {
    sim.open(Options::new().change_retention(1 << 20), dir).unwrap()
}

fn keyed() -> TableOptions {
    TableOptions::new().key_layout(Str::layout())
}

#[test]
fn options_that_are_not_given_are_left_alone() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let compact = keyed().value_encoding(ValueEncoding::Postcard);
    let tables = [("expiring", compact.clone().ttl(HOUR)), ("audited", compact.history(HOUR))];
    let db = open(&sim, DIR);
    for (name, given) in &tables {
        db.typed_table::<Str, u8>(name, given.clone()).unwrap();
    }
    db.close().unwrap();

    let db = open(&sim, DIR);
    let before = db.durable_seq();
    for (name, given) in tables {
        let opened = [
            db.typed_table::<Str, u8>(name, TableOptions::new()).unwrap().raw().clone(),
            sim.block_on(db.typed_table_async::<Str, u8>(name, TableOptions::new())).unwrap().raw().clone(),
            db.table_with(name, keyed()).unwrap(),
        ];
        for options in opened.map(|table| table.options()) {
            assert_eq!(options, given);
            assert_eq!(options.given_value_encoding(), Some(ValueEncoding::Postcard));
        }
    }
    assert_eq!(db.table_with("audited", keyed().without_ttl()).unwrap().options().history, Some(HOUR));
    assert_eq!(db.durable_seq(), before);
}

#[test]
fn what_a_table_keeps_can_rule_out_what_is_given() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = open(&sim, DIR);
    db.table_with("t", keyed().history(HOUR).value_encoding(ValueEncoding::Postcard)).unwrap();
    for (given, words) in [
        (keyed().ttl(HOUR), "both ttl and history"),
        (keyed().value_encoding(ValueEncoding::Cbor), "in postcard"),
        (TableOptions::new().value_encoding(ValueEncoding::Postcard), "needs a key layout"),
    ] {
        let error = db.table_with("t", given).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_follower_has_its_leaders_options_after_each_change() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let (leader, follower) = (open(&sim, DIR), open(&sim, "follower"));
    let mut feed = leader.changes(leader.durable_seq()).unwrap();
    let mut change = |given: TableOptions, ttl: Option<Duration>| {
        let options = leader.table_with("t", given).unwrap().options();
        assert_eq!(options.ttl, ttl);
        let operation = feed.next().unwrap().unwrap().changes.remove(0).operation;
        let Operation::Define(defined) = operation else { panic!("{operation:?}") };
        let followed = follower.table_with("t", *defined).unwrap().options();
        assert_eq!(followed, options);
        assert_eq!(followed.given_value_encoding(), options.given_value_encoding());
    };
    change(keyed().ttl(HOUR), Some(HOUR));
    change(keyed().value_encoding(ValueEncoding::Cbor), Some(HOUR));
    change(keyed().without_ttl(), None);
    change(keyed().without_ttl().ttl(2 * HOUR), Some(2 * HOUR));
    let mut own = leader.table("t").unwrap().options();
    own.ttl = None;
    change(own, None);
}
