//! The calls that write.

use anyhow::{Result, ensure};

use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::{self, Key, Rows, VALUE_LEN};
use crate::drivers::reads::{self, RandomRead};
use crate::drivers::{calls, transfers, writes};
use crate::engines::{Change, Durability, Layout, Store, Walk};

type Put = for<'a> fn(&'a [u8], &'a [u8]) -> Change<'a>;

pub fn puts(session: &mut Session) -> Result<()> {
    let store = session.open_aged(MAIN)?;
    let kinds: [(&str, Put); 3] = [
        ("put_async, 1 task", |key, value| Change::PutAsync(key, value)),
        ("put_with_ttl", |key, value| Change::PutWithTtl(key, value)),
        ("write_deferred and sync", |key, value| Change::PutThenSync(key, value)),
    ];
    for (title, put) in kinds {
        let (first_row, mut rows) = (session.fresh_rows(), Rows::new(VALUE_LEN));
        let mut last_row = first_row;
        session.repeat(title, |number| {
            last_row = first_row + number;
            rows.fill([last_row])
                .iter()
                .try_for_each(|(key, value)| store.change(put(key, value)))
                .map(|()| 1)
        })?;
        reads::verify(&*store, first_row..=last_row, VALUE_LEN)?;
    }
    session
        .writes("write, rows in batches of 100", &*store, |plan| writes::blocking(&*store, plan, 1, 100))?;
    session.commits(&*store)?;
    session.writes("write_async, 1,000 tasks", &*store, |plan| writes::tasks(&*store, plan, 1000))?;
    store.close()?;

    session.settings.durability = Durability::Deferred;
    let store = session.open("deferred", Layout::Plain)?;
    session.writes("write_deferred", &*store, |plan| writes::blocking(&*store, plan, 1, 1))?;
    store.close()
}

pub fn updates(session: &mut Session) -> Result<()> {
    let store = session.open_aged(MAIN)?;
    session.repeat("compare_and_swap", |number| {
        let before = number.checked_sub(1).map(u64::to_le_bytes);
        let expected = before.as_ref().map(|bytes| &bytes[..]);
        ensure!(store.compare_and_swap(b"swapped", expected, &number.to_le_bytes())?, "a swap was refused");
        Ok(1)
    })?;
    session.repeat("add", |number| {
        ensure!(store.add(b"counter", 1)? as u64 == number + 1, "the counter has lost count");
        Ok(1)
    })?;
    store.close()?;
    for (title, threads) in [("transact, 1 thread", 1), ("transact, 64 threads", 64)] {
        let accounts = session.case.engine.open_accounts(&session.case.dir.join(title), &session.settings)?;
        let done = transfers::run(&*accounts, session.shrunk(100_000), threads, session.case.time)?;
        session.rate(title, done.throughput);
    }
    Ok(())
}

pub fn deletes(session: &mut Session) -> Result<()> {
    let (store, rows) = (session.open_aged(MAIN)?, session.usual_rows());
    session.load(&*store, rows)?;
    session.warm_cache(session.table(&*store, rows))?;
    let mut keys: Vec<Key> = (0..rows).map(dataset::key).collect();
    keys.sort_unstable();

    // A thousand ranges, which cover the first half of each thousandth of the table.
    let chunks = keys.chunks_exact(keys.len().div_ceil(session.shrunk(1000) as usize).max(2));
    let ranges: Vec<&[Key]> = chunks.map(|keys| &keys[..=keys.len() / 2]).collect();
    let left = rows - ranges.iter().map(|range| range.len() as u64 - 1).sum::<u64>();
    session.once("delete_range, 1,000 times", |_| {
        ranges
            .iter()
            .try_for_each(|range| store.change(Change::DeleteRange(&range[0], &range[range.len() - 1])))
    })?;
    session.repeat("scan after them", |_| calls::walk_exactly(&*store, Walk::Cursor, left))?;
    session.repeat("get after them, half deleted", |number| {
        let draw = dataset::scramble(number) as usize;
        let range = ranges[draw % ranges.len()];
        is_absent(&*store, &range[(draw >> 32) % (range.len() - 1)])?;
        let kept = &range[range.len() - 1];
        store.lend(kept, &mut |value| reads::check_present(kept, value, VALUE_LEN)).map(|()| 2)
    })?;
    session.random("get absent after them", session.table(&*store, rows), RandomRead::Absent)?;

    session
        .repeat("delete", |number| store.change(Change::Delete(&dataset::key(number % rows))).map(|()| 1))?;
    is_absent(&*store, &dataset::key(0))?;
    session.once("delete_range of all, and a scan", |_| {
        store.change(Change::DeleteRange(&[], &[0xff; 17]))?;
        calls::walk_exactly(&*store, Walk::Cursor, 0)
    })?;
    store.close()
}

fn is_absent(store: &dyn Store, key: &Key) -> Result<()> {
    store.lend(key, &mut |value| {
        ensure!(value.is_none(), "key {key:02x?} was deleted, yet has a value");
        Ok(())
    })
}
