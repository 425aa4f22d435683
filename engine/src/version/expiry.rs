//! Estimating how much of a vnode has expired, from the deadlines of its marks.

use super::{Horizon, Slice, Version, Vnode};
use crate::{base::Timestamp, format::tail::SampledKey};
use std::time::Duration;

impl Slice {
    /// Each live mark that has a deadline, with that deadline.
    fn expiring_samples(&self) -> impl Iterator<Item = (&SampledKey, Timestamp)> {
        let live = self.part.expiry.into_iter().flat_map(|_| self.live_samples(&self.part.range));
        live.map(|sample| &self.run.samples[sample as usize])
            .filter_map(|sample| Some((sample, sample.deadline?)))
    }

    /// Counts only what a merge would surely drop, or else the same merge would be due for ever.
    fn expired_bytes(&self, horizon: &Horizon) -> u64 {
        let Some(expiry) = self.part.expiry.filter(|_| self.may_have_expired(horizon)) else { return 0 };
        let expired =
            self.expiring_samples().filter(|&(sample, deadline)| deadline <= horizon.at(&sample.key));
        let sampled: u64 = expired.map(|(sample, _)| sample.stands_for).sum();
        // A small slice has few marks, but once its last deadline has passed it needs none.
        let (least, _) = horizon.bounds(&self.part.range);
        let rows = if expiry.last <= least { expiry.rows } else { (expiry.first <= least).into() };
        sampled.max(rows * (self.logical_bytes() / self.part.rows.max(1)).max(1))
    }

    pub(super) fn may_have_expired(&self, horizon: &Horizon) -> bool {
        self.part.expiry.is_some_and(|expiry| expiry.first <= horizon.bounds(&self.part.range).1)
    }
}

impl Vnode {
    pub(super) fn expired_bytes(&self, horizon: &Horizon) -> u64 {
        self.slices().map(|slice| slice.expired_bytes(horizon)).sum()
    }
}

impl Version {
    /// How long it is until more will be found to have expired.
    pub fn next_expiry(&self, horizon: &Horizon) -> Option<Duration> {
        let waits = self.slices().flat_map(|slice| {
            let last = slice.part.expiry.map(|expiry| expiry.last.since(horizon.bounds(&slice.part.range).0));
            slice
                .expiring_samples()
                .map(|(sample, deadline)| deadline.since(horizon.at(&sample.key)))
                .chain(last)
        });
        waits.filter(|wait| !wait.is_zero()).min()
    }

    /// Whether any row's deadline may be after `since` and no later than `now`.
    pub fn has_deadline_between(&self, since: Timestamp, now: Timestamp) -> bool {
        self.slices()
            .filter_map(|slice| slice.part.expiry)
            .any(|expiry| since < expiry.last && expiry.first <= now)
    }
}
