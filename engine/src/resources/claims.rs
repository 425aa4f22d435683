//! Sums of bytes that many holders draw on, so that no two count on the same.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

#[derive(Default)]
pub(crate) struct Claims(Arc<AtomicUsize>);

/// One holder's part, until it is dropped. It takes no lock, so a forked child may drop it.
pub(crate) struct Claim {
    own: AtomicUsize,
    all: Arc<AtomicUsize>,
}

impl Claims {
    pub fn join(&self) -> Claim {
        Claim { own: 0.into(), all: self.0.clone() }
    }
}

impl Claim {
    pub fn set(&self, bytes: usize) {
        self.all.fetch_add(bytes.wrapping_sub(self.own.swap(bytes, Relaxed)), Relaxed);
    }

    pub fn others(&self) -> usize {
        self.all.load(Relaxed).saturating_sub(self.own.load(Relaxed))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.set(0);
    }
}
