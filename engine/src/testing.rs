//! What the unit tests share.

#[cfg(feature = "sim")]
use crate::{io::Lane, sim::Simulation};
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// An empty simulated machine, and a lane to its disk.
#[cfg(feature = "sim")]
pub(crate) fn scratch_machine() -> (Simulation, Lane) {
    let sim = Simulation::new(1);
    let lane = sim.outside_lane();
    (sim, lane)
}
