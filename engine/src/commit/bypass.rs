//! Commits that never go through the log.

use super::Commits;
use crate::{base::Result, tree::Tree};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bypass {
    Ingestion,
    /// A jump of the numbers, which changes no row.
    Jump,
}

impl Commits {
    /// Goes on from a commit that is already in `tree`, while no batch can be admitted.
    pub fn bypass(&self, tree: &Arc<Tree>, bypass: Bypass) -> Result<()> {
        self.announce(|state| {
            assert!(state.last < tree.flushed && state.queued == 0, "nothing is admitted meanwhile");
            state.last = tree.flushed;
            if bypass == Bypass::Ingestion {
                state.watches.trip_all();
                state.recent.forget();
            }
            self.views.step_to(tree)
        })
    }
}
