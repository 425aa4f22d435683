//! A database of format version 1 is upgraded by its first write, and no fault in that loses a row.

use crate::{Files, contents, copy_of, read_files, written_by};
use ringwood::{
    Access, Db, Options, Result,
    sim::{Fault, Simulation, hooks::put_file},
};
use std::{collections::BTreeMap, path::Path};

/// The rows of every table.
type Rows = BTreeMap<String, Vec<(Vec<u8>, Vec<u8>)>>;

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Where the release's files are put.
    root: &'static str,
    dir: &'static str,
    log_dir: Option<&'static str>,
    /// The first write deletes the first row of this table.
    table: &'static str,
    is_disk_full: bool,
}

const CLOSED: Case =
    Case { root: "/", dir: "/apart/data", log_dir: None, table: "users", is_disk_full: false };
const KILLED: Case = Case { dir: "/everything", table: "plain", ..CLOSED };
const MOVED: Case = Case { root: "/new", dir: "/new/apart/data", log_dir: Some("/new/apart/log"), ..CLOSED };

impl Case {
    fn machine(self, files: &Files, seed: u64) -> Simulation {
        let sim = Simulation::new(seed).with_tiny_sizes();
        for (name, bytes) in files {
            put_file(&sim, &Path::new(self.root).join(name), bytes).unwrap();
        }
        if self.is_disk_full {
            sim.set_capacity(sim.mount("/").used());
        }
        sim
    }

    fn open(self, sim: &Simulation, access: Access) -> Result<Db> {
        let options = Options::new().shards(2).memory(256 << 20).access(access);
        sim.open(if let Some(dir) = self.log_dir { options.log_dir(dir) } else { options }, self.dir)
    }

    fn rows(self, sim: &Simulation, access: Access) -> Rows {
        let db = self.open(sim, access).unwrap();
        let of = |name: String| (name.clone(), contents::rows(db.table(&name).unwrap().iter()));
        db.table_names().into_iter().map(of).collect()
    }

    /// Opens, deletes and closes, as far as it can. Says whether the delete was acknowledged.
    fn upgrade(self, sim: &Simulation, key: &[u8]) -> bool {
        let Ok(db) = self.open(sim, Access::Write) else { return false };
        let is_acknowledged = db.table(self.table).and_then(|table| table.delete(key)).is_ok();
        // The first edit is part of the upgrade too, and either may meet the fault.
        let _ = (db.flush(), db.close());
        is_acknowledged
    }

    fn format_version(self, sim: &Simulation) -> u8 {
        let mut format_version = 0;
        sim.damage(Path::new(self.dir).join("MANIFEST"), |bytes| format_version = bytes[8]);
        format_version
    }

    fn try_each_fault_at_each_request(self) {
        let mut files = written_by("0.1.0");
        files
            .retain(|name, _| name.iter().next().is_some_and(|top| self.dir.contains(top.to_str().unwrap())));
        let before = self.rows(&self.machine(&files, 0), Access::Read);
        let mut after = before.clone();
        let (key, _) = after.get_mut(self.table).unwrap().remove(0);

        for fault in [Fault::PowerCut, Fault::Kill, Fault::IoError] {
            for request in 0.. {
                println!("{self:?}: {fault} at request {request}");
                let sim = self.machine(&files, request);
                sim.schedule(fault, request);
                let is_acknowledged = self.upgrade(&sim, &key);
                if sim.cancel() {
                    assert!(is_acknowledged && request > 20);
                    assert_eq!(
                        (self.format_version(&sim), self.rows(&sim, Access::Read)),
                        (2, after.clone())
                    );
                    break;
                }
                let found = self.rows(&sim, Access::Write);
                assert!(found == after || (found == before && !is_acknowledged));
                // What a reopening has shown must be durable.
                sim.inject(Fault::PowerCut);
                assert!(self.rows(&sim, Access::Read) == found);
                assert_eq!(sim.examiner().verify(self.dir).unwrap().findings, []);

                sim.set_capacity(u64::MAX);
                assert!(self.upgrade(&sim, &key) && self.format_version(&sim) == 2);
                assert!(self.rows(&sim, Access::Read) == after);
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_database_that_was_closed() {
    CLOSED.try_each_fault_at_each_request();
}

#[test]
#[ignore = "slow"]
fn a_database_with_an_unflushed_log() {
    KILLED.try_each_fault_at_each_request();
}

#[test]
fn a_checkpoint() {
    Case { dir: "/apart/checkpoint", ..CLOSED }.try_each_fault_at_each_request();
}

#[test]
#[ignore = "slow"]
fn a_database_on_a_full_disk() {
    Case { is_disk_full: true, ..KILLED }.try_each_fault_at_each_request();
}

#[test]
#[ignore = "slow"]
fn a_database_that_has_moved_with_its_log() {
    MOVED.try_each_fault_at_each_request();
}

#[test]
fn the_manifest_and_runs_stay_as_they_are_until_the_first_write() {
    let is_data = |name: &Path| name.extension().is_some_and(|kind| kind == "run" || kind == "blob");
    for dir in ["everything", "apart/checkpoint"] {
        let copy = copy_of(&written_by("0.1.0"));
        let dir = copy.path().join(dir);
        let kept = || {
            let mut files = read_files(&dir);
            files.retain(|name, _| is_data(name) || name.ends_with("MANIFEST"));
            files
        };
        let before = kept();
        let db = Db::open(&dir).unwrap();
        for name in db.table_names() {
            contents::rows(db.table(&name).unwrap().iter());
        }
        db.close().unwrap();
        assert!(kept() == before, "{dir:?}");

        let db = Db::open(&dir).unwrap();
        db.table("new").unwrap();
        assert_eq!(std::fs::read(dir.join("MANIFEST")).unwrap()[8], 2);
    }
}

#[test]
fn recording_a_moved_log_keeps_format_version_1() {
    let sim = MOVED.machine(&written_by("0.1.0"), 0);
    let rows = MOVED.rows(&sim, Access::Write);
    assert_eq!(MOVED.format_version(&sim), 1);
    assert!(Case { log_dir: None, ..MOVED }.rows(&sim, Access::Read) == rows);
}
