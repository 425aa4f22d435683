//! The calls that read, each on one thread.

use std::hint::black_box;

use anyhow::{Result, ensure};

use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::{self, Key, VALUE_LEN};
use crate::drivers::reads::{self, RandomRead, SEEK_ROWS};
use crate::drivers::{Limit, Plan, calls, writes};
use crate::engines::{Get, Layout, Store, Walk};

fn random_key(rows: u64, number: u64) -> Key {
    dataset::key(dataset::scramble(number) % rows)
}

/// Lines for walks over the whole table.
fn whole_walks(session: &mut Session, store: &dyn Store, walks: &[(&str, Walk)]) -> Result<()> {
    let rows = session.usual_rows();
    walks
        .iter()
        .try_for_each(|&(title, how)| session.repeat(title, |_| calls::walk_exactly(store, how, rows)))
}

/// One walk of up to `limit` rows, of which there must be at least one.
fn short_walk(store: &dyn Store, how: Walk, limit: usize) -> Result<u64> {
    ensure!(calls::walk(store, how, limit)? > 0, "a walk missed a row");
    Ok(1)
}

pub fn forward(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open_loaded()?, session.usual_rows());
    let walks = [
        ("cursor next", Walk::Cursor),
        ("iter", Walk::Iter),
        ("stream", Walk::Stream),
        ("snapshot iter", Walk::Snapshot),
    ];
    whole_walks(session, &*store, &walks)?;

    let table = session.table(&*store, rows);
    session.warm("get_with", |time, seed| table.random(RandomRead::Present, 1, time, seed))?;
    let gets = [
        ("get", Get::Owned),
        ("get_async", Get::Async),
        ("get_many", Get::Many),
        ("snapshot get", Get::Snapshot),
    ];
    for (title, how) in gets {
        session.repeat(title, |number| {
            let keys: Vec<Key> = dataset::random_below(rows, number).take(256).map(dataset::key).collect();
            store.get_each(how, &keys, &mut |key, value| reads::check_present(key, value, VALUE_LEN))?;
            Ok(keys.len() as u64)
        })?;
    }

    let mut reader = store.reader()?;
    session.repeat("cursor seek", |number| {
        reads::seek(&mut *reader, &random_key(rows, number), 1, |key, value| {
            dataset::check(key, value, VALUE_LEN)
        })?;
        Ok(1)
    })?;
    drop(reader);
    for (title, limit) in [("range, first row", 1), ("range, 50 rows", SEEK_ROWS)] {
        session.repeat(title, |number| {
            short_walk(&*store, Walk::Range(&random_key(rows, number), &[0xff; 17]), limit)
        })?;
    }
    session.repeat("prefix of 2 bytes", |number| {
        short_walk(&*store, Walk::Prefix(&random_key(rows, number)[..2]), usize::MAX)
    })?;
    session.repeat("new iter, first row", |_| short_walk(&*store, Walk::Iter, 1))?;
    session.repeat("new cursor, first row", |_| short_walk(&*store, Walk::Cursor, 1))?;
    session.repeat("snapshot", |_| {
        black_box(store.position());
        Ok(1)
    })?;
    store.close()
}

pub fn reverse(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open_loaded()?, session.usual_rows());
    whole_walks(session, &*store, &[("cursor prev", Walk::CursorBack), ("iter reversed", Walk::Reversed)])?;
    session.repeat("seek, 50 rows back", |number| {
        short_walk(&*store, Walk::BackFrom(&random_key(rows, number)), SEEK_ROWS)
    })?;
    session.repeat("new iter, last row", |_| short_walk(&*store, Walk::Reversed, 1))?;
    session.write(&*store, rows / 5)?;
    whole_walks(session, &*store, &[("cursor prev, a fifth unflushed", Walk::CursorBack)])?;
    store.close()
}

pub fn feed(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open(MAIN, Layout::Followed)?, session.shrunk(200_000));
    session.write(&*store, 1)?;
    let start = store.position();
    writes::load(&*store, Plan { first_row: 1, limit: Limit::Rows(rows), value_len: VALUE_LEN }, 1, 100)?;
    session.repeat("rows, in commits of 100", |_| {
        let mut seen = 0;
        store.changes(start, &mut |key, value| {
            seen += 1;
            dataset::check(key.try_into()?, value, VALUE_LEN)
        })?;
        ensure!(seen == rows, "the feed gave {seen} rows of {rows}");
        Ok(rows)
    })?;
    store.close()
}
