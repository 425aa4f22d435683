//! Durably writes a million rows, each in its own commit; reopens; reads them back; prints the rates.
//!
//! It works in a folder that it makes and removes, inside the directory given or else the current one.

use ringwood::{Batch, Commit, Db};
use std::{
    collections::VecDeque,
    error::Error,
    io::{self, Write},
    time::Instant,
};

const ROWS: u64 = 1_000_000;
const IN_FLIGHT: usize = 1024;

/// Scattered, so that the rows do not arrive in order.
fn key(row: u64) -> [u8; 16] {
    u128::from(row).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_be_bytes()
}

fn value(row: u64) -> [u8; 100] {
    let mut value = [b'.'; 100];
    value[..16].copy_from_slice(&key(!row));
    value
}

fn report(what: &str, start: Instant) -> io::Result<()> {
    let seconds = start.elapsed().as_secs_f64();
    writeln!(io::stdout(), "{what} {ROWS} rows in {seconds:.2} s: {:.0} rows/s", ROWS as f64 / seconds)
}

fn main() -> Result<(), Box<dyn Error>> {
    // Not the system's temporary directory, which may be in memory, where a sync costs nothing.
    let dir = tempfile::tempdir_in(std::env::args_os().nth(1).unwrap_or(".".into()))?;
    let db = Db::open(&dir)?;
    let (table, stats) = (db.table("rows")?, db.stats());
    let caching = if stats.direct_io { "O_DIRECT" } else { "the page cache" };
    writeln!(io::stdout(), "{} shards, {}, {caching}", stats.shards, stats.io_path)?;

    let (start, mut in_flight) = (Instant::now(), VecDeque::<Commit>::new());
    for row in 0..ROWS {
        if in_flight.len() == IN_FLIGHT {
            in_flight.pop_front().map(|oldest| oldest.wait()).transpose()?;
        }
        let mut batch = Batch::new();
        batch.put(&table, key(row), value(row));
        in_flight.push_back(db.submit(batch)?);
    }
    for commit in in_flight {
        commit.wait()?;
    }
    report("durably wrote", start)?;
    db.close()?;

    let start = Instant::now();
    let table = Db::open(&dir)?.table("rows")?;
    for row in 0..ROWS {
        if table.get(key(row))?.as_deref() != Some(&value(row)) {
            return Err(format!("row {row} did not read back").into());
        }
    }
    report("reopened and read back", start)?;
    Ok(())
}
