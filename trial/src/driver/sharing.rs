//! The main database among its neighbours. Without any, all of this does nothing.

use super::state::Driver;
use crate::{neighbours::Neighbours, violation::Verdict};

impl<'a> Driver<'a> {
    /// After a crash, first starts another runtime, with the shards that the main database is to have.
    pub(super) fn with_neighbours(&mut self, work: impl FnOnce(&mut Neighbours<'a>) -> Verdict) -> Verdict {
        let Some(neighbours) = &mut self.neighbours else { return Ok(()) };
        neighbours.restart_if_crashed(self.opening.shards);
        work(neighbours)
    }

    pub(super) fn check_neighbours(&self) -> Verdict {
        let Some(neighbours) = &self.neighbours else { return Ok(()) };
        let oracle = &mut *self.oracle.borrow_mut();
        let main = self.session.as_ref().filter(|_| !oracle.conditions.is_dead());
        neighbours.check(main.map(|session| &session.db), &mut oracle.counts)
    }
}
