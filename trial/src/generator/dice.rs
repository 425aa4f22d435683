//! Random keys, values, changes and reads. Each seed has its own mix, and leaves some kinds out, so that the rest go deep.

use super::swarm::{KeyOrder, Mix, Trend};
use crate::plan::{
    AUDITED, Bounds, Bytes, Call, Change, Dating, HASHED, Interruption, Move, Parking, Read, Style, TABLES,
    Wait, Walk,
};
use rand::{Rng as _, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use ringwood::limits::MAX_KEY;
use std::{io::Write, ops::Bound, time::Duration};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Feature {
    Transactions,
    Atomics,
    Expiry,
    Deferral,
    Feed,
    History,
    Checkpoints,
    Ingestion,
}

impl Feature {
    pub const ALL: [Self; 8] = [
        Self::Transactions,
        Self::Atomics,
        Self::Expiry,
        Self::Deferral,
        Self::Feed,
        Self::History,
        Self::Checkpoints,
        Self::Ingestion,
    ];
}

#[derive(Clone, Copy)]
pub(super) enum CallKind {
    Write,
    Feature,
    Read,
    Pause,
    ReadSnapshot,
    TakeSnapshot,
    AwaitSubmitted,
    SwapIterator,
    Maintenance,
    TableChange,
}

#[derive(Clone, Copy)]
enum ReadKind {
    GetAsync,
    Get,
    GetMany,
    Range,
    Stream,
    Prefix,
    Cursor,
    Parts,
}

const USUAL_CALLS: [(CallKind, u32); 10] = [
    (CallKind::Write, 50),
    (CallKind::Feature, 20),
    (CallKind::Read, 18),
    (CallKind::Pause, 10),
    (CallKind::ReadSnapshot, 7),
    (CallKind::TakeSnapshot, 3),
    (CallKind::AwaitSubmitted, 3),
    (CallKind::SwapIterator, 1),
    (CallKind::Maintenance, 1),
    (CallKind::TableChange, 1),
];
const USUAL_READS: [(ReadKind, u32); 8] = [
    (ReadKind::GetAsync, 4),
    (ReadKind::Get, 3),
    (ReadKind::GetMany, 3),
    (ReadKind::Range, 3),
    (ReadKind::Stream, 2),
    (ReadKind::Prefix, 1),
    (ReadKind::Cursor, 2),
    (ReadKind::Parts, 1),
];
/// The sizes of batches follow their trend for so many, and then begin again.
const BATCHES_IN_A_SERIES: usize = 12;

pub(super) struct Dice {
    rng: Rng,
    has_tiny_sizes: bool,
    calls: Mix<CallKind>,
    reads: Mix<ReadKind>,
    key_order: KeyOrder,
    flush_trend: Trend,
    batch_trend: Trend,
    mean_batch: usize,
    /// What is left of the series.
    batch_sizes: std::vec::IntoIter<usize>,
    /// How many keys are drawn from. Few make for overwrites, and many for growth.
    keys: u32,
    /// Each of these is a chance in a thousand.
    keys_in_order: u32,
    interruptions: u32,
    deletes: u32,
    range_deletes: u32,
    long_keys: u32,
    large_values: u32,
    styles: Vec<Style>,
    features: Vec<Feature>,
    /// How many keys have been written in order.
    position: u32,
    /// Makes every value differ from all before.
    serial: u32,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        // The simulation has the same seed, and must not get the same numbers.
        let rng = &mut Rng::seed_from_u64(!seed);
        let features: Vec<_> = Feature::ALL.into_iter().filter(|_| rng.random_ratio(1, 4)).collect();
        let mut styles = vec![Style::Blocking, Style::Submit, Style::SubmitAsync];
        styles.retain(|_| rng.random());
        styles.push(Style::Async);
        if features.contains(&Feature::Deferral) {
            styles.extend([Style::Deferred, Style::DeferredAsync]);
        }
        Self {
            has_tiny_sizes: !rng.random_ratio(1, 8),
            calls: Mix::around(&USUAL_CALLS, rng),
            reads: Mix::around(&USUAL_READS, rng),
            key_order: pick(rng, &[KeyOrder::Ascending, KeyOrder::Descending, KeyOrder::Converging]),
            flush_trend: Trend::random(rng),
            batch_trend: Trend::random(rng),
            mean_batch: pick(rng, &[1, 5, 5, 5, 12]),
            batch_sizes: Default::default(),
            keys: pick(rng, &[12, 100, 300, 5000]),
            keys_in_order: pick(rng, &[0, 130, 130, 700, 1000]),
            interruptions: pick(rng, &[0, 30, 150, 500]),
            deletes: pick(rng, &[0, 100, 250, 450]),
            range_deletes: pick(rng, &[0, 0, 3, 30]),
            long_keys: pick(rng, &[0, 0, 0, 0, 0, 0, 0, 2]),
            large_values: pick(rng, &[0, 5, 20]),
            styles,
            features,
            position: 0,
            serial: 0,
            rng: rng.clone(),
        }
    }

    pub fn with_tiny_sizes(self) -> Self {
        Self { has_tiny_sizes: true, ..self }
    }

    pub fn has_tiny_sizes(&self) -> bool {
        self.has_tiny_sizes
    }

    pub fn uses(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.random_ratio(1, odds)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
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

    /// A key to put.
    pub fn new_key(&mut self) -> Bytes {
        if self.per_mille(self.keys_in_order) { self.next_key_in_order() } else { self.scattered_key() }
    }

    pub fn next_key_in_order(&mut self) -> Bytes {
        self.position += 1;
        Bytes::of(self.key_order.key(self.position))
    }

    /// A key that may have been put.
    pub fn key(&mut self) -> Bytes {
        if !self.per_mille(self.keys_in_order) {
            return self.scattered_key();
        }
        Bytes::of(self.key_order.key(self.rng.random_range(0..=self.position)))
    }

    fn scattered_key(&mut self) -> Bytes {
        let number = self.rng.random_range(0..self.keys);
        if self.per_mille(self.long_keys) {
            return Bytes::of(vec![b'k'; self.pick(&[9000, 9001, 9002, MAX_KEY])]);
        }
        match self.below(100) {
            0..2 => Bytes::of(vec![0xff; number as usize % 3]),
            2..25 => Bytes::of(format!("a-prefix-longer-than-any-head/{number}")),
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

    pub fn bounds(&mut self) -> Bounds {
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

    /// Half are so narrow that they pile up in a vnode, instead of emptying it.
    fn deleted_bounds(&mut self) -> Bounds {
        if self.one_in(2) {
            return self.bounds();
        }
        let start = self.key();
        let end = (0..16).map(|_| self.key()).filter(|key| *key > start).min();
        let end = end.unwrap_or_else(|| start.clone());
        (Bound::Included(start), Bound::Included(end))
    }

    pub fn change(&mut self) -> Change {
        match self.table() {
            table if table != HASHED && self.per_mille(self.range_deletes) => {
                Change::DeleteRange(table, self.deleted_bounds())
            }
            table if self.per_mille(self.deletes) => Change::Delete(table, self.key()),
            table if table != AUDITED && self.features.contains(&Feature::Expiry) && self.one_in(3) => {
                let ttl = Duration::from_millis(self.pick(&[0, 1, 20, 3000, 50_000, 100_000_000]));
                let dating =
                    self.pick(&[Dating::Ttl, Dating::Ttl, Dating::Deadline, Dating::DeadlineBeforeStep]);
                Change::PutFor(table, self.new_key(), self.value(), ttl, dating)
            }
            table => Change::Put(table, self.new_key(), self.value()),
        }
    }

    pub fn deletion(&mut self) -> Call {
        let change = match self.table() {
            table if table != HASHED && self.one_in(4) => Change::DeleteRange(table, self.deleted_bounds()),
            table => Change::Delete(table, self.key()),
        };
        Call::Write(Style::Async, vec![change])
    }

    fn batch_size(&mut self) -> usize {
        if self.batch_sizes.len() == 0 {
            let total = self.mean_batch * BATCHES_IN_A_SERIES;
            self.batch_sizes = self.batch_trend.sizes(BATCHES_IN_A_SERIES, total, &mut self.rng).into_iter();
        }
        match self.below(50) {
            0 => 0,
            1 => self.below(150),
            _ => self.batch_sizes.next().expect("the series has begun again"),
        }
    }

    pub fn write(&mut self) -> Call {
        let style = pick(&mut self.rng, &self.styles);
        Call::Write(style, (0..self.batch_size()).map(|_| self.change()).collect())
    }

    pub fn walk(&mut self) -> Walk {
        let mixed = self.rng.random();
        Walk { ends: self.pick(&[0, u8::MAX, mixed]), limit: (!self.one_in(3)).then(|| self.below(12)) }
    }

    pub fn read(&mut self) -> Read {
        match self.reads.draw(&mut self.rng) {
            ReadKind::Get => Read::Get(self.key()),
            ReadKind::GetAsync => Read::GetAsync(self.key()),
            ReadKind::GetMany => Read::GetMany(self.wait(), self.several(8, Self::key)),
            ReadKind::Range => Read::Range(self.bounds(), self.walk()),
            ReadKind::Stream => Read::Stream(self.bounds(), self.walk()),
            ReadKind::Prefix => {
                let key = self.key();
                Read::Prefix(Bytes::of(&key[..self.below(key.len() + 1)]), self.walk())
            }
            ReadKind::Cursor => Read::Cursor(self.several(12, |dice| match dice.below(5) {
                0 => Move::Seek(dice.key()),
                1..3 => Move::Next,
                _ => Move::Prev,
            })),
            ReadKind::Parts => Read::Parts(1 + self.below(5)),
        }
    }

    pub fn interruption(&mut self) -> Interruption {
        let time = Duration::from_micros(self.pick(&[100, 2000, 100_000, 3_000_000, 200_000_000]));
        let parking = self.pick(&[Parking::None, Parking::For(time), Parking::UntilOthersEnd]);
        let most_waits = self.pick(&[1, 3, 12]);
        Interruption {
            at_wait: self.rng.random_range(1..=most_waits),
            parking,
            is_dropped: matches!(parking, Parking::None) || self.one_in(4),
        }
    }

    pub fn perhaps_interrupted(&mut self, call: Call) -> Call {
        if self.per_mille(self.interruptions) {
            Call::Interrupted(self.interruption(), Box::new(call))
        } else {
            call
        }
    }

    pub fn wait(&mut self) -> Wait {
        self.pick(&[Wait::Blocking, Wait::Async, Wait::Async])
    }

    pub fn call_kind(&mut self) -> CallKind {
        self.calls.draw(&mut self.rng)
    }

    /// One of this seed's features. A seed with fewer than two draws none at times.
    pub fn feature(&mut self) -> Option<Feature> {
        let choice = self.below(self.features.len().max(2));
        self.features.get(choice).copied()
    }

    /// The sizes of a series of flushes that come to about so many rows.
    pub fn flush_sizes(&mut self, rows: usize) -> Vec<usize> {
        let count = self.flush_trend.steps_in(rows).unwrap_or_else(|| 8 + self.below(12));
        self.flush_trend.sizes(count, rows, &mut self.rng)
    }
}
