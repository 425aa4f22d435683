//! Few rows and many, little memory, and keys and values from the shortest to the longest.

use anyhow::Result;

use super::opening;
use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::KEY_LEN;
use crate::drivers::reads::RandomRead;
use crate::engines::{Engine, Layout, Rekeyed, Tuning};
use crate::report::Unit;
use crate::system::{counters, files};

pub fn rows(session: &mut Session, rows: u64) -> Result<()> {
    let store = session.open(MAIN, Layout::Plain)?;
    session.rate("load", session.load(&*store, rows)?);
    let table = session.table(&*store, rows);
    session.scans("scan", table)?;
    session.random("get", table, RandomRead::Present)?;
    session.random("get absent", table, RandomRead::Absent)?;
    session.random("seek, 50 rows", table, RandomRead::Seek)?;
    store.close()?;
    session.line("space", Unit::Bytes, files::allocated_bytes(&session.case.dir) as f64);
    session.line("peak memory", Unit::Bytes, counters::peak_resident()? as f64);
    session.once("reopen and get", |session| opening::open_and_get(session, MAIN, rows))?.close()
}

pub fn huge(session: &mut Session) -> Result<()> {
    // A cache of gigabytes takes longer to reach its steady state.
    session.case.time *= 10;
    rows(session, session.case.huge_rows)
}

pub fn budget(session: &mut Session) -> Result<()> {
    session.settings.tuning = Tuning::Budget(256 << 20);
    session.case.time *= 3;
    rows(session, session.shrunk(5_000_000))
}

pub fn keys(session: &mut Session, key_len: usize) -> Result<()> {
    let store = session.open(MAIN, Layout::Plain)?;
    write_and_read(session, &Rekeyed { store: &*store, key_len }, key_len)?;
    store.close()
}

pub fn values(session: &mut Session, value_len: usize) -> Result<()> {
    session.settings.value_len = value_len;
    let store = session.open(MAIN, Layout::Plain)?;
    write_and_read(session, &*store, KEY_LEN)?;
    store.close()
}

/// A million rows, or as many as fit in 384 MiB.
fn write_and_read(session: &mut Session, engine: &dyn Engine, key_len: usize) -> Result<()> {
    let fitting = (384 << 20) / (key_len + session.settings.value_len) as u64;
    let rows = session.shrunk(fitting.min(1_000_000));
    session.rate("load", session.load(engine, rows)?);
    session.scans("scan", session.table(engine, rows))?;
    session.random("get", session.table(engine, rows), RandomRead::Present)
}
