//! What the tests share.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use ringwood::{Result, Value};
use std::{collections::BTreeMap, ops::Bound};

pub type Rows = BTreeMap<Vec<u8>, Vec<u8>>;
pub type Bounds = (Bound<Vec<u8>>, Bound<Vec<u8>>);

pub const DIR: &str = "/data/db";

pub struct Dice {
    pub rng: Xoshiro256PlusPlus,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }
}

pub fn collect(rows: impl Iterator<Item = Result<(Value, Value)>>) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    rows.map(|row| row.map(|(key, value)| (key.into(), value.into()))).collect()
}
