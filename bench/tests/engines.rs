//! The drivers against every engine in this build.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use ringwood_bench::dataset::{Rows, VALUE_LEN};
use ringwood_bench::drivers::reads::{self, Loaded, RandomRead};
use ringwood_bench::drivers::values::Passes;
use ringwood_bench::drivers::ycsb::{Operation, Popularity, ScanLengths, Session, Workload};
use ringwood_bench::drivers::{Limit, Plan, writes};
use ringwood_bench::engines::{Durability, Engine, EngineKind, Reader, RingwoodFlags, Settings, Tuning};

fn open(kind: EngineKind, dir: &Path) -> Box<dyn Engine> {
    let (durability, tuning) = (Durability::Synced, Tuning::Budget(64 << 20));
    kind.open(dir, &Settings { durability, tuning, value_len: VALUE_LEN, ringwood: RingwoodFlags::default() })
        .unwrap()
}

fn plan(first_row: u64, rows: u64) -> Plan {
    Plan { first_row, limit: Limit::Rows(rows), value_len: VALUE_LEN }
}

#[test]
fn every_way_of_writing_stores_exactly_its_rows() {
    for kind in EngineKind::built() {
        let dir = tempfile::tempdir().unwrap();
        let engine = open(kind, dir.path());
        let runs = [
            writes::blocking(&*engine, plan(0, 100), 3, 7),
            writes::tasks(&*engine, plan(100, 100), 16),
            writes::paced(&*engine, plan(200, 100), 2, 10, 1e5),
            match engine.pipeline() {
                Some(mut pipeline) => writes::pipelined(&mut *pipeline, plan(300, 100), 16, 1),
                None => writes::blocking(&*engine, plan(300, 100), 1, 1),
            },
        ];
        for written in runs.map(Result::unwrap) {
            assert_eq!(written.rows().count, 100, "{kind:?}");
            written.verify(&*engine).unwrap();
        }
        engine.flush().unwrap();
        engine.close().unwrap();

        let engine = open(kind, dir.path());
        let table = Loaded { engine: &*engine, rows: 400, value_len: VALUE_LEN };
        assert_eq!(table.full_scans(Duration::ZERO).unwrap().count, 400, "{kind:?}");
        assert_eq!(table.get_many(300, Duration::MAX, 0).unwrap().count, 300, "{kind:?}");
        for read in [RandomRead::Present, RandomRead::Absent, RandomRead::Seek] {
            table.random(read, 2, Duration::ZERO, 0).unwrap();
        }
        engine.close().unwrap();
    }
}

#[test]
fn reads_fail_when_the_data_is_not_what_was_promised() {
    let dir = tempfile::tempdir().unwrap();
    let engine = open(EngineKind::Ringwood, dir.path());
    writes::blocking(&*engine, plan(0, 50), 1, 50).unwrap();

    assert!(reads::verify(&*engine, [50], VALUE_LEN).is_err());
    let half_missing = Loaded { engine: &*engine, rows: 100, value_len: VALUE_LEN };
    let wrong_values = Loaded { rows: 50, value_len: VALUE_LEN + 2, ..half_missing };
    for table in [half_missing, wrong_values] {
        assert!(table.full_scans(Duration::ZERO).is_err());
        assert!(table.get_many(64, Duration::MAX, 0).is_err());
        assert!(table.random(RandomRead::Present, 1, Duration::ZERO, 0).is_err());
        assert!(table.random(RandomRead::Seek, 1, Duration::ZERO, 0).is_err());
    }
}

#[test]
fn each_pass_replaces_every_large_value() {
    let passes = Passes { rows: 20, value_len: 16 << 10, threads: 3, batch: 3 };
    for kind in EngineKind::built() {
        let dir = tempfile::tempdir().unwrap();
        let engine = open(kind, dir.path());
        for version in 0..2 {
            assert!(passes.verify(&*engine, version).is_err(), "{kind:?}");
            passes.write(&*engine, version).unwrap();
            passes.verify(&*engine, version).unwrap();
        }
        engine.close().unwrap();
    }
}

fn workload(mix: [f64; 5]) -> Workload {
    Workload {
        mix,
        popularity: Popularity::Latest,
        scan_lengths: ScanLengths::Uniform(1..=10),
        records: 50,
        value_len: VALUE_LEN,
        is_ordered: false,
        clients: 3,
        rate: None,
        limit: Limit::Rows(200),
    }
}

#[test]
fn every_engine_passes_a_mix_of_all_operations() {
    for kind in EngineKind::built() {
        let dir = tempfile::tempdir().unwrap();
        let (engine, workload) = (open(kind, dir.path()), workload([1.0; 5]));
        writes::blocking(&*engine, plan(0, 50), 1, 50).unwrap();
        let mut session = Session::new(&*engine, &workload);
        let outcome = session.run(workload.limit).unwrap();
        assert_eq!(outcome.operations().count, 200, "{kind:?}");
        assert!(Operation::ALL.iter().all(|&operation| outcome.latency_of(operation).is_some()));
        session.scan_all().unwrap();
        engine.close().unwrap();
    }
}

/// Acknowledges writes and stores none.
struct Forgetful(Box<dyn Engine>);

impl Engine for Forgetful {
    fn write(&self, _: &Rows) -> Result<()> {
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        self.0.reader()
    }
}

#[test]
fn a_workload_fails_on_an_engine_that_loses_writes() {
    let dir = tempfile::tempdir().unwrap();
    let engine = Forgetful(open(EngineKind::Ringwood, dir.path()));
    writes::blocking(&*engine.0, plan(0, 50), 1, 50).unwrap();
    for (mix, cause) in
        [([0.0, 1.0, 0.0, 0.0, 0.0], "before an acknowledged"), ([0.0, 0.0, 1.0, 0.0, 0.0], "of 250")]
    {
        let workload = workload(mix);
        let mut session = Session::new(&engine, &workload);
        let error = session.run(workload.limit).and_then(|_| session.scan_all()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
