//! Vnodes follow the data: they split, join and change owner, whenever the power fails.

use crate::support::{Bounds, DIR, Rows, collect};
use ringwood::{
    Batch, Db, Options, Partitioner, Result, Table, TableOptions, VnodeInfo,
    key::{Key, TimeUuid, min_time_uuid},
    sim::{Fault, Simulation},
};
use std::{
    collections::BTreeSet,
    ops::{Bound, RangeBounds},
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};
use xxhash_rust::xxh3::xxh3_128;

const VALUE: [u8; 60] = [b'v'; 60];

/// The key of each row, by its number.
type Pattern = fn(u64) -> Vec<u8>;

const SEQUENTIAL: Pattern = |row| row.to_be_bytes().into();
const RANDOM: Pattern = |row| xxh3_128(&row.to_be_bytes()).to_be_bytes().into();
const PATTERNS: [(&str, Pattern); 6] = [
    ("big-endian longs", SEQUENTIAL),
    ("text", |row| format!("user:{row:07}").into()),
    ("little-endian longs", |row| row.to_le_bytes().into()),
    ("little-endian longs in steps of 256", |row| (row * 256).to_le_bytes().into()),
    ("time UUIDs", |row| TimeUuid::encode(min_time_uuid(UNIX_EPOCH + Duration::from_millis(row))).unwrap()),
    ("random bytes", RANDOM),
];

fn open(sim: &Simulation, shards: usize) -> Result<(Db, Table)> {
    let db = sim.open(Options::new().shards(shards), DIR)?;
    let table = db.table("t")?;
    Ok((db, table))
}

fn load(db: &Db, table: &Table, keys: impl IntoIterator<Item = Vec<u8>>) {
    for keys in Vec::from_iter(keys).chunks(25) {
        let mut batch = Batch::new();
        keys.iter().for_each(|key| batch.put(table, key, VALUE));
        db.write(batch).unwrap();
    }
    db.flush().unwrap();
}

fn loaded(shards: usize, rows: u64, pattern: Pattern) -> (Simulation, Db, Table) {
    let sim = Simulation::new(1).with_tiny_sizes();
    let (db, table) = open(&sim, shards).unwrap();
    load(&db, &table, (0..rows).map(pattern));
    (sim, db, table)
}

fn delete_ranges(db: &Db, table: &Table, ranges: impl IntoIterator<Item = Bounds>) {
    let mut batch = Batch::new();
    ranges.into_iter().for_each(|range| batch.delete_range(table, range));
    db.write(batch).unwrap();
    db.flush().unwrap();
}

/// Each vnode's owner and keys.
fn ranges(vnodes: &[VnodeInfo]) -> impl Iterator<Item = (usize, Bounds)> {
    vnodes.iter().enumerate().map(|(at, vnode)| {
        let end = vnodes.get(at + 1).map_or(Bound::Unbounded, |next| Bound::Excluded(next.start.clone()));
        (vnode.shard, (Bound::Included(vnode.start.clone()), end))
    })
}

fn owner(vnodes: &[VnodeInfo], key: &[u8]) -> usize {
    vnodes[vnodes.partition_point(|vnode| *vnode.start <= *key) - 1].shard
}

/// The greatest share over the mean.
fn imbalance(shares: &[usize]) -> f64 {
    (shares.iter().max().unwrap() * shares.len()) as f64 / shares.iter().sum::<usize>() as f64
}

/// Counts the rows themselves, which are all of one size, rather than trust the vnodes' estimates.
fn shard_imbalance(table: &Table, shards: usize) -> f64 {
    let (vnodes, mut owned) = (table.vnodes().unwrap(), vec![0; shards]);
    table.iter().for_each(|row| owned[owner(&vnodes, &row.unwrap().0)] += 1);
    imbalance(&owned)
}

fn runs(sim: &Simulation) -> BTreeSet<(PathBuf, u64)> {
    sim.files().into_iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "run")).collect()
}

/// Four shards with nothing to compact. If vnodes shared runs, emptying one would have its neighbour compacted
/// to free the space, which could not be told from a rewrite for a move.
fn with_a_run_for_each_vnode() -> (Simulation, Db, Table) {
    let (sim, db, table) = loaded(4, 2000, RANDOM);
    for _ in 0..5 {
        // A tombstone makes compaction rewrite its vnode.
        let mut batch = Batch::new();
        table.vnodes().unwrap().iter().for_each(|vnode| batch.delete(&table, &vnode.start));
        db.write(batch).unwrap();
        db.compact().unwrap();
        if db.stats().runs == db.stats().vnodes && db.stats().depth == 1 {
            return (sim, db, table);
        }
    }
    panic!("the ring keeps changing: {:?}", db.stats());
}

#[test]
fn the_heaviest_of_eight_shards_owns_little_more_than_the_mean() {
    let imbalances: [(&str, f64); 6] = PATTERNS.map(|(name, pattern)| {
        let (_sim, _db, table) = loaded(8, 6000, pattern);
        (name, shard_imbalance(&table, 8))
    });
    assert!(imbalances.iter().all(|&(_, imbalance)| imbalance <= 1.25), "{imbalances:.3?}");
}

#[test]
fn vnodes_split_where_the_data_is_and_join_when_it_goes() {
    let (_sim, db, table) = loaded(4, 2000, SEQUENTIAL);
    let full = table.vnodes().unwrap();
    assert!(full.len() >= 16, "{full:?}");
    assert!(ranges(&full).all(|(_, range)| (1..250).contains(&table.range(range).count())), "{full:?}");

    delete_ranges(&db, &table, [(Bound::Unbounded, Bound::Excluded(SEQUENTIAL(1500)))]);
    let rest = table.vnodes().unwrap();
    assert!(rest.iter().filter(|vnode| vnode.start < SEQUENTIAL(1500)).count() <= 1, "{rest:?}");

    // Single deletes leave tombstones, so these vnodes empty only when they are compacted.
    let mut batch = Batch::new();
    (1500..2000).for_each(|row| batch.delete(&table, SEQUENTIAL(row)));
    db.write(batch).unwrap();
    db.compact().unwrap();
    assert_eq!(table.vnodes().unwrap().len(), 1);
}

#[test]
fn vnodes_move_by_size_and_no_run_is_written() {
    let (sim, db, table) = with_a_run_for_each_vnode();
    let (before, runs_before) = (table.vnodes().unwrap(), runs(&sim));

    // The first vnode's run has the list of tables too, so deleting its rows would rightly have it compacted.
    let emptied = (before[0].shard + 1) % 4;
    // Unless vnodes move, that shard is left with nothing and the others with 4/3 of the mean.
    delete_ranges(
        &db,
        &table,
        ranges(&before).filter(|(shard, _)| *shard == emptied).map(|(_, range)| range),
    );
    let imbalance = shard_imbalance(&table, 4);
    assert!(imbalance <= 1.25, "{imbalance}");
    let runs_after = runs(&sim);
    assert!(runs_after.is_subset(&runs_before), "{:?}", &runs_after - &runs_before);
}

#[test]
fn vnodes_move_by_write_load_and_no_run_is_rewritten() {
    let (sim, db, table) = with_a_run_for_each_vnode();
    let (before, runs_before) = (table.vnodes().unwrap(), runs(&sim));

    // Too few rows to upset the sizes, but all of them for one shard.
    let hot: Vec<Vec<u8>> = (2000..).map(RANDOM).filter(|key| owner(&before, key) == 0).take(100).collect();
    hot.chunks(50).for_each(|keys| load(&db, &table, keys.to_vec()));
    let (after, mut writes) = (table.vnodes().unwrap(), [0; 4]);
    hot.iter().for_each(|key| writes[owner(&after, key)] += 1);
    assert!(imbalance(&writes) <= 2.0, "{writes:?}");
    assert!(runs(&sim).is_superset(&runs_before), "{:?}", &runs_before - &runs(&sim));
}

#[test]
fn split_gives_about_equal_parts_that_cover_the_table() {
    let (_sim, db, plain) = loaded(4, 2000, SEQUENTIAL);
    let options = TableOptions::new().partitioner(Partitioner::Md5).ordered_index(true);
    let hashed = db.table_with("hashed", options).unwrap();
    assert_eq!(hashed.split(4).unwrap().len(), 1);
    load(&db, &hashed, (0..2000).map(SEQUENTIAL));

    for (table, count) in [(&plain, 1), (&plain, 3), (&plain, 10), (&hashed, 3), (&hashed, 10)] {
        let parts: Vec<_> =
            table.split(count).unwrap().iter().map(|part| collect(part.iter()).unwrap()).collect();
        let sizes: Vec<usize> = parts.iter().map(Vec::len).collect();
        assert!(sizes.len() == count && imbalance(&sizes) <= 1.25, "{table:?}: {sizes:?}");
        assert_eq!(parts.concat(), collect(table.token_range(..)).unwrap());
    }
}

enum Changes {
    Put(Vec<Vec<u8>>),
    DeleteRange(Bounds),
}

impl Changes {
    fn batch(&self, table: &Table) -> Batch {
        let mut batch = Batch::new();
        match self {
            Self::Put(keys) => keys.iter().for_each(|key| batch.put(table, key, VALUE)),
            Self::DeleteRange(range) => batch.delete_range(table, range.clone()),
        }
        batch
    }

    fn apply(&self, rows: &mut Rows) {
        match self {
            Self::Put(keys) => rows.extend(keys.iter().map(|key| (key.clone(), VALUE.into()))),
            Self::DeleteRange(range) => rows.retain(|key, _| !range.contains(key)),
        }
    }
}

/// Batches that grow a table, empty the middle of it, and then write to one spot.
fn reshaping_batches() -> Vec<Changes> {
    let puts = |first: u64, step: u64| -> Changes {
        Changes::Put((0..40).map(|row| SEQUENTIAL(first + row * step)).collect())
    };
    let middle = (Bound::Included(SEQUENTIAL(2000)), Bound::Excluded(SEQUENTIAL(14_000)));
    let growing = (0..4).map(|batch| puts(batch * 4000, 100));
    growing.chain([Changes::DeleteRange(middle), puts(1, 1), puts(41, 1)]).collect()
}

/// Writes and flushes each batch until something fails, counting those that were acknowledged.
/// Returns the ring after each.
fn reshape(sim: &Simulation, batches: &[Changes], acknowledged: &mut usize) -> Result<Vec<Vec<VnodeInfo>>> {
    let (db, table) = open(sim, 3)?;
    let mut rings = Vec::new();
    for changes in batches {
        db.write(changes.batch(&table))?;
        *acknowledged += 1;
        db.flush()?;
        rings.push(table.vnodes()?);
    }
    db.close().map(|()| rings)
}

fn assert_reshaped(rings: &[Vec<VnodeInfo>]) {
    let ever = |has_changed: fn(&[VnodeInfo], &[VnodeInfo]) -> bool| {
        rings.windows(2).any(|pair| has_changed(&pair[0], &pair[1]))
    };
    assert!(ever(|old, new| new.len() > old.len()), "no vnode split");
    assert!(ever(|old, new| new.len() < old.len()), "no vnodes joined");
    assert!(
        ever(|old, new| {
            ranges(old).any(|(from, range)| ranges(new).any(|(to, same)| same == range && to != from))
        }),
        "no vnode moved"
    );
}

/// Every key has one vnode, that vnode has its row, and one of the shards owns it.
fn assert_whole(table: &Table, shards: usize, rows: &[(Vec<u8>, Vec<u8>)]) {
    let vnodes = table.vnodes().unwrap();
    assert!(vnodes[0].start.is_empty() && vnodes.is_sorted_by(|a, b| a.start < b.start), "{vnodes:?}");
    assert!(vnodes.iter().all(|vnode| vnode.shard < shards), "{vnodes:?}");
    assert_eq!(collect(ranges(&vnodes).flat_map(|(_, range)| table.range(range))).unwrap(), rows);
    assert!(rows.iter().all(|(key, value)| table.get(key).unwrap().as_deref() == Some(value)));
}

#[test]
fn a_power_cut_at_every_step_of_splitting_joining_and_moving() {
    let batches = reshaping_batches();
    let rows_after = |count: usize| -> Vec<(Vec<u8>, Vec<u8>)> {
        let mut model = Rows::new();
        batches.iter().take(count).for_each(|changes| changes.apply(&mut model));
        model.into_iter().collect()
    };
    crate::for_seeds(2, |seed| {
        for step in 0.. {
            let (sim, mut acknowledged) = (Simulation::new(seed).with_tiny_sizes(), 0);
            sim.schedule(Fault::PowerCut, step);
            let rings = reshape(&sim, &batches, &mut acknowledged);
            if sim.cancel() {
                return assert_reshaped(&rings.unwrap());
            }

            let shards = 1 + step as usize % 4;
            let (db, table) = open(&sim, shards).unwrap();
            let rows = collect(table.iter()).unwrap();
            assert!(rows == rows_after(acknowledged) || rows == rows_after(acknowledged + 1), "step {step}");
            assert_whole(&table, shards, &rows);

            // The ring that was recovered must take the rest of the work too.
            for changes in &batches[acknowledged..] {
                db.write(changes.batch(&table)).unwrap();
            }
            db.flush().unwrap();
            assert_whole(&table, shards, &rows_after(batches.len()));
        }
    });
}
