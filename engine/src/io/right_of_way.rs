//! Keeping one database's long writes out of the way of another's short commits.
//!
//! A device serves in order, so a commit waits for every long write before it, and does so again for its sync. A short
//! commit that has been held up therefore stops other databases' long writes to that device for as long again. That
//! leaves them about half of its time at worst, and costs nothing where the device has room for both.

use super::{TenantId, Time};
use parking_lot::Mutex;
use std::{collections::BTreeMap, time::Duration};

/// A write of at least this many bytes is long.
pub(crate) const LONG_WRITE: usize = 64 << 10;
/// A commit has been held up if it took this many times as long as the quickest of its log.
const HELD_UP_FACTOR: u32 = 3;
const LONGEST_STOP: Duration = Duration::from_millis(20);

/// By device.
#[derive(Default)]
pub(super) struct RightOfWay(Mutex<BTreeMap<u64, Claim>>);

#[derive(Clone, Copy)]
struct Claim {
    tenant: TenantId,
    until: Time,
}

/// How long a short commit took.
#[derive(Clone, Copy)]
pub(crate) struct CommitTime {
    pub device: u64,
    pub taken: Duration,
    pub quickest: Duration,
}

impl RightOfWay {
    pub fn note_commit(&self, tenant: TenantId, commit: CommitTime, now: impl FnOnce() -> Time) {
        if commit.taken > HELD_UP_FACTOR * commit.quickest {
            let claim = Claim { tenant, until: now() + commit.taken.min(LONGEST_STOP) };
            let mut claims = self.0.lock();
            let current = claims.entry(commit.device).or_insert(claim);
            if current.until < claim.until {
                *current = claim;
            }
        }
    }

    /// Until when a long write should wait.
    pub fn stops(&self, tenant: TenantId, device: u64) -> Option<Time> {
        self.0.lock().get(&device).filter(|claim| claim.tenant != tenant).map(|claim| claim.until)
    }
}
