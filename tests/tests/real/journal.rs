//! A concurrent load whose every correct outcome follows from one count for each writer.

use crate::{child::say, support::*};
use rand::RngExt;
use ringwood::{Batch, Commit, Db, Partitioner, Table, TableOptions};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    thread,
};

#[derive(Clone, Copy)]
enum Style {
    Blocking,
    /// With so many commits in flight.
    Submitting(usize),
    Deferring,
}

const STYLES: [Style; 5] =
    [Style::Blocking, Style::Deferring, Style::Submitting(4), Style::Submitting(16), Style::Deferring];
const WRITERS: usize = STYLES.len();

/// What a writer's reports promise that its batches will survive.
#[derive(Clone, Copy, PartialEq)]
pub enum Threat {
    Kill,
    #[cfg_attr(not(feature = "power-cuts"), expect(dead_code))]
    PowerCut,
}

/// How many keys of a table each writer overwrites and deletes.
const SLOTS: usize = 400;

/// Gains a row in every batch and never loses one, so that no gap can hide behind a later write.
const HISTORY: usize = 0;
const ORDERED: usize = 1;
const HASHED: usize = 2;

/// Stands for the [`noise`] of this seed and length.
type Contents = (usize, usize);

enum Change {
    Put(usize, Contents),
    Delete(usize),
    DeleteRange(Range<usize>),
}

/// What a writer's batch does, and to which tables.
fn changes(writer: usize, index: usize) -> Vec<(usize, Change)> {
    let seed = index * WRITERS + writer;
    let mut random = seeded(seed);
    let mut changes = vec![(HISTORY, Change::Put(index, (seed, index % 100)))];
    for table in [ORDERED, HASHED, ORDERED] {
        let slot = random.random_range(0..SLOTS);
        let put = |len| Change::Put(slot, (3 * seed + changes.len(), len));
        let change = match random.random_range(0..1000) {
            // Longer than a frame of the log.
            0..2 => put(300 * KIB),
            // Long enough for a blob file.
            2..30 => put(random.random_range(2 * KIB..40 * KIB)),
            30..35 if table == ORDERED => Change::DeleteRange(slot..slot + 20),
            30..200 => Change::Delete(slot),
            _ => put(random.random_range(0..1500)),
        };
        changes.push((table, change));
    }
    changes
}

fn row_key(writer: usize, slot: usize) -> Vec<u8> {
    [key(writer), key(slot)].concat()
}

fn report(writer: usize, count: usize) -> String {
    format!("{writer} {count}")
}

/// How many batches of each writer have been acknowledged or read, and so must never be lost.
#[derive(Clone, Default)]
pub struct Progress(pub [usize; WRITERS]);

impl Progress {
    /// Takes in a journal's report, which may not be behind an earlier one.
    #[track_caller]
    pub fn note(&mut self, report: &str) {
        let (writer, count) = report.split_once(' ').unwrap();
        let (writer, count): (usize, usize) = (writer.parse().unwrap(), count.parse().unwrap());
        let promised = std::mem::replace(&mut self.0[writer], count);
        assert!(count >= promised, "writer {writer} has {count} of {promised} acknowledged batches");
    }
}

/// Each batch changes every table and overwrites its writer's count of batches.
pub struct Journal {
    db: Db,
    tables: [Table; 3],
    counts: Table,
}

impl Journal {
    pub fn new(db: Db) -> Self {
        let [counts, history, ordered] = ["counts", "history", "ordered"].map(|name| db.table(name).unwrap());
        let hashing = TableOptions::new().partitioner(Partitioner::Murmur3).ordered_index(true);
        let hashed = db.table_with("hashed", hashing).unwrap();
        Self { db, tables: [history, ordered, hashed], counts }
    }

    fn count(&self, writer: usize) -> usize {
        self.counts.get(key(writer)).unwrap().map_or(0, |count| number(&count))
    }

    fn batch(&self, writer: usize, index: usize) -> Batch {
        let (mut batch, row) = (Batch::new(), |slot| row_key(writer, slot));
        for (table, change) in changes(writer, index) {
            let table = &self.tables[table];
            match change {
                Change::Put(slot, (seed, len)) => batch.put(table, row(slot), noise(seed, len)),
                Change::Delete(slot) => batch.delete(table, row(slot)),
                Change::DeleteRange(slots) => batch.delete_range(table, row(slots.start)..row(slots.end)),
            }
        }
        batch.put(&self.counts, key(writer), key(index + 1));
        batch
    }

    /// Runs every writer. Each reports to the parent where it starts, and then every acknowledgement.
    pub fn write_forever(&self, threat: Threat) {
        thread::scope(|scope| {
            for writer in 0..WRITERS {
                scope.spawn(move || self.write_as(writer, threat));
            }
        });
    }

    fn write_as(&self, writer: usize, threat: Threat) {
        const DEFERRED_PER_SYNC: usize = 50;
        let acknowledge = |count: usize| say(&report(writer, count));
        let (stored, mut in_flight) = (self.count(writer), VecDeque::<(usize, Commit)>::new());
        acknowledge(stored);
        for index in stored.. {
            let batch = self.batch(writer, index);
            match STYLES[writer] {
                Style::Blocking => {
                    self.db.write(batch).unwrap();
                    acknowledge(index + 1);
                }
                Style::Submitting(window) => {
                    in_flight.push_back((index, self.db.submit(batch).unwrap()));
                    if in_flight.len() == window {
                        let (oldest, commit) = in_flight.pop_front().unwrap();
                        commit.wait().unwrap();
                        acknowledge(oldest + 1);
                    }
                }
                Style::Deferring => {
                    self.db.write_deferred(batch).unwrap();
                    if threat == Threat::Kill {
                        acknowledge(index + 1);
                    } else if index % DEFERRED_PER_SYNC == 0 {
                        self.db.sync().unwrap();
                        acknowledge(index + 1);
                    }
                }
            }
        }
    }

    /// Asserts that the rows are exactly those that the counts imply, which rules out both partial
    /// batches and gaps. Returns a report of each count.
    pub fn check(&self) -> [String; WRITERS] {
        let mut models: [BTreeMap<(usize, usize), Contents>; 3] = Default::default();
        let reports = std::array::from_fn(|writer| {
            let count = self.count(writer);
            for (table, change) in (0..count).flat_map(|index| changes(writer, index)) {
                let model = &mut models[table];
                match change {
                    Change::Put(slot, contents) => _ = model.insert((writer, slot), contents),
                    Change::Delete(slot) => _ = model.remove(&(writer, slot)),
                    Change::DeleteRange(slots) => slots.for_each(|slot| _ = model.remove(&(writer, slot))),
                }
            }
            report(writer, count)
        });
        for (table, model) in self.tables.iter().zip(models) {
            let row = |((writer, slot), (seed, len))| (row_key(writer, slot), noise(seed, len));
            assert_rows(table.iter(), model.into_iter().map(row));
        }
        reports
    }
}
