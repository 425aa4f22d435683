//! The free space that each database is counting on for its flushes, so that no two count on the same.

use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// The sum of the claims on each device.
#[derive(Default)]
pub(crate) struct DiskClaims(Mutex<BTreeMap<u64, Arc<AtomicUsize>>>);

/// One database's.
pub(crate) struct DiskClaim {
    own: Mutex<usize>,
    all: Arc<AtomicUsize>,
}

impl DiskClaims {
    pub fn join(&self, device: u64) -> DiskClaim {
        DiskClaim { own: Mutex::new(0), all: self.0.lock().entry(device).or_default().clone() }
    }
}

impl DiskClaim {
    /// Returns the sum of the claims on its device, with this one.
    pub fn set(&self, bytes: usize) -> usize {
        let own = &mut *self.own.lock();
        let change = bytes.wrapping_sub(std::mem::replace(own, bytes));
        self.all.fetch_add(change, Relaxed).wrapping_add(change)
    }
}
