//! Commits that never go through the log.

use super::Commits;
use crate::{base::Result, tree::Tree};
use std::sync::Arc;

impl Commits {
    /// Takes the next number for a commit that is already in `tree`, while all batches are held.
    pub fn bypass(&self, tree: &Arc<Tree>) -> Result<()> {
        self.announce(|state| {
            assert!(state.last.plus(1) == tree.flushed, "nothing is admitted during a hold");
            state.last = tree.flushed;
            state.counts.commits += 1;
            state.watches.trip_all();
            state.recent.forget();
            self.views.step_to(tree)
        })
    }
}
