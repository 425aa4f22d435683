//! What the unit tests share.

use crate::io::Lane;
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A lane to an empty simulated disk.
pub(crate) fn scratch_lane() -> Lane {
    crate::sim::Simulation::new(1).outside_lane()
}
