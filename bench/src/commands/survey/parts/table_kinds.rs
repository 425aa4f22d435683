//! Tables with history, with types, and with an ordered index. RocksDB runs only beside the last.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ringwood::key::{FixedLong, VarString};
use ringwood::{Batch, Db, Seq, TableOptions, TypedTable};

use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::{self, Rows, VALUE_LEN};
use crate::drivers::reads::{RandomRead, SEEK_ROWS};
use crate::drivers::{Throughput, calls, writes};
use crate::engines::{EngineKind, Layout, Walk, open_db};

fn open_if_ringwood(session: &Session) -> Result<Option<Db>> {
    let is_ringwood = session.case.engine == EngineKind::Ringwood;
    is_ringwood.then(|| open_db(&session.case.dir.join(MAIN), &session.settings)).transpose()
}

/// Commits batches of the usual size, to which `put` adds each row.
fn load(db: &Db, rows: Range<u64>, mut put: impl FnMut(&mut Batch, u64)) -> Result<Throughput> {
    let start = Instant::now();
    for first in rows.clone().step_by(writes::LOAD_BATCH as usize) {
        let mut batch = Batch::new();
        (first..rows.end.min(first + writes::LOAD_BATCH)).for_each(|row| put(&mut batch, row));
        db.write(batch)?;
    }
    db.flush()?;
    Ok(Throughput { count: rows.end - rows.start, elapsed: start.elapsed() })
}

pub fn history(session: &mut Session) -> Result<()> {
    let Some(db) = open_if_ringwood(session)? else { return Ok(()) };
    let table = db.table_with("rows", TableOptions::new().history(Duration::from_secs(86_400)))?;
    let (rows, mut row) = (session.shrunk(200_000), Rows::new(VALUE_LEN));
    let mut write = |version: u64| {
        load(&db, 0..rows, |batch, number| {
            row.fill_version(number, version).iter().for_each(|(key, value)| batch.put(&table, key, value));
        })
    };
    write(1)?;
    let then: Seq = db.snapshot().seq();
    session.rate("overwrite rows", write(2)?);
    let is_old = |key: &[u8], value: &[u8]| {
        ensure!(dataset::version_of(key.try_into()?, value, VALUE_LEN)? == 1, "the past has a later value");
        Ok(1)
    };
    let (past, key) = (table.as_of(then)?, |number: u64| dataset::key(dataset::scramble(number) % rows));
    session.repeat("as_of", |_| Ok(table.as_of(then).map(|_| 1)?))?;
    session.repeat("scan of the past", |_| {
        past.iter().map(|row| row.map(|(key, value)| is_old(&key, &value))?).sum()
    })?;
    session.repeat("get of the past", |number| {
        is_old(&key(number), &past.get(key(number))?.context("a row is missing")?)
    })?;
    session.repeat("revisions of a key", |number| {
        ensure!(
            table.revisions(key(number))?.collect::<Result<Vec<_>, _>>()?.len() == 2,
            "a revision is missing"
        );
        Ok(1)
    })?;
    Ok(db.close()?)
}

pub fn typed(session: &mut Session) -> Result<()> {
    const NAME: &str = "sensor";
    let Some(db) = open_if_ringwood(session)? else { return Ok(()) };
    let table: TypedTable<(VarString, FixedLong), (u64, String)> =
        db.typed_table("rows", TableOptions::new())?;
    let (rows, text) = (session.usual_rows(), "x".repeat(VALUE_LEN));
    let key = |row: u64| (NAME, dataset::scramble(row) as i64);
    session.rate(
        "load",
        load(&db, 0..rows, |batch, row| batch.typed(&table).put(key(row), &(row, text.clone())))?,
    );
    session.repeat("iter", |_| {
        let check = |row: ringwood::Result<((String, i64), (u64, String))>| {
            let ((_, number), (row, _)) = row?;
            ensure!(number == key(row).1, "row {row} has the wrong key");
            Ok(1)
        };
        table.iter().map(check).sum()
    })?;
    session.repeat("get", |number| {
        let row = dataset::scramble(number) % rows;
        ensure!(
            table.get(key(row))?.is_some_and(|value| value.0 == row && value.1 == text),
            "row {row} is wrong"
        );
        Ok(1)
    })?;
    session.repeat("put", |row| Ok(table.put(key(row), &(row, text.clone())).map(|_| 1)?))?;
    Ok(db.close()?)
}

pub fn indexed(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open(MAIN, Layout::Indexed)?, session.usual_rows());
    session.rate("load", session.load(&*store, rows)?);
    session.repeat("scan in key order", |_| {
        calls::walk_exactly(&*store, Walk::Range(&[0], &[0xff; 17]), rows)
    })?;
    session.random("get", session.table(&*store, rows), RandomRead::Present)?;
    session.repeat("range, 50 rows", |number| {
        calls::walk(&*store, Walk::Range(&dataset::key(number % rows), &[0xff; 17]), SEEK_ROWS).map(|_| 1)
    })?;
    store.close()
}
