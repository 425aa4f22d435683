//! The work that leaves nothing behind: reads, snapshots, checkpoints, passing tables and the feed.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use ringwood::{Access, Batch, Db, ErrorKind, Iter, Table, Value};

use super::database::options;
use super::script::key;
use crate::dataset::{self, Rows, VALUE_LEN};

/// The row may have been deleted.
pub fn get(table: &Table, row: u64) -> Result<()> {
    let key = key(row);
    table.get_with(key, |value| dataset::version_of(&key, value, VALUE_LEN))?.transpose().map(drop)
}

/// Checks up to 100 rows and their order.
fn read(rows: Iter) -> Result<Vec<(Value, Value)>> {
    let rows: Vec<(Value, Value)> = rows.take(100).collect::<Result<_, _>>()?;
    ensure!(rows.is_sorted_by(|earlier, later| earlier.0 < later.0), "a scan gave rows out of order");
    for (key, value) in &rows {
        dataset::version_of(key[..].try_into()?, value, VALUE_LEN)?;
    }
    Ok(rows)
}

pub fn scan(table: &Table, row: u64) -> Result<()> {
    read(table.range(key(row)..)).map(drop)
}

pub fn hold_snapshot(db: &Db, table: &Table, row: u64, time: Duration) -> Result<()> {
    let snapshot = db.snapshot();
    let before = read(snapshot.range(table, key(row)..))?;
    thread::sleep(time);
    ensure!(read(snapshot.range(table, key(row)..))? == before, "a snapshot changed");
    Ok(())
}

/// Makes a checkpoint inside `parent`, reads from it, and removes it with whatever an earlier life left there.
pub fn checkpoint(db: &Db, table: &Table, row: u64, parent: &Path) -> Result<()> {
    fs::create_dir_all(parent)?;
    let dir = tempfile::tempdir_in(parent)?.keep().join("copy");
    db.checkpoint(&dir)?;
    let copy = options(ringwood::limits::MIN_MEMORY).access(Access::Read).open(dir)?;
    scan(&copy.table(table.name())?, row)?;
    copy.close()?;
    Ok(fs::remove_dir_all(parent)?)
}

/// Replaces one of a few tables by a new one with rows.
pub fn replace_table(db: &Db, round: u64) -> Result<()> {
    let name = format!("passing-{}", round % 4);
    db.drop_table(&name)?;
    let (table, mut batch) = (db.table(&name)?, Batch::new());
    ensure!(table.iter().next().is_none(), "a new table has rows");
    Rows::new(VALUE_LEN).fill(0..500).iter().for_each(|(key, value)| batch.put(&table, key, value));
    Ok(db.write(batch).map(drop)?)
}

/// Reads the feed for as long as it keeps up, which must skip no commit.
pub fn follow(db: &Db) -> Result<()> {
    let mut feed = db.changes(db.durable_seq())?;
    loop {
        thread::sleep(Duration::from_millis(20));
        let mut last = u64::from(feed.seq());
        for batch in &mut feed {
            if batch.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotRetained) {
                return Ok(());
            }
            last += 1;
            ensure!(u64::from(batch?.seq) == last, "the feed skipped commit {last}");
        }
    }
}
