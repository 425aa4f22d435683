//! One client's random choices.

use anyhow::Result;
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Zipf};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Operation, Popularity, ScanLengths, Workload};
use crate::dataset::scramble;

const ZIPF_EXPONENT: f64 = 0.99;
/// YCSB ranks this many items, whatever the number of records, and hashes each to a record. So the most
/// popular record gets about 3.8% of the operations at any size.
const ZIPF_ITEMS: f64 = 1e10;

pub struct Chooser<'a> {
    workload: &'a Workload,
    random: Xoshiro256PlusPlus,
    mix: WeightedIndex<f64>,
    ranks: Zipf<f64>,
    position: u64,
}

/// Draws from 1 to `items`.
pub(in crate::drivers) fn ranks(items: f64) -> Zipf<f64> {
    Zipf::new(items, ZIPF_EXPONENT).expect("there is something to choose from")
}

impl<'a> Chooser<'a> {
    pub fn new(workload: &'a Workload, seed: u64) -> Result<Self> {
        Ok(Self {
            workload,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            mix: WeightedIndex::new(workload.mix)?,
            ranks: ranks(ZIPF_ITEMS),
            position: scramble(seed) % workload.records,
        })
    }

    pub fn operation(&mut self) -> Operation {
        Operation::ALL[self.random.sample(&self.mix)]
    }

    /// A record below `readable`. As in YCSB, only the distributions by age reach past those loaded.
    pub fn record(&mut self, readable: u64) -> u64 {
        let loaded = self.workload.records;
        match self.workload.popularity {
            Popularity::Uniform => self.random.random_range(0..loaded),
            Popularity::Zipfian => scramble(self.random.sample(self.ranks) as u64) % loaded,
            Popularity::Latest => readable - 1 - self.zipfian_below(readable),
            Popularity::Sequential => {
                self.position = (self.position + 1) % loaded;
                self.position
            }
            Popularity::Hotspot { operations, records } => {
                let hot = ((loaded as f64 * records) as u64).clamp(1, loaded);
                let is_hot = hot == loaded || self.random.random_bool(operations);
                self.random.random_range(if is_hot { 0..hot } else { hot..loaded })
            }
            Popularity::Exponential { operations, records } => {
                let mean_age = loaded as f64 * records / -(1.0 - operations).ln();
                // Wrapping round keeps the shape, since the distribution has no memory.
                readable - 1 - (mean_age * self.random.sample::<f64, _>(Exp1)) as u64 % readable
            }
        }
    }

    pub fn scan_length(&mut self) -> usize {
        let length: u64 = match &self.workload.scan_lengths {
            ScanLengths::Uniform(range) => self.random.random_range(range.clone()),
            ScanLengths::Zipfian(range) => {
                range.start() + self.zipfian_below(range.end() - range.start() + 1)
            }
        };
        length as usize
    }

    /// Zero is the most likely.
    fn zipfian_below(&mut self, bound: u64) -> u64 {
        (self.random.sample(ranks(bound as f64)) as u64).min(bound) - 1
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::drivers::Limit;

    const DRAWS: usize = 50_000;

    fn workload(popularity: Popularity) -> Workload {
        Workload {
            mix: [0.95, 0.0, 0.05, 0.0, 0.0],
            popularity,
            scan_lengths: ScanLengths::Uniform(1..=100),
            records: 1000,
            value_len: 100,
            is_ordered: false,
            clients: 1,
            rate: None,
            limit: Limit::Rows(1),
        }
    }

    /// Each record's share of the draws, when 200 have been inserted after the 1,000 loaded.
    fn shares(popularity: Popularity) -> Vec<f64> {
        let workload = workload(popularity);
        let (mut chooser, mut shares) = (Chooser::new(&workload, 1).unwrap(), vec![0.0; 1200]);
        (0..DRAWS).for_each(|_| shares[chooser.record(1200) as usize] += 1.0 / DRAWS as f64);
        shares
    }

    #[test]
    fn records_are_as_popular_as_their_distribution_says() {
        let harmonic: f64 = (1..=1200).map(|rank| f64::from(rank).powf(-ZIPF_EXPONENT)).sum();
        let cases: [(Popularity, Range<usize>, f64); 5] = [
            (Popularity::Uniform, 0..250, 0.25),
            (Popularity::Sequential, 0..250, 0.25),
            (Popularity::Latest, 1199..1200, 1.0 / harmonic),
            (Popularity::Hotspot { operations: 0.8, records: 0.2 }, 0..200, 0.8),
            (Popularity::Exponential { operations: 0.95, records: 0.1 }, 1100..1200, 0.95),
        ];
        for (popularity, records, expected) in cases {
            let share: f64 = shares(popularity)[records].iter().sum();
            assert!((share - expected).abs() < 0.01, "{popularity:?}: {share} instead of {expected}");
        }
        let most_popular = shares(Popularity::Zipfian).into_iter().fold(0.0, f64::max);
        assert!((0.035..0.042).contains(&most_popular), "{most_popular}");
    }

    #[test]
    fn operations_follow_the_mix() {
        let workload = workload(Popularity::Uniform);
        let (mut chooser, mut counts) = (Chooser::new(&workload, 1).unwrap(), [0; 5]);
        (0..DRAWS).for_each(|_| counts[chooser.operation() as usize] += 1);
        assert!(matches!(counts, [_, 0, 2300..2700, 0, 0]), "{counts:?}");
    }
}
