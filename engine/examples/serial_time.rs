//! Measures for how long commits hold what all writers need, which is what would bound them on many cores.
//!
//! `cargo run --release -p ringwood --features serial-time --example serial_time -- DIR`

use ringwood::{Batch, Commit, Db, Serial, Table};
use std::{collections::VecDeque, error::Error, path::Path, task::Waker};

const ROWS: u64 = 2_000_000;
const IN_FLIGHT: usize = 1024;

type Load = fn(&Db, &Table) -> ringwood::Result<u64>;

fn batch_of(table: &Table, rows: std::ops::Range<u64>) -> Batch {
    let mut batch = Batch::new();
    for row in rows {
        batch.put(
            table,
            u128::from(row).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_be_bytes(),
            [7; 100],
        );
    }
    batch
}

/// Keeps so many rows in flight, and registers a waker for each commit as a task would. Returns the commits.
fn pipelined(db: &Db, table: &Table, rows_per_commit: u64) -> ringwood::Result<u64> {
    let mut in_flight = VecDeque::<Commit>::new();
    for first in (0..ROWS).step_by(rows_per_commit as usize) {
        let mut commit = db.submit(batch_of(table, first..first + rows_per_commit))?;
        let _ = std::pin::Pin::new(&mut commit).poll(&mut std::task::Context::from_waker(Waker::noop()));
        in_flight.push_back(commit);
        if in_flight.len() * rows_per_commit as usize > IN_FLIGHT {
            in_flight.pop_front().map(|oldest| oldest.wait()).transpose()?;
        }
    }
    db.sync().map(|_| ROWS / rows_per_commit)
}

fn deferred(db: &Db, table: &Table) -> ringwood::Result<u64> {
    (0..ROWS).try_for_each(|row| db.write_deferred(batch_of(table, row..row + 1)).map(drop))?;
    db.sync().map(|_| ROWS)
}

fn main() -> Result<(), Box<dyn Error>> {
    let parent = std::env::args().nth(1).ok_or("give a directory")?;
    (0..ROWS).for_each(|_| drop(Serial::Nothing.time(())));
    let cost_of_timing = Serial::Nothing.take_total().1.as_nanos() as f64 / ROWS as f64;
    let loads: [(&str, Load); 3] = [
        ("one row, durable", |db, table| pipelined(db, table, 1)),
        ("one row, deferred", deferred),
        ("500 rows, durable", |db, table| pipelined(db, table, 500)),
    ];
    println!(
        "{:18} {:>10} {:>10} {:>10}   ns a commit, less {cost_of_timing:.0} for each timing",
        "", "queue", "wakers", "log"
    );
    for (name, load) in loads {
        let dir = tempfile::tempdir_in(Path::new(&parent))?;
        let db = Db::open(dir.path())?;
        let table = db.table("rows")?;
        let kinds = [Serial::Queue, Serial::Wakers, Serial::Log];
        kinds.iter().for_each(|kind| _ = kind.take_total());
        let commits = load(&db, &table)? as f64;
        let [queue, wakers, log] = kinds
            .map(Serial::take_total)
            .map(|(holds, time)| (time.as_nanos() as f64 - holds as f64 * cost_of_timing) / commits);
        println!("{name:18} {queue:10.1} {wakers:10.1} {log:10.1}");
    }
    Ok(())
}
