//! Which of many databases a row goes to.

use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::ycsb::ranks;

/// A row's database is a function of its number, so that the row can be found again.
#[derive(Clone, Copy)]
pub enum Spread {
    /// Batches of this many rows go to the databases in turn.
    Even { databases: usize, batch: u64 },
    /// The first database is the most popular, by YCSB's exponent.
    Zipfian { databases: usize, ranks: Zipf<f64> },
}

impl Spread {
    pub fn zipfian(databases: usize) -> Self {
        Self::Zipfian { databases, ranks: ranks(databases as f64) }
    }

    pub fn database_of(self, row: u64) -> usize {
        match self {
            Self::Even { databases, batch } => (row / batch % databases as u64) as usize,
            Self::Zipfian { databases, ranks } => {
                (Xoshiro256PlusPlus::seed_from_u64(row).sample(ranks) as usize).min(databases) - 1
            }
        }
    }

    /// An estimate of each database's fraction of the rows.
    pub fn shares(self) -> Vec<f64> {
        const ROWS: u64 = 100_000;
        let (Self::Even { databases, .. } | Self::Zipfian { databases, .. }) = self;
        let mut shares: Vec<f64> = vec![0.0; databases];
        (0..ROWS).for_each(|row| shares[self.database_of(row)] += 1.0 / ROWS as f64);
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn databases_are_as_popular_as_their_spread_says() {
        let even: Vec<f64> = Spread::Even { databases: 200, batch: 10 }.shares();
        assert!(even.iter().all(|share| (share - 0.005).abs() < 1e-6), "{even:?}");
        let zipfian: Vec<f64> = Spread::zipfian(200).shares();
        assert!((0.16..0.175).contains(&zipfian[0]) && zipfian[199] > 0.0, "{zipfian:?}");
    }
}
