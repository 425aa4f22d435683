//! Estimating how much of a vnode has expired, from the deadlines of its marks.

use super::{Slice, Tree, Vnode};
use crate::base::Timestamp;

impl Slice {
    /// The deadline of each live mark that has one, with the weight that the mark stands for.
    fn expiring_marks(&self) -> impl Iterator<Item = (Timestamp, u64)> {
        let live = self.part.expiry.into_iter().flat_map(|_| self.live_marks(&self.part.range));
        live.map(|mark| &self.run.marks[mark as usize])
            .filter_map(|mark| Some((mark.deadline?, mark.stands_for)))
    }

    fn expired_weight(&self, now: Timestamp) -> u64 {
        let Some(expiry) = self.part.expiry.filter(|expiry| expiry.first <= now) else { return 0 };
        let sampled =
            self.expiring_marks().filter(|&(deadline, _)| deadline <= now).map(|(_, weight)| weight);
        // A small slice has few marks, but once its last deadline has passed it needs none.
        let rows = if expiry.last <= now { expiry.rows } else { 1 };
        sampled.sum::<u64>().max(rows * (self.weight() / self.part.rows.max(1)).max(1))
    }
}

impl Vnode {
    /// At least one if any row may have expired.
    pub(super) fn expired_weight(&self, now: Timestamp) -> u64 {
        self.slices().map(|slice| slice.expired_weight(now)).sum()
    }
}

impl Tree {
    /// The next time after `now` at which more will be found to have expired.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let deadlines = self.slices().flat_map(|slice| {
            let last = slice.part.expiry.map(|expiry| expiry.last);
            slice.expiring_marks().map(|(deadline, _)| deadline).chain(last)
        });
        deadlines.filter(|&deadline| deadline > now).min()
    }
}
