//! Slowing writers to the pace of compaction.

use crate::io::{Lane, Time};
use std::time::Duration;

/// Writers are slowed once a vnode has more layers than this.
const COMFORTABLE_DEPTH: usize = 20;
/// About 512 MB/s.
const FIRST_NANOS_PER_BYTE: f64 = 2.0;
const LAYERS_PER_HALVING: f64 = 2.0;
/// The pace stops falling here, at about 2 MB/s.
const MOST_EXCESS_LAYERS: usize = 16;
/// A paced writer may run this far ahead, so that it need not sleep for every batch.
const SLACK: Duration = Duration::from_millis(1);
const LONGEST_DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Pacer {
    excess_layers: usize,
    /// When the bytes that have been admitted are paid for.
    paid_at: Time,
}

impl Pacer {
    #[inline]
    pub fn is_pacing(&self) -> bool {
        self.excess_layers > 0
    }

    pub fn set_depth(&mut self, depth: usize) {
        self.excess_layers = depth.saturating_sub(COMFORTABLE_DEPTH).min(MOST_EXCESS_LAYERS);
    }

    /// When the next batch may come, if it may not come now.
    #[inline]
    pub fn paced_until(&mut self, clock: &Lane) -> Option<Time> {
        if !self.is_pacing() {
            return None;
        }
        let now = clock.now();
        self.paid_at = self.paid_at.clamp(now, now + LONGEST_DELAY);
        (self.paid_at > now + SLACK).then_some(self.paid_at)
    }

    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        if self.is_pacing() {
            let nanos_per_byte =
                FIRST_NANOS_PER_BYTE * (self.excess_layers as f64 / LAYERS_PER_HALVING).exp2();
            self.paid_at += Duration::from_nanos((bytes as f64 * nanos_per_byte) as u64);
        }
    }
}
