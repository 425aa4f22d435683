//! Random calls. Each seed has its own mix, and leaves some kinds out, so that the rest go deep.

use super::{
    AUDITED, Bounds, Bytes, Call, Change, HASHED, Move, Read, Style, TABLES, Walk, features::Feature,
};
use crate::{limits::MAX_KEY, sim::Rng};
use rand::{Rng as _, RngExt, SeedableRng};
use std::{io::Write, ops::Bound, time::Duration};

pub(super) struct Dice {
    pub rng: Rng,
    /// How many keys are drawn from. Few make for overwrites, and many for growth.
    keys: u32,
    /// Each of these is a chance in a thousand.
    deletes: u32,
    range_deletes: u32,
    long_keys: u32,
    large_values: u32,
    styles: Vec<Style>,
    pub features: Vec<Feature>,
    /// Makes every value, and every key that is appended, differ from all before.
    serial: u32,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        // The simulation has the same seed, and must not get the same numbers.
        let rng = Rng::seed_from_u64(!seed);
        let (keys, deletes, range_deletes, long_keys, large_values, styles, features, serial) =
            Default::default();
        let mut dice =
            Self { rng, keys, deletes, range_deletes, long_keys, large_values, styles, features, serial };
        dice.keys = dice.pick(&[12, 100, 300, 5000]);
        dice.deletes = dice.pick(&[0, 100, 250, 450]);
        dice.range_deletes = dice.pick(&[0, 0, 3, 30]);
        dice.long_keys = dice.pick(&[0, 0, 0, 0, 0, 0, 0, 2]);
        dice.large_values = dice.pick(&[0, 5, 20]);
        dice.styles = dice.some_of(&[Style::Blocking, Style::Submit, Style::SubmitAsync, Style::Abandoned]);
        dice.styles.push(Style::Async);
        dice.features = Feature::ALL.into_iter().filter(|_| dice.one_in(4)).collect();
        if dice.features.contains(&Feature::Deferral) {
            dice.styles.extend([Style::Deferred, Style::DeferredAsync]);
        }
        dice
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.random_ratio(1, odds)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn some_of<T: Copy>(&mut self, choices: &[T]) -> Vec<T> {
        choices.iter().copied().filter(|_| self.rng.random()).collect()
    }

    pub fn several<T>(&mut self, most: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| draw(self)).collect()
    }

    fn per_mille(&mut self, chance: u32) -> bool {
        self.rng.random_ratio(chance, 1000)
    }

    pub fn table(&mut self) -> usize {
        self.below(TABLES.len())
    }

    pub fn key(&mut self) -> Bytes {
        let number = self.rng.random_range(0..self.keys);
        if self.per_mille(self.long_keys) {
            return Bytes::of(vec![b'k'; self.pick(&[9000, 9001, 9002, MAX_KEY])]);
        }
        match self.below(100) {
            0..2 => Bytes::of(vec![0xff; number as usize % 3]),
            2..15 => {
                self.serial += 1;
                Bytes::of(format!("log/{:06}", self.serial))
            }
            15..35 => Bytes::of(format!("a-prefix-longer-than-any-head/{number}")),
            _ => Bytes::of(&number.to_le_bytes()[..1 + number as usize % 3]),
        }
    }

    pub fn value(&mut self) -> Bytes {
        let len = match self.per_mille(self.large_values) {
            true if self.one_in(12) => self.below(40_000),
            // Either side of the length from which values go to blob files.
            true => 2040 + self.below(16),
            false if self.one_in(20) => 0,
            false => self.below(120),
        };
        let (mut value, noise) = (vec![b'.'; len], self.below(len + 1));
        self.rng.fill_bytes(&mut value[len - noise..]);
        self.serial += 1;
        // A value that is too short for its number has the beginning of it.
        let _ = write!(&mut value[..], "{}", self.serial);
        Bytes::of(value)
    }

    fn bounds(&mut self) -> Bounds {
        let mut keys = [self.key(), self.key()];
        if !self.one_in(10) {
            keys.sort();
        }
        let bound = |key| match self.below(9) {
            0 => Bound::Unbounded,
            1..5 => Bound::Included(key),
            _ => Bound::Excluded(key),
        };
        keys.map(bound).into()
    }

    pub fn change(&mut self) -> Change {
        match self.table() {
            table if table != HASHED && self.per_mille(self.range_deletes) => {
                Change::DeleteRange(table, self.bounds())
            }
            table if self.per_mille(self.deletes) => Change::Delete(table, self.key()),
            table if table != AUDITED && self.features.contains(&Feature::Expiry) && self.one_in(3) => {
                let ttl = Duration::from_millis(self.pick(&[0, 1, 20, 3000, 50_000, 100_000_000]));
                Change::PutFor(table, self.key(), self.value(), ttl)
            }
            table => Change::Put(table, self.key(), self.value()),
        }
    }

    pub fn deletion(&mut self) -> Call {
        let change = match self.table() {
            table if table != HASHED && self.one_in(4) => Change::DeleteRange(table, self.bounds()),
            table => Change::Delete(table, self.key()),
        };
        Call::Write(Style::Async, vec![change])
    }

    fn write(&mut self) -> Call {
        let (style, most) = (self.below(self.styles.len()), if self.one_in(40) { 150 } else { 10 });
        Call::Write(
            self.styles[style],
            if self.one_in(50) { vec![] } else { self.several(most, Self::change) },
        )
    }

    fn walk(&mut self) -> Walk {
        let mixed = self.rng.random();
        Walk { ends: self.pick(&[0, u8::MAX, mixed]), limit: (!self.one_in(3)).then(|| self.below(12)) }
    }

    pub fn read(&mut self) -> Read {
        match self.below(16) {
            0..3 => Read::Get(self.key()),
            3..7 => Read::GetAsync(self.key()),
            7..9 => Read::GetMany(self.several(8, Self::key)),
            9..12 => Read::Range(self.bounds(), self.walk()),
            12 => {
                let key = self.key();
                Read::Prefix(Bytes::of(&key[..self.below(key.len() + 1)]), self.walk())
            }
            13..15 => Read::Cursor(self.several(12, |dice| match dice.below(5) {
                0 => Move::Seek(dice.key()),
                1..3 => Move::Next,
                _ => Move::Prev,
            })),
            _ => Read::Parts(1 + self.below(5)),
        }
    }

    pub fn call(&mut self) -> Call {
        match self.below(100) {
            0..18 => Call::Read(self.table(), self.read()),
            18..21 => Call::TakeSnapshot,
            21..28 => Call::ReadSnapshot(self.below(8), self.table(), self.read()),
            28 => Call::SwapIterator(self.table()),
            29..32 => Call::Settle,
            32..42 => {
                let longest = self.pick(&[50, 300, 15_000]);
                Call::Pause(Duration::from_micros(self.rng.random_range(0..longest)))
            }
            42..62 => self.feature_call().unwrap_or_else(|| self.write()),
            _ => self.write(),
        }
    }
}
