use super::{Simulation, world::World};
use crate::io::Lane;
use std::{sync::Arc, time::Duration};

/// What a [spawned](super::hooks::Hooks::spawn) task can know of its simulation, which it cannot borrow.
#[derive(Clone)]
pub struct Surroundings {
    world: Arc<World>,
    lane: Lane,
}

impl Surroundings {
    /// Those of a simulation.
    pub fn of(sim: &Simulation) -> Self {
        Self { world: sim.world().clone(), lane: sim.lane().clone() }
    }

    /// As [`Simulation::elapsed`].
    pub fn elapsed(&self) -> Duration {
        self.lane.now()
    }

    /// As [`Simulation::sleep`].
    pub async fn sleep(&self, time: Duration) {
        self.lane.sleep_until(self.elapsed() + time).await;
    }

    /// How many power cuts and kills have struck.
    pub fn crashes(&self) -> u64 {
        self.world.state().life
    }
}
