//! Commits that never go through the log.

use super::Commits;
use crate::{base::Result, version::Version};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bypass {
    Ingestion,
    /// A jump of the numbers, which changes no row.
    Jump,
}

impl Commits {
    /// Goes on from a commit that is already in `tree`, while no batch can be admitted.
    pub fn bypass(&self, version: &Arc<Version>, bypass: Bypass) -> Result<()> {
        self.announce(|state| {
            assert!(state.last < version.flushed && state.queued == 0, "nothing is admitted meanwhile");
            state.last = version.flushed;
            if bypass == Bypass::Ingestion {
                state.watches.trip_all();
                state.recent.forget();
            }
            self.read_states.step_to(version)
        })
    }
}
