//! The ways to read a database that holds the rows `0..rows`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Throughput;
use crate::dataset::{self, FIRST_ABSENT, KEY_LEN, Key};
use crate::engines::{Engine, Reader};
use crate::system::threads::race;

/// The rows read after each seek.
pub const SEEK_ROWS: usize = 50;
/// The keys in each call of `get_many`.
const MANY_KEYS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum RandomRead {
    Present,
    Absent,
    Seek,
}

/// An engine and what it should hold.
#[derive(Clone, Copy)]
pub struct Loaded<'a> {
    pub engine: &'a dyn Engine,
    pub rows: u64,
    pub value_len: usize,
}

/// Fails unless there is a value, and it is the key's.
pub fn check_present(key: &Key, value: Option<&[u8]>, value_len: usize) -> Result<()> {
    dataset::check(key, value.with_context(|| format!("key {key:02x?} is missing"))?, value_len)
}

pub fn get_present(reader: &mut dyn Reader, row: u64, value_len: usize) -> Result<()> {
    reader.get(&dataset::key(row), &mut |key, value| check_present(key, value, value_len))
}

/// Fails unless the engine holds these rows.
pub fn verify(engine: &dyn Engine, rows: impl IntoIterator<Item = u64>, value_len: usize) -> Result<()> {
    let mut reader = engine.reader()?;
    rows.into_iter().try_for_each(|row| get_present(&mut *reader, row, value_len))
}

/// Hands each row to `check`, and checks their order. Returns the first key and the number of rows.
fn scan(
    reader: &mut dyn Reader,
    (from, limit): (&Key, usize),
    is_hashed: bool,
    check: impl Fn(&Key, &[u8]) -> Result<()>,
) -> Result<(Option<Key>, u64)> {
    let (mut first, mut previous, mut count): (Option<Key>, u128, u64) = (None, 0, 0);
    reader.scan(from, limit, &mut |key, value| {
        let key: &Key = key.try_into().context("a scan gave a key of the wrong length")?;
        let position = u128::from_be_bytes(*key);
        ensure!(previous < position || count == 0 || is_hashed, "a scan gave key {key:02x?} out of order");
        first.get_or_insert(*key);
        previous = position;
        count += 1;
        check(key, value)
    })?;
    Ok((first, count))
}

/// Reads up to `limit` rows from a key that must be there.
pub fn seek(
    reader: &mut dyn Reader,
    from: &Key,
    limit: usize,
    check: impl Fn(&Key, &[u8]) -> Result<()>,
) -> Result<()> {
    let (first, _) = scan(reader, (from, limit), false, check)?;
    ensure!(first == Some(*from), "a seek to key {from:02x?} landed on {first:02x?}");
    Ok(())
}

/// Scans the whole table, which must have this many rows.
pub(super) fn scan_all(
    engine: &dyn Engine,
    rows: u64,
    check: impl Fn(&Key, &[u8]) -> Result<()>,
) -> Result<()> {
    let (_, seen) = scan(&mut *engine.reader()?, (&[0; KEY_LEN], usize::MAX), engine.is_hashed(), check)?;
    ensure!(seen == rows, "a full scan gave {seen} rows of {rows}");
    Ok(())
}

impl Loaded<'_> {
    /// Reads uniformly random keys on each of `threads`. Runs with different seeds read different keys.
    pub fn random(
        self,
        kind: RandomRead,
        threads: usize,
        duration: Duration,
        seed: u64,
    ) -> Result<Throughput> {
        let reads_per_clock_check: usize = ((1 << 20) / self.value_len.max(1)).clamp(1, 64);
        let (counts, elapsed) = race(threads, |thread, start| {
            let mut reader = self.engine.reader()?;
            let mut rows = dataset::random_below(self.rows, seed << 32 | thread as u64);
            let mut count: u64 = 0;
            while count == 0 || start.elapsed() < duration {
                rows.by_ref()
                    .take(reads_per_clock_check)
                    .try_for_each(|row| self.read(&mut *reader, kind, row))?;
                count += reads_per_clock_check as u64;
            }
            Ok(count)
        })?;
        Ok(Throughput { count: counts.iter().sum(), elapsed })
    }

    fn read(self, reader: &mut dyn Reader, kind: RandomRead, row: u64) -> Result<()> {
        match kind {
            RandomRead::Present => get_present(reader, row, self.value_len),
            RandomRead::Absent => reader.get(&dataset::key(FIRST_ABSENT + row), &mut |key, value| {
                ensure!(value.is_none(), "key {key:02x?} was never written, yet has a value");
                Ok(())
            }),
            RandomRead::Seek => seek(reader, &dataset::key(row), SEEK_ROWS, |key, value| {
                dataset::check(key, value, self.value_len)
            }),
        }
    }

    /// Scans the whole table on one thread: once, then again until `duration` has passed.
    pub fn full_scans(self, duration: Duration) -> Result<Throughput> {
        let start = Instant::now();
        let mut count: u64 = 0;
        while count == 0 || start.elapsed() < duration {
            scan_all(self.engine, self.rows, |key, value| dataset::check(key, value, self.value_len))?;
            count += self.rows;
        }
        Ok(Throughput { count, elapsed: start.elapsed() })
    }

    /// Reads `count` random keys on one thread, many to a call, stopping early after `duration`.
    pub fn get_many(self, count: usize, duration: Duration, seed: u64) -> Result<Throughput> {
        let keys: Vec<Key> = dataset::random_below(self.rows, seed).take(count).map(dataset::key).collect();
        let mut reader = self.engine.reader()?;
        let start = Instant::now();
        let mut count: u64 = 0;
        for keys in keys.chunks(MANY_KEYS) {
            reader.get_many(keys, &mut |key, value| {
                count += 1;
                check_present(key, value, self.value_len)
            })?;
            if start.elapsed() >= duration {
                break;
            }
        }
        Ok(Throughput { count, elapsed: start.elapsed() })
    }
}
