//! Every partitioner against a model, with and without an ordered index and wide rows.

use crate::support::{Bounds, DIR, Dice, Rows, collect};
use ringwood::{
    Batch, Db, Error, ErrorKind, Iter, Options, Partitioner, Table, TableOptions, Token,
    key::{Blob, Desc, Key, VarLong},
    sim::Simulation,
};
use std::{
    collections::{BTreeSet, HashMap},
    ops::{Bound, RangeBounds},
};

/// Descending, so that partition 0 is the byte `0xff`.
type Partition = Desc<VarLong>;
type RowList = Vec<(Vec<u8>, Vec<u8>)>;

fn all_options() -> Vec<TableOptions> {
    let mut all = vec![TableOptions::new()];
    for partitioner in [Partitioner::HashPrefix, Partitioner::Md5, Partitioner::Murmur3] {
        for ordered_index in [false, true] {
            let narrow = TableOptions::new().partitioner(partitioner).ordered_index(ordered_index);
            all.push(narrow.clone().key_layout(<(Partition, Blob)>::layout()).partition_parts(1));
            all.push(narrow);
        }
    }
    all
}

/// Neighbours, both sides of a change in length, and two that share a `HashPrefix` token.
fn partitions() -> Vec<Vec<u8>> {
    let encode = |number: i64| Partition::encode(number).unwrap();
    let mut seen: HashMap<Token, i64> = HashMap::new();
    let twin =
        |number: i64| Some([seen.insert(Partitioner::HashPrefix.token(encode(number)), number)?, number]);
    let twins = (1000..100_000).find_map(twin).unwrap();
    [0, 1, 127, 128, 255, 256].into_iter().chain(twins).map(encode).collect()
}

/// A table's model, and a source of keys that sit at the edges of partitions.
struct Trial {
    options: TableOptions,
    rows: Rows,
    partitions: Vec<Vec<u8>>,
    random: Dice,
}

impl Trial {
    fn is_wide(&self) -> bool {
        self.options.partition_parts.is_some()
    }

    fn is_hashed(&self) -> bool {
        self.options.partitioner != Partitioner::ByteOrdered
    }

    fn has_key_order(&self) -> bool {
        !self.is_hashed() || self.options.ordered_index
    }

    fn partition_of<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        let partition = self.partitions.iter().find(|partition| self.is_wide() && key.starts_with(partition));
        &key[..partition.map_or(key.len(), Vec::len)]
    }

    fn token(&self, key: &[u8]) -> Token {
        self.options.partitioner.token(self.partition_of(key))
    }

    fn partition(&mut self) -> Vec<u8> {
        self.partitions[self.random.below(self.partitions.len())].clone()
    }

    fn key_in(&mut self, partition: &[u8]) -> Vec<u8> {
        let tail = (0..self.random.below(3)).map(|_| [0, 1, 0xfe, 0xff][self.random.below(4)]);
        partition.iter().copied().chain(tail).collect()
    }

    /// It may be empty, or end inside its partition.
    fn bytes(&mut self) -> Vec<u8> {
        let partition = self.partition();
        let mut bytes = self.key_in(&partition);
        bytes.truncate(self.random.below(8));
        bytes
    }

    fn key(&mut self) -> Vec<u8> {
        let partition = self.partition();
        if self.is_wide() { self.key_in(&partition) } else { self.bytes() }
    }

    fn bound<T>(&mut self, end: T) -> Bound<T> {
        if self.random.below(2) == 0 { Bound::Included(end) } else { Bound::Excluded(end) }
    }

    fn open_bound<T>(&mut self, end: T) -> Bound<T> {
        if self.random.below(5) == 0 { Bound::Unbounded } else { self.bound(end) }
    }

    /// A range, and whether it was made to lie within one partition.
    fn range(&mut self) -> (Bounds, bool) {
        if self.random.below(2) == 0 {
            let (start, end) = (self.bytes(), self.bytes());
            return ((self.open_bound(start), self.open_bound(end)), false);
        }
        if !self.is_wide() {
            let key = self.key();
            return ((Bound::Included(key.clone()), Bound::Included(key)), true);
        }
        let partition = self.partition();
        let (start, end) = (self.key_in(&partition), self.key_in(&partition));
        ((self.bound(start), self.bound(end)), true)
    }

    fn matching(&self, is_wanted: impl Fn(&Vec<u8>) -> bool) -> RowList {
        self.rows.clone().into_iter().filter(|(key, _)| is_wanted(key)).collect()
    }

    fn in_token_order(&self, mut rows: RowList) -> RowList {
        rows.sort_by_cached_key(|(key, _)| self.token(key));
        rows
    }

    fn spans_partitions(&self, rows: &RowList) -> bool {
        rows.iter().map(|(key, _)| self.partition_of(key)).collect::<BTreeSet<_>>().len() > 1
    }

    fn write(&mut self, db: &Db, table: &Table) {
        let mut batch = Batch::new();
        for _ in 0..40 {
            let (key, value) = (self.key(), self.random.below(1 << 30).to_string().repeat(8).into_bytes());
            if self.random.below(5) == 0 {
                batch.delete(table, &key);
                self.rows.remove(&key);
            } else {
                batch.put(table, &key, &value);
                self.rows.insert(key, value);
            }
        }
        db.write(batch).unwrap();
    }

    fn delete_range(&mut self, db: &Db, table: &Table) {
        let ((range, is_in_partition), mut batch) = (self.range(), Batch::new());
        batch.delete_range(table, range.clone());
        match db.write(batch) {
            Ok(_) => self.rows.retain(|key, _| !range.contains(key)),
            Err(error) => {
                assert!(self.is_hashed() && !is_in_partition, "{range:?}: {error}");
                assert_refusal(&error, "one partition");
            }
        }
    }

    /// A scan in key order gives the right rows or, only if it may span partitions, is refused.
    fn check_scan(&self, scan: impl Fn() -> Iter, expected: &RowList, is_in_partition: bool) {
        match collect(scan()) {
            Ok(rows) => {
                assert!(self.has_key_order() || !self.spans_partitions(expected), "{}", self.options);
                assert_eq!(rows, *expected, "{}", self.options);
                assert!(collect(scan().rev()).unwrap().iter().eq(expected.iter().rev()), "{}", self.options);
            }
            Err(error) => {
                assert!(!self.has_key_order() && !is_in_partition, "{}: {error}", self.options);
                assert_refusal(&error, "ordered_index");
            }
        }
    }

    fn check_keys(&mut self, table: &Table) {
        let key = self.key();
        assert_eq!(table.get(&key).unwrap().as_deref(), self.rows.get(&key).map(Vec::as_slice));
        assert_eq!(table.token(&key).unwrap(), self.token(&key));

        let (range, is_in_partition) = self.range();
        if range != (Bound::Unbounded, Bound::Unbounded) {
            let expected = self.matching(|key| range.contains(key));
            self.check_scan(|| table.range(range.clone()), &expected, is_in_partition);
        }

        let prefix = self.bytes();
        let is_in_partition = self.is_wide() && self.partitions.iter().any(|it| prefix.starts_with(it));
        let expected = self.matching(|key| key.starts_with(&prefix));
        self.check_scan(|| table.prefix(&prefix), &expected, is_in_partition);

        match table.cursor().seek(&prefix) {
            Ok(row) => {
                let expected = self.rows.range(prefix..).next().map(|(key, value)| (&key[..], &value[..]));
                assert!(self.has_key_order() && row == expected, "{}", self.options);
            }
            Err(error) => assert!(!self.has_key_order(), "{error}"),
        }
    }

    fn check_tokens(&mut self, table: &Table) {
        let [start, end] = [self.key(), self.key()].map(|key| self.token(&key));
        let range = (self.open_bound(start), self.open_bound(end));
        let expected = self.in_token_order(self.matching(|key| range.contains(&self.token(key))));
        assert_eq!(collect(table.token_range(range)).unwrap(), expected, "{}", self.options);
    }

    fn check(&mut self, table: &Table) {
        let all = self.matching(|_| true);
        let expected = if self.has_key_order() { all } else { self.in_token_order(all) };
        assert_eq!(collect(table.iter()).unwrap(), expected, "{}", self.options);
        for _ in 0..6 {
            self.check_keys(table);
            self.check_tokens(table);
        }
    }
}

#[track_caller]
fn assert_refusal(error: &Error, words: &str) {
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{error:?}");
}

#[test]
fn every_kind_of_table_agrees_with_a_model() {
    let partitions = partitions();
    crate::for_seeds(3, |seed| {
        // One database for all, so that a scan or delete that strays from its table is caught.
        let (sim, all) = (Simulation::new(seed).with_tiny_sizes(), all_options());
        let trial = |(options, number): (TableOptions, u64)| Trial {
            options,
            rows: Rows::new(),
            partitions: partitions.clone(),
            random: Dice::new(seed << 8 | number),
        };
        let mut trials: Vec<Trial> = all.into_iter().zip(0..).map(trial).collect();
        for shards in [3, 1, 4] {
            let db = sim.open(Options::new().shards(shards), DIR).unwrap();
            for trial in &mut trials {
                let table = db.table_with(&trial.options.to_string(), trial.options.clone()).unwrap();
                for _ in 0..5 {
                    trial.check(&table);
                    trial.write(&db, &table);
                    trial.delete_range(&db, &table);
                }
                trial.check(&table);
            }
            db.close().unwrap();
        }
    });
}

#[test]
fn options_survive_reopening_and_cannot_be_changed() {
    let (sim, all) = (Simulation::new(1), all_options());
    let db = sim.open(Options::new(), DIR).unwrap();
    all.iter().for_each(|options| drop(db.table_with(&options.to_string(), options.clone()).unwrap()));
    db.close().unwrap();

    let db = sim.open(Options::new(), DIR).unwrap();
    for options in &all {
        let name = options.to_string();
        assert_eq!(db.table(&name).unwrap().options(), *options);
        for other in all.iter().filter(|&other| other != options) {
            assert_refusal(&db.table_with(&name, other.clone()).unwrap_err(), "cannot be changed");
        }
    }
}

#[test]
fn options_keys_and_tokens_that_do_not_fit_are_refused() {
    let db = Simulation::new(1).open(Options::new(), DIR).unwrap();
    let hashed = TableOptions::new().partitioner(Partitioner::Md5);
    let laid_out = hashed.clone().key_layout(<(VarLong, VarLong)>::layout());
    for (options, words) in [
        (TableOptions::new().ordered_index(true), "in key order already"),
        (TableOptions::new().partition_parts(1), "hashing partitioner"),
        (hashed.partition_parts(1), "key layout"),
        (laid_out.clone().partition_parts(0), "from 1 to"),
        (laid_out.clone().partition_parts(3), "from 1 to"),
    ] {
        assert_refusal(&db.table_with("t", options).unwrap_err(), words);
    }

    let table = db.table_with("t", laid_out.partition_parts(1)).unwrap();
    assert_refusal(&table.put([1], "").unwrap_err(), "ends too soon");
    assert_refusal(&table.put([1, 2, 3], "").unwrap_err(), "left over");
    let foreign = table.token_range(Partitioner::Murmur3.token("a")..);
    assert_refusal(&collect(foreign).unwrap_err(), "murmur3 token");
}
