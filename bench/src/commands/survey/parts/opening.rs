//! Opening and closing.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::commands::survey::case::{Case, Task};
use crate::commands::survey::session::Session;
use crate::dataset::VALUE_LEN;
use crate::drivers::{calls, reads};
use crate::engines::{Layout, Store, Walk};
use crate::system::worker;

/// The get keeps an engine from putting its recovery off.
pub fn open_and_get(session: &Session, database: &str, rows: u64) -> Result<Box<dyn Store>> {
    let store = session.open(database, Layout::Plain)?;
    reads::verify(&*store, rows.checked_sub(1), VALUE_LEN)?;
    Ok(store)
}

/// Lines for the median of five openings and of five closings.
fn cycle(session: &mut Session, what: &str, rows: u64, database: impl Fn(usize) -> String) -> Result<()> {
    let (mut openings, mut closings): (Vec<Duration>, Vec<Duration>) = Default::default();
    for round in 0..5 {
        let start = Instant::now();
        let store = open_and_get(session, &database(round), rows)?;
        let opened = Instant::now();
        store.close()?;
        closings.push(opened.elapsed());
        openings.push(opened - start);
    }
    for (verb, mut times) in [("open", openings), ("close", closings)] {
        times.sort_unstable();
        session.took(&format!("{verb}, {what}"), times[2]);
    }
    Ok(())
}

pub fn all(session: &mut Session) -> Result<()> {
    cycle(session, "new", 0, |round| round.to_string())?;
    cycle(session, "empty", 0, |round| round.to_string())?;
    for (what, rows) in [("1,000 rows", 1000), ("3M rows", session.shrunk(3_000_000))] {
        let store = session.open(what, Layout::Plain)?;
        session.load(&*store, rows)?;
        store.close()?;
        cycle(session, what, rows, |_| what.to_owned())?;
    }

    let rows = session.shrunk(300_000);
    let store = session.open("unflushed", Layout::Plain)?;
    session.write(&*store, rows)?;
    session
        .once("close with 300,000 rows unflushed, reopen", |session| {
            store.close().and_then(|()| open_and_get(session, "unflushed", rows))
        })?
        .close()?;

    worker::run(&Case {
        task: Task::Abandon { database: "abandoned".to_owned(), rows },
        ..session.case.clone()
    })?;
    let store =
        session.once("open, 300,000 rows in the log", |session| open_and_get(session, "abandoned", rows))?;
    calls::walk_exactly(&*store, Walk::Cursor, rows)?;
    store.close()
}
