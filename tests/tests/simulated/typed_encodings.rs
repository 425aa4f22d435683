//! Which encoding a typed table has, and converting it.

use crate::support::DIR;
use ringwood::{
    Access, Batch, Db, ErrorKind, Operation, Options, Partitioner, Table, TableOptions, TypedTable,
    ValueEncoding::{self, Cbor, Postcard},
    key::{Key, Str, VarLong},
    sim::{Fault, Simulation},
};
use serde::{Deserialize, Deserializer, Serialize};
use std::{
    cell::RefCell,
    time::{Duration, SystemTime},
};

const HOUR: Duration = Duration::from_secs(3600);
const ROWS: i64 = 30;

type Rows = Vec<(String, Option<SystemTime>)>;

fn open(sim: &Simulation) -> Db {
    sim.open(Options::new(), DIR).unwrap()
}

fn encoding(table: &Table) -> Option<ValueEncoding> {
    table.options().given_value_encoding()
}

fn indexed() -> TableOptions {
    TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true)
}

/// A postcard table whose rows have the table's deadline, their own, and none.
fn fill(db: &Db) -> TypedTable<VarLong, String> {
    let table = db.typed_table("t", indexed().ttl(HOUR).value_encoding(Postcard)).unwrap();
    let mut batch = Batch::new();
    for key in (0..ROWS).step_by(3) {
        batch.typed(&table).put(key, &format!("default {key}"));
        batch.typed(&table).put_with_ttl(key + 1, &format!("own {key}"), 2 * HOUR);
        batch.typed(&table).put_until(key + 2, &format!("none {key}"), None);
    }
    db.write(batch).unwrap();
    table
}

fn rows(table: &TypedTable<VarLong, String>) -> Rows {
    table.iter().map(|row| table.get_with_deadline(row.unwrap().0).unwrap().unwrap()).collect()
}

#[test]
fn a_table_of_bytes_takes_its_encoding_when_it_is_first_opened_typed() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let cases: [(&str, Option<&[u8]>, _); 3] = [
        ("empty", None, Cbor),
        ("postcard", Some(b"\x40"), Postcard),
        ("cbor", Some(b"\xd9\xd9\xf7\x18\x20"), Cbor),
    ];
    let db = open(&sim);
    for (name, value, _) in cases {
        let table = db.table_with(name, TableOptions::new().key_layout(Str::layout()).ttl(HOUR)).unwrap();
        if let Some(value) = value {
            table.put("key", value).unwrap();
        }
    }
    db.close().unwrap();

    for access in [Access::Read, Access::Write] {
        let db = sim.open(Options::new().access(access), DIR).unwrap();
        for (name, value, expected) in cases {
            let table: TypedTable<Str, i64> = match expected {
                Cbor => db.typed_table(name, TableOptions::new()).unwrap(),
                _ => sim.block_on(db.typed_table_async(name, TableOptions::new())).unwrap(),
            };
            assert_eq!(table.get("key").unwrap(), value.map(|_| 32));
            assert_eq!(encoding(table.raw()), (access == Access::Write).then_some(expected));
            assert_eq!(table.raw().options().ttl, Some(HOUR));
        }
        db.close().unwrap();
    }
}

#[test]
fn a_conversion_keeps_rows_and_deadlines_through_a_crash_at_any_point() {
    let mut was_midway = false;
    for requests in 0.. {
        let sim = Simulation::new(requests).with_tiny_sizes();
        let db = open(&sim);
        let table = fill(&db);
        let (before, options) = (rows(&table), table.raw().options());
        sim.schedule(Fault::PowerCut, requests);
        let outcome = db.convert_table::<String>("t");
        let has_finished = sim.cancel();
        if has_finished {
            outcome.unwrap();
            sim.inject(Fault::PowerCut);
        }

        let db = open(&sim);
        match db.typed_table("t", indexed()) {
            Ok(table) => assert_eq!(rows(&table), before),
            Err(error) => {
                assert!(!has_finished && error.to_string().contains("partly converted"), "{error}");
                was_midway = true;
            }
        }
        db.convert_table::<String>("t").unwrap();
        let table = db.typed_table("t", indexed()).unwrap();
        assert_eq!(
            (rows(&table), table.raw().options(), encoding(table.raw())),
            (before, options, Some(Cbor))
        );
        assert_eq!(db.table_names(), ["t"]);
        if has_finished {
            break;
        }
    }
    assert!(was_midway);
}

#[test]
fn a_conversion_that_cannot_be_made_leaves_the_table_as_it_was() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = open(&sim);
    let table = fill(&db);
    let before = rows(&table);
    assert_eq!(db.convert_table::<u8>("t").unwrap_err().kind(), ErrorKind::InvalidInput);
    db.convert_table::<u8>("absent").unwrap();
    assert_eq!((rows(&table), db.table_names()), (before, vec!["t".to_owned()]));
    table.delete(0).unwrap();

    db.typed_table::<Str, u8>("audited", TableOptions::new().history(HOUR).value_encoding(Postcard)).unwrap();
    assert!(db.convert_table::<u8>("audited").unwrap_err().to_string().contains("history"));
}

#[test]
fn a_write_during_a_conversion_is_refused_and_not_lost() {
    thread_local!(static ORIGINAL: RefCell<Option<TypedTable<VarLong, String>>> = const { RefCell::new(None) });

    /// Writes to the original as the conversion reads its first row.
    #[derive(Serialize)]
    struct Meddler(String);
    impl<'de> Deserialize<'de> for Meddler {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            if let Some(table) = ORIGINAL.take() {
                assert_eq!(table.put(99, &"late".into()).unwrap_err().kind(), ErrorKind::TableDropped);
            }
            String::deserialize(deserializer).map(Self)
        }
    }

    let sim = Simulation::new(1).with_tiny_sizes();
    let db = open(&sim);
    ORIGINAL.set(Some(fill(&db)));
    db.convert_table::<Meddler>("t").unwrap();
    assert!(ORIGINAL.take().is_none());
}

#[test]
fn a_follower_is_converted_with_its_leader() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let leader = sim.open(Options::new().change_retention(1 << 20), "leader").unwrap();
    let (follower, feed) = (open(&sim), leader.changes(leader.durable_seq()).unwrap());
    let before = rows(&fill(&leader));
    leader.convert_table::<String>("t").unwrap();

    for change in feed.flat_map(|batch| batch.unwrap().changes) {
        match change.operation {
            Operation::Define(options) => drop(follower.table_with(&change.table, *options).unwrap()),
            Operation::Drop => assert!(follower.drop_table(&change.table).unwrap()),
            Operation::Put { key, value, deadline } => {
                let mut batch = Batch::new();
                batch.put_until(&follower.table(&change.table).unwrap(), key, value, deadline);
                follower.write(batch).unwrap();
            }
            other => panic!("{other:?}"),
        }
    }
    let table = follower.typed_table("t", indexed()).unwrap();
    assert_eq!((rows(&table), encoding(table.raw())), (before, Some(Cbor)));
}

#[test]
fn a_copy_changes_the_type_and_keeps_deadlines() {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = open(&sim);
    let (old, new) = (fill(&db), db.typed_table("lengths", TableOptions::new().ttl(9 * HOUR)).unwrap());
    old.copy_into(&new, |text| text.len()).unwrap();
    let copied = (0..ROWS).map(|key| new.get_with_deadline(key).unwrap().unwrap());
    assert!(copied.eq(rows(&old).into_iter().map(|(text, deadline)| (text.len(), deadline))));
}
