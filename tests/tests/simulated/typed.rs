//! Typed tables.

use crate::support::DIR;
use ringwood::{
    Batch, Db, ErrorKind, Options, Partitioner, Result, TableOptions, TypedIter, TypedReader, TypedTable,
    ValueEncoding,
    key::{Desc, FixedLong, Key, Str, VarLong},
    sim::Simulation,
};
use serde::{Serialize, Serializer, ser::Error as _};
use std::{
    fmt::Debug,
    ops::{Bound, RangeBounds},
};

/// Player 0 and the least score are all `0xff`, so no key follows their prefixes.
type Score = (Desc<VarLong>, Desc<FixedLong>);
type Row = ((i64, i64), String);

const PLAYERS: [i64; 3] = [200, 1, 0];
const POINTS: [i64; 5] = [i64::MAX, 256, 0, -1, i64::MIN];

fn open() -> (Simulation, Db) {
    let sim = Simulation::new(1).with_tiny_sizes();
    let db = sim.open(Options::new(), DIR).unwrap();
    (sim, db)
}

fn wide() -> TableOptions {
    TableOptions::new().partitioner(Partitioner::Murmur3).partition_parts(1)
}

/// Puts a row for every player and score, and returns them in key order.
fn fill(db: &Db, table: &TypedTable<Score, String>) -> Vec<Row> {
    let keys = PLAYERS.into_iter().flat_map(|player| POINTS.map(|points| (player, points)));
    let rows: Vec<Row> = keys.map(|key| (key, format!("{key:?}"))).collect();
    let mut batch = Batch::new();
    rows.iter().for_each(|(key, value)| batch.typed(table).put(key, value));
    db.write(batch).unwrap();
    rows
}

fn collect(rows: impl Iterator<Item = Result<Row>>) -> Vec<Row> {
    rows.map(Result::unwrap).collect()
}

#[track_caller]
fn assert_refused(outcome: Result<impl Debug>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{error:?}");
}

#[test]
fn handles_can_be_sent_whatever_their_types_are() {
    fn shared<T: Clone + Send + Sync + 'static>() {}
    fn sent<T: Send + 'static>() {}
    shared::<(TypedTable<Score, std::rc::Rc<u8>>, TypedReader<Score, std::rc::Rc<u8>>)>();
    sent::<TypedIter<Score, std::rc::Rc<u8>>>();
}

#[test]
fn point_operations_now_and_at_a_snapshot() {
    let (sim, db) = open();
    let table: TypedTable<Str, u32> = db.typed_table("t", TableOptions::new()).unwrap();
    table.put("a", &1).unwrap();
    sim.block_on(table.put_async("", &2)).unwrap();
    let before = table.at(&db.snapshot());
    table.delete("a").unwrap();
    sim.block_on(table.delete_async("")).unwrap();
    table.put("c", &3).unwrap();
    db.flush().unwrap();

    let keys = ["a", "", "c"];
    for (reader, values) in [(&before, [Some(1), Some(2), None]), (&*table, [None, None, Some(3)])] {
        assert_eq!(keys.map(|key| reader.get(key).unwrap()), values);
        assert_eq!(keys.map(|key| sim.block_on(reader.get_async(key)).unwrap()), values);
        assert_eq!(reader.get_many(keys).unwrap(), values);
        assert_eq!(reader.iter().count(), values.iter().flatten().count());
    }
}

#[test]
fn prefixes_and_ranges_read_and_delete_the_same_rows_as_a_filter() {
    let ends: Vec<Bound<i64>> = [i64::MIN, 0, 7, i64::MAX]
        .into_iter()
        .flat_map(|points| [Bound::Included(points), Bound::Excluded(points)])
        .chain([Bound::Unbounded])
        .collect();
    let ranges = || ends.iter().flat_map(|&start| ends.iter().map(move |&end| (start, end)));
    for options in [TableOptions::new(), wide(), wide().ordered_index(true)] {
        let (_sim, db) = open();
        let table: TypedTable<Score, String> = db.typed_table("t", options).unwrap();
        let all = || PLAYERS.into_iter().flat_map(|player| table.prefix((player,)));
        for (player, range) in ranges().flat_map(|range| [(1, range), (0, range)]) {
            let (inside, outside): (Vec<Row>, Vec<Row>) =
                fill(&db, &table).into_iter().partition(|(key, _)| key.0 == player && range.contains(&key.1));
            assert_eq!(collect(table.range((player,), range)), inside, "{player} {range:?}");
            assert!(collect(table.range((player,), range).rev()).iter().eq(inside.iter().rev()));

            let mut batch = Batch::new();
            batch.typed(&table).delete_range((player,), range);
            db.write(batch).unwrap();
            assert_eq!((table.iter().count(), collect(all())), (outside.len(), outside));
        }

        let (rows, mut batch) = (fill(&db, &table), Batch::new());
        batch.typed(&table).delete_prefix((0,));
        db.write(batch.clone()).unwrap();
        assert_eq!(collect(all()), rows[..2 * POINTS.len()]);
        batch.typed(&table).delete_prefix(());
        db.write(batch).unwrap();
        assert_eq!(table.iter().count(), 0);
    }
}

#[test]
fn key_order_across_partitions_needs_the_index() {
    let (_sim, db) = open();
    let plain: TypedTable<Score, String> = db.typed_table("plain", wide()).unwrap();
    for mut rows in [plain.prefix(()), plain.range((), ..), plain.range((), 0..=1)] {
        assert_refused(rows.next().unwrap(), "ordered_index");
    }
    let indexed = db.typed_table("indexed", wide().ordered_index(true)).unwrap();
    let rows = fill(&db, &indexed);
    assert_eq!(collect(indexed.range((), 0..=1)), rows[POINTS.len()..]);
}

#[test]
fn another_key_type_is_refused() {
    let (sim, db) = open();
    db.typed_table::<Score, u8>("t", wide()).unwrap();
    db.table("bytes").unwrap();
    db.close().unwrap();

    let db = sim.open(Options::new(), DIR).unwrap();
    db.typed_table::<Score, u8>("t", wide().key_layout(Score::layout())).unwrap();
    assert_refused(db.typed_table::<(VarLong, FixedLong), u8>("t", wide()), "var-long:desc,fixed-long:desc");
    assert_refused(db.typed_table::<Str, u8>("bytes", TableOptions::new()), "cannot be changed");
    assert_refused(db.typed_table::<Score, u8>("new", wide().key_layout(Str::layout())), "key type");
}

#[test]
fn a_postcard_value_that_does_not_decode_exactly_is_an_error() {
    let (sim, db) = open();
    let compact = TableOptions::new().value_encoding(ValueEncoding::Postcard);
    let pairs: TypedTable<Str, (u8, u8)> = db.typed_table("t", compact).unwrap();
    pairs.put("whole", &(1, 2)).unwrap();
    for (key, bytes) in [("long", &[1, 2, 3][..]), ("short", &[1]), ("empty", &[])] {
        pairs.raw().put(key, bytes).unwrap();
        assert_refused(pairs.get(key), "(u8, u8)");
        assert_refused(sim.block_on(pairs.get_async(key)), "(u8, u8)");
        assert_refused(pairs.get_many(["whole", key]), "(u8, u8)");
    }
    assert!(pairs.iter().map(|row| row.is_ok()).eq([false, false, false, true]));
}

#[test]
fn a_failure_to_encode_fails_the_whole_batch() {
    struct Unwritable;
    impl Serialize for Unwritable {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(S::Error::custom("unwritable"))
        }
    }

    let (_sim, db) = open();
    let good: TypedTable<Str, u8> = db.typed_table("good", TableOptions::new()).unwrap();
    let bad: TypedTable<Score, Option<Unwritable>> = db.typed_table("bad", wide()).unwrap();
    let faults: [&dyn Fn(&mut Batch); 5] = [
        &|batch| batch.typed(&bad).put((1, 1), &Some(Unwritable)),
        &|batch| batch.typed(&bad).put((-1, 1), &None),
        &|batch| batch.typed(&bad).delete((-1, 1)),
        &|batch| batch.typed(&bad).delete_prefix((-1,)),
        &|batch| batch.typed(&bad).delete_range((-1,), ..),
    ];
    for fault in faults {
        let mut batch = Batch::new();
        batch.typed(&good).put("before", &1);
        fault(&mut batch);
        batch.typed(&good).put("after", &2);
        assert_refused(db.write(batch), "cannot encode");
    }
    assert_eq!(good.iter().count() + bad.raw().iter().count(), 0);
}
