//! A uniform sample of a file's rows, in the file's order and in bounded memory.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ringwood::key::KeyLayout;

use super::fit::{self, Fit};
use crate::database::check_size;
use crate::input::{Rows, at_line};
use crate::output::messages::{self, counted};

const MOST_ROWS: usize = 50_000;
const MOST_KEY_BYTES: usize = 16 << 20;

pub struct Sample {
    /// How many rows with a key the file has.
    pub(super) total: u64,
    /// At least one.
    pub(super) kept: Vec<Kept>,
    /// The layouts that suit every key of the file, kept or not.
    pub(super) layouts: Vec<KeyLayout>,
}

pub(super) struct Kept {
    pub key: Vec<String>,
    pub value_bytes: usize,
}

impl Kept {
    fn key_bytes(&self) -> usize {
        self.key.iter().map(String::len).sum()
    }
}

impl Sample {
    pub fn take(rows: &mut dyn Rows) -> Result<Self> {
        // A fixed seed gives one file one answer. Taking every nth row would fall in step with its patterns.
        let mut random = Rng::with_seed(0);
        let (mut kept, mut fits) = (Vec::<Kept>::new(), Vec::<Fit>::new());
        let (mut total, mut empty, mut one_in, mut key_bytes) = (0_u64, 0_u64, 1_u64, 0_usize);
        let mut missing_key = None;
        while let Some(row) = rows.next_row()? {
            if row.key.iter().any(|cell| cell.is_empty()) {
                empty += 1;
                missing_key = missing_key.or(row.missing_key);
                continue;
            }
            total += 1;
            if fits.is_empty() {
                fits.resize_with(row.key.len(), Fit::new);
            }
            ensure!(row.key.len() == fits.len(), "{}: The key's number of parts changes.", at_line(row.line));
            for (fit, cell) in fits.iter_mut().zip(&row.key) {
                check_size(cell, &row.value).with_context(|| at_line(row.line))?;
                fit.see(str::from_utf8(cell)?, row.line);
            }
            if random.u64(..one_in) == 0 {
                let key = row.key.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
                let row = Kept { key, value_bytes: row.value.len() };
                key_bytes += row.key_bytes();
                kept.push(row);
            }
            if kept.len() > MOST_ROWS || key_bytes > MOST_KEY_BYTES {
                kept.retain(|_| random.bool());
                key_bytes = kept.iter().map(Kept::key_bytes).sum();
                one_in *= 2;
            }
        }
        ensure!(!kept.is_empty(), missing_key.unwrap_or_else(|| "It has no keys.".into()));
        if empty > 0 {
            messages::note(&format!("Left out {} with an empty key.", counted(empty, "row")));
        }
        fits.iter().filter_map(|fit| fit.near_miss(total)).for_each(|note| messages::note(&note));
        Ok(Self { total, kept, layouts: fit::layouts(&fits)? })
    }
}
