//! The calls that look after a database.

use anyhow::{Result, ensure};

use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::{Rows, VALUE_LEN};
use crate::drivers::{calls, writes};
use crate::engines::{Layout, Walk};

pub fn files(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open_loaded()?, session.usual_rows());
    session.write(&*store, rows / 5)?;
    session.once("flush of 200,000 rows", |_| store.flush())?;
    session.once("compact 1M rows, a fifth replaced", |_| store.compact())?;
    session.once("compact again", |_| store.compact())?;
    session.once("checkpoint of 1M rows", |session| store.checkpoint(&session.case.dir.join("copy")))?;
    calls::walk_exactly(&*session.open("copy", Layout::Plain)?, Walk::Cursor, rows)?;
    session.repeat("stats", |_| {
        ensure!(store.file_bytes()? > 0, "the statistics show no files");
        Ok(1)
    })?;
    session.repeat("flush of nothing", |_| store.flush().map(|()| 1))?;
    let mut row = Rows::new(VALUE_LEN);
    session.repeat("put and flush", |number| {
        store.write(row.fill([number])).and_then(|()| store.flush()).map(|()| 1)
    })?;
    store.close()?;

    let store = session.open("ingested", Layout::Plain)?;
    session.rate("ingestion, rows", writes::ingest(&*store, &session.case.dir, rows)?);
    store.close()
}

pub fn catalog(session: &mut Session) -> Result<()> {
    let mut store = session.open_aged(MAIN)?;
    let names: Vec<String> = (0..20).map(|number| number.to_string()).collect();
    session.once("create 20 tables", |_| names.iter().try_for_each(|name| store.create_table(name)))?;
    session.once("drop 20 tables", |_| names.iter().try_for_each(|name| store.drop_table(name)))?;
    store.close()
}
