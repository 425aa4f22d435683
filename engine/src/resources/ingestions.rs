//! Sharing the memory for rows in transit among a runtime's ingestions.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// Counts those that are under way.
#[derive(Default)]
pub(crate) struct Ingestions(Arc<AtomicUsize>);

/// Counts as one of them until it is dropped.
pub(crate) struct IngestionShare(Arc<AtomicUsize>);

impl Ingestions {
    pub fn join(&self) -> IngestionShare {
        self.0.fetch_add(1, Relaxed);
        IngestionShare(self.0.clone())
    }
}

impl IngestionShare {
    /// Its equal part of `bytes`.
    pub fn of(&self, bytes: usize) -> usize {
        bytes / self.0.load(Relaxed)
    }
}

impl Drop for IngestionShare {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
