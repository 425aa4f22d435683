//! The distributions that each seed draws for itself. A fault that needs a lopsided history is averaged
//! away by any one distribution, however many seeds are run.

use rand::{RngExt, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

/// How often each of some choices is made.
pub(super) struct Mix<T>(Vec<(T, u32)>);

impl<T: Copy> Mix<T> {
    /// Leaves out some of the usual choices and favours others. The first is never left out.
    pub fn around(usual: &[(T, u32)], rng: &mut Rng) -> Self {
        let mut weights = usual.to_vec();
        for (_, weight) in &mut weights[1..] {
            *weight *= [0, 1, 1, 1, 4][rng.random_range(0..5)];
        }
        Self(weights)
    }

    pub fn draw(&self, rng: &mut Rng) -> T {
        self.0.choose_weighted(rng, |(_, weight)| *weight).expect("the first choice has weight").0
    }
}

/// The order in which new keys are written.
#[derive(Clone, Copy)]
pub(super) enum KeyOrder {
    Ascending,
    Descending,
    /// From each end alternately, towards the middle.
    Converging,
}

impl KeyOrder {
    pub fn key(self, position: u32) -> String {
        const LAST: u32 = 999_999;
        let number = match self {
            Self::Ascending => position,
            Self::Converging if position.is_multiple_of(2) => position,
            Self::Descending | Self::Converging => LAST - position,
        };
        format!("log/{number:06}")
    }
}

/// How the sizes of batches, or of flushes, follow one another.
#[derive(Clone, Copy)]
pub(super) enum Trend {
    Scattered,
    /// Each is so many times the one before.
    Geometric(f64),
}

impl Trend {
    pub fn random(rng: &mut Rng) -> Self {
        let shrinkage = rng.random_range(0.6..0.8);
        match rng.random_range(0..6) {
            0..2 => Self::Scattered,
            2 => Self::Geometric(1.0),
            3 => Self::Geometric(1.0 / shrinkage),
            _ => Self::Geometric(shrinkage),
        }
    }

    /// How many sizes it takes to come to `total` with a smallest of one, if they grow or shrink.
    pub fn steps_in(self, total: usize) -> Option<usize> {
        let growth = match self {
            Self::Geometric(factor) if factor != 1.0 => factor.max(1.0 / factor),
            _ => return None,
        };
        let mut sums = std::iter::successors(Some(1.0), |sum| Some(sum * growth + 1.0));
        sums.position(|sum| sum >= total as f64).map(|index| index + 1)
    }

    /// So many sizes, of at least one each, that come to about `total`.
    pub fn sizes(self, count: usize, total: usize, rng: &mut Rng) -> Vec<usize> {
        let mut share = 1.0;
        let next_share = |_| {
            share = match self {
                Self::Scattered => rng.random_range(0.01..1.0),
                Self::Geometric(factor) => share * factor,
            };
            share
        };
        let shares: Vec<f64> = (0..count).map(next_share).collect();
        let sum: f64 = shares.iter().sum();
        shares.iter().map(|share| (share / sum * total as f64).ceil() as usize).collect()
    }
}
