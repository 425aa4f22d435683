//! Ringwood's hot paths, through its public interface: `cargo bench -p ringwood-bench --features criterion`.

use std::hint::black_box;
use std::path::Path;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ringwood::{Batch, Commit, Db, Options, Table};
use ringwood_bench::dataset::{self, FIRST_ABSENT, Rows, VALUE_LEN};
use ringwood_bench::system::files;
use tempfile::TempDir;

const BATCH_ROWS: u64 = 1000;
/// Few enough to stay in the memtables until flushed, too many for the CPU's inner caches.
const TABLE_ROWS: u64 = 100_000;

struct Fixture {
    table: Table,
    db: Db,
    /// Last, so that the database closes before its folder goes.
    _dir: TempDir,
}

impl Fixture {
    fn new() -> Self {
        // Not the system's temporary folder, which is often in memory, where a sync is free.
        let dir = files::scratch(Path::new(env!("CARGO_TARGET_TMPDIR"))).unwrap();
        let db = Options::new().memory(1 << 30).open(dir.path()).unwrap();
        Self { table: db.table("rows").unwrap(), db, _dir: dir }
    }

    fn batch<'a>(&self, rows: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> Batch {
        let mut batch = Batch::new();
        rows.into_iter().for_each(|(key, value)| batch.put(&self.table, key, value));
        batch
    }
}

fn writes(criterion: &mut Criterion) {
    let fixture = Fixture::new();
    let mut rows = Rows::new(VALUE_LEN);
    let mut group = criterion.benchmark_group("write");
    group.throughput(Throughput::Elements(BATCH_ROWS));

    rows.fill(0..BATCH_ROWS);
    group.bench_function("build a batch", |bencher| bencher.iter(|| fixture.batch(rows.iter())));

    let mut numbers = 0..;
    group.bench_function("pipelined single-row commits", |bencher| {
        bencher.iter(|| {
            rows.fill(numbers.by_ref().take(BATCH_ROWS as usize));
            let commits: Vec<Commit> =
                rows.iter().map(|row| fixture.db.submit(fixture.batch([row])).unwrap()).collect();
            commits.into_iter().map(|commit| commit.wait().unwrap()).max()
        });
    });
}

fn reads(criterion: &mut Criterion) {
    let fixture = Fixture::new();
    let mut rows = Rows::new(VALUE_LEN);
    for first in (0..TABLE_ROWS).step_by(BATCH_ROWS as usize) {
        fixture.db.write(fixture.batch(rows.fill(first..first + BATCH_ROWS).iter())).unwrap();
    }
    read_group(criterion, "memtable", &fixture.table);
    fixture.db.flush().unwrap();
    read_group(criterion, "cached runs", &fixture.table);
}

fn read_group(criterion: &mut Criterion, name: &str, table: &Table) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(1));
    for (name, first_row) in [("get present", 0), ("get absent", FIRST_ABSENT)] {
        let mut keys = dataset::random_below(TABLE_ROWS, 0).map(|row| dataset::key(first_row + row));
        group.bench_function(name, |bencher| {
            bencher.iter(|| assert_eq!(table.get(keys.next().unwrap()).unwrap().is_some(), first_row == 0));
        });
    }

    group.throughput(Throughput::Elements(TABLE_ROWS));
    group.bench_function("cursor scan", |bencher| {
        bencher.iter(|| {
            let mut cursor = table.cursor();
            let mut count = 0;
            while let Some(row) = cursor.next().unwrap() {
                black_box(row);
                count += 1;
            }
            assert_eq!(count, TABLE_ROWS);
        });
    });
}

criterion_group!(benches, writes, reads);
criterion_main!(benches);
