//! A small closed database with every kind of structure in it, and a model of its rows.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use ringwood::{
    Access, Batch, Db, Options, Partitioner, Result, Table, TableOptions,
    examine::{self, Examiner, Loss, Salvage},
    sim::{Fault, Simulation},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::Duration,
};
use tempfile::TempDir;

pub const DIR: &str = "/db";
pub const TABLES: [&str; 3] = ["hashed", "indexed", "plain"];

/// Each table's rows.
pub type Model = [BTreeMap<Vec<u8>, Vec<u8>>; 3];

enum Change {
    Put(Vec<u8>, Vec<u8>),
    Delete(Vec<u8>),
    DeleteRange(Vec<u8>, Vec<u8>),
}

/// What becomes of one opening's commits. Unless they are flushed, they stay in the log.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    Flushed,
    Closed,
    Killed,
}

pub struct Specimen {
    /// Holds the database too. Its tiny sizes make many layers of few rows.
    pub sim: Simulation,
    pub random: Xoshiro256PlusPlus,
    /// By path from the database's directory.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    pub model: Model,
    /// Each with its commit and its table.
    changes: Vec<(u64, usize, Change)>,
    scratch: TempDir,
}

fn options(table: usize) -> TableOptions {
    let partitioner = [Partitioner::Murmur3, Partitioner::Md5, Partitioner::ByteOrdered][table];
    TableOptions::new().partitioner(partitioner).ordered_index(TABLES[table] == "indexed")
}

impl Specimen {
    pub fn new(seed: u64) -> Self {
        Self::ending(seed, Opening::Closed)
    }

    pub fn ending(seed: u64, last: Opening) -> Self {
        let (sim, random) = (Simulation::new(seed).with_tiny_sizes(), SeedableRng::seed_from_u64(seed));
        // Thousands of salvages would otherwise wait for a disk.
        let scratch = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let (files, model, changes) = Default::default();
        let mut specimen = Self { sim, random, files, model, changes, scratch };
        for opening in [Opening::Flushed, Opening::Closed, last] {
            specimen.write(opening);
        }
        specimen.model = specimen.model_without(|_| false);
        fs::create_dir_all(specimen.dir().join("log")).unwrap();
        // A compaction that closing gave up may have left an empty file.
        for (path, _) in specimen.sim.files().into_iter().filter(|(_, len)| *len > 0) {
            let name = path.strip_prefix(DIR).unwrap();
            specimen.sim.damage(&path, |bytes| drop(specimen.files.insert(name.into(), bytes.clone())));
            specimen.restore(name);
        }
        specimen
    }

    fn write(&mut self, opening: Opening) {
        let db = self.sim.open(Options::new().shards(2), DIR).unwrap();
        let tables = [0, 1, 2].map(|table| db.table_with(TABLES[table], options(table)).unwrap());
        let mut snapshots = Vec::new();
        let commits = match opening {
            Opening::Flushed => 120,
            Opening::Closed => 3,
            Opening::Killed => 30,
        };
        for commit in 0..commits {
            let changes: Vec<_> = (0..self.random.random_range(1..8)).map(|_| self.change(opening)).collect();
            let mut batch = Batch::new();
            for (table, change) in &changes {
                match change {
                    Change::Put(key, value) => batch.put(&tables[*table], key, value),
                    Change::Delete(key) => batch.delete(&tables[*table], key),
                    Change::DeleteRange(start, end) => batch.delete_range(&tables[*table], start..end),
                }
            }
            let seq = db.write(batch).unwrap().into();
            self.changes.extend(changes.into_iter().map(|(table, change)| (seq, table, change)));
            if commit % 10 == 9 {
                snapshots.push(db.snapshot());
            }
        }
        match opening {
            Opening::Flushed => db.flush().and_then(|()| db.close()).unwrap(),
            Opening::Closed => db.close().unwrap(),
            Opening::Killed => {
                self.sim.block_on(self.sim.sleep(Duration::from_millis(50)));
                self.sim.inject(Fault::Kill);
            }
        }
    }

    fn change(&mut self, opening: Opening) -> (usize, Change) {
        // Closing would flush a range delete.
        let is_plain = opening == Opening::Closed;
        let (random, key) = (&mut self.random, |number: u32| format!("key {number:03}").into_bytes());
        let (table, number) = (random.random_range(0..3), random.random_range(0..80));
        let len = if !is_plain && random.random_ratio(1, 25) { 2500 } else { random.random_range(0..40) };
        let change = match random.random_range(0..20) {
            0 | 1 if TABLES[table] == "plain" && !is_plain => {
                Change::DeleteRange(key(number), key(number + 6))
            }
            0..4 => Change::Delete(key(number)),
            _ => Change::Put(key(number), (0..len).map(|_| random.random_range(0..4u8)).collect()),
        };
        (table, change)
    }

    pub fn model_without(&self, is_lost: impl Fn(u64) -> bool) -> Model {
        let mut model = Model::default();
        for (_, table, change) in self.changes.iter().filter(|(seq, ..)| !is_lost(*seq)) {
            match change {
                Change::Put(key, value) => drop(model[*table].insert(key.clone(), value.clone())),
                Change::Delete(key) => drop(model[*table].remove(key)),
                Change::DeleteRange(start, end) => {
                    model[*table].retain(|key, _| !(start..end).contains(&key))
                }
            }
        }
        model
    }

    pub fn dir(&self) -> PathBuf {
        self.scratch.path().join("db")
    }

    pub fn named(&self, ending: &str) -> Vec<PathBuf> {
        self.files.keys().filter(|name| name.to_str().unwrap().ends_with(ending)).cloned().collect()
    }

    pub fn damage(&self, name: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.files[name].clone();
        change(&mut bytes);
        fs::write(self.dir().join(name), &bytes).unwrap();
        self.sim.damage(Path::new(DIR).join(name), |simulated| *simulated = bytes);
    }

    pub fn restore(&self, name: &Path) {
        self.damage(name, |_| {});
    }

    /// What the engine reads.
    pub fn read(&self) -> Result<Model> {
        let db = self.sim.open(Options::new().shards(1).access(Access::Read), DIR)?;
        let mut model = Model::default();
        for (name, rows) in TABLES.iter().zip(&mut model) {
            *rows = rows_of(&db.table(name)?)?;
        }
        Ok(model)
    }

    /// Salvages, and checks all that the report claims.
    pub fn salvage(&self, examiner: Examiner) -> (Salvage, Db) {
        let new_dir = self.scratch.path().join("new");
        let _ = fs::remove_dir_all(&new_dir);
        let report = examiner.salvage(self.dir(), &new_dir).unwrap();
        assert_eq!(examine::verify(&new_dir).unwrap().findings, []);
        let db = Options::new().shards(1).memory(16 << 20).access(Access::Read).open(&new_dir).unwrap();
        assert!(db.table_names().iter().eq(report.tables.iter().map(|table| &table.name)));
        for (number, name) in TABLES.into_iter().enumerate() {
            match db.existing_table(name).unwrap() {
                Some(table) => self.check_table(number, &table, &report),
                None => assert!(report.lost_names.iter().any(|range| {
                    *range.start <= *name.as_bytes()
                        && range.end.as_ref().is_none_or(|end| *name.as_bytes() < **end)
                })),
            }
        }
        (report, db)
    }

    fn check_table(&self, number: usize, table: &Table, report: &Salvage) {
        let (found, model) = (rows_of(table).unwrap(), &self.model[number]);
        let claims = report.tables.iter().find(|claims| claims.name == table.name()).unwrap();
        assert_eq!((table.options().clone(), found.len() as u64), (options(number), claims.rows));
        for key in found.keys().chain(model.keys()).collect::<BTreeSet<_>>() {
            let listed = claims.lost.iter().filter(|range| range.contains(table, key).unwrap());
            match listed.map(|range| range.loss).max() {
                None => assert_eq!(found.get(key), model.get(key), "{key:?} is not listed in {report:?}"),
                Some(Loss::Missing) => {
                    assert!(found.get(key).is_none_or(|value| Some(value) == model.get(key)))
                }
                Some(_) => {}
            }
        }
        // Every key is doubtful then, but the rows are exactly those of the other commits.
        if !report.lost_commits.is_empty() && !report.lost_manifest {
            let is_lost = |seq: u64| {
                let mut lost = report.lost_commits.iter();
                lost.any(|lost| lost.first <= seq.into() && lost.last.is_none_or(|last| last >= seq.into()))
            };
            assert_eq!(found, self.model_without(is_lost)[number]);
        }
    }
}

pub fn rows_of(table: &Table) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    table.iter().map(|row| row.map(|(key, value)| (key.into(), value.into()))).collect()
}
