//! Skewed overwrites, reads among writes, and many tables.

use std::time::Instant;

use anyhow::{Context, Error, Result};
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::{self, Rows, VALUE_LEN};
use crate::drivers::reads::{self, RandomRead};
use crate::drivers::writes::{self, LOAD_BATCH};
use crate::drivers::{Limit, Plan, Throughput};
use crate::engines::{Layout, Tables};
use crate::report::{Latencies, Unit};
use crate::system::files;
use crate::system::threads::beside;

/// Writes these rows in batches from one thread, and flushes.
fn write_all(
    numbers: &[u64],
    write: impl Fn(&Rows) -> Result<()>,
    flush: impl Fn() -> Result<()>,
) -> Result<Throughput> {
    let (start, mut rows) = (Instant::now(), Rows::new(VALUE_LEN));
    numbers.chunks(LOAD_BATCH as usize).try_for_each(|numbers| write(rows.fill(numbers.iter().copied())))?;
    flush()?;
    Ok(Throughput { count: numbers.len() as u64, elapsed: start.elapsed() })
}

pub fn zipfian(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open_loaded()?, session.usual_rows());
    let ranks =
        Xoshiro256PlusPlus::seed_from_u64(1).sample_iter(Zipf::new(rows as f64, 0.99).map_err(Error::msg)?);
    let numbers: Vec<u64> = ranks.take(3 * rows as usize).map(|rank| rank as u64 - 1).collect();
    session
        .rate("3M overwrites of 1M rows", write_all(&numbers, |rows| store.write(rows), || store.flush())?);
    session.await_compactions()?;
    let table = session.table(&*store, rows);
    session.scans("scan after them", table)?;
    session.random("get after them", table, RandomRead::Present)?;
    store.close()?;
    session.line("space after them", Unit::Bytes, files::allocated_bytes(&session.case.dir) as f64);
    Ok(())
}

/// One thread reads while another loads: at a rate that both engines can hold, and then as fast as it can.
pub fn reads_during_writes(session: &mut Session) -> Result<()> {
    let (store, rows, time) = (session.open_loaded()?, session.usual_rows(), session.case.time * 5);
    for (what, rate) in [("200,000 rows/s", Some(2e5)), ("a full-speed load", None)] {
        let plan = Plan { first_row: session.fresh_rows(), limit: Limit::Time(time), value_len: VALUE_LEN };
        let write = || match rate {
            Some(rate) => writes::paced(&*store, plan, 1, LOAD_BATCH, rate),
            None => writes::load(&*store, plan, 1, LOAD_BATCH),
        };
        let read = |is_going: &(dyn Fn() -> bool + Sync)| {
            let (mut reader, mut latencies, start) = (store.reader()?, Latencies::default(), Instant::now());
            let mut began = start;
            for row in dataset::random_below(rows, plan.first_row) {
                reads::get_present(&mut *reader, row, VALUE_LEN)?;
                let ended = Instant::now();
                latencies.record(ended - std::mem::replace(&mut began, ended));
                if !is_going() {
                    break;
                }
            }
            Ok((Throughput { count: latencies.count(), elapsed: start.elapsed() }, latencies))
        };
        let ((gets, latencies), written) = beside(read, write)?;
        written.verify(&*store)?;
        let latency = Latencies::percentiles([&latencies]).context("no get was made")?;
        session.rate(&format!("get during {what}"), gets);
        session.line(&format!("get p99 during {what}"), Unit::Microseconds, latency.p99_us);
        session.line(&format!("get p99.9 during {what}"), Unit::Microseconds, latency.p999_us);
        if rate.is_none() {
            session.rate("that load", written.rows());
        }
    }
    store.close()
}

pub fn many_tables(session: &mut Session) -> Result<()> {
    let (count, rows) = (session.shrunk(1000) as usize, session.shrunk(500_000));
    let get = |tables: &dyn Tables, number: u64| {
        let key = dataset::key(dataset::scramble(number) % rows);
        tables.get(&key, &mut |key, value| reads::check_present(key, value, VALUE_LEN)).map(|()| 1)
    };
    let store = session.once("create 1,000", |session| session.open(MAIN, Layout::Tables(count)))?;
    let tables = store.tables(count)?;
    let numbers: Vec<u64> = (0..rows).collect();
    session.rate("load across them", write_all(&numbers, |rows| tables.write(rows), || tables.flush())?);
    session.await_compactions()?;
    (0..rows).try_for_each(|number| get(&*tables, number).map(drop))?;
    session.repeat("get across them", |number| get(&*tables, rows + number))?;
    drop(tables);
    session.once("close", |_| store.close())?;
    let reopen = |session: &Session| {
        let store = session.open(MAIN, Layout::Tables(count))?;
        get(&*store.tables(count)?, 0)?;
        Ok(store)
    };
    session.once("reopen and get", reopen)?.close()
}
