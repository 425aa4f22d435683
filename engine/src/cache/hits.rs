use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const STRIPES: usize = 64;

thread_local! {
    static STRIPE: usize = {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        THREADS.fetch_add(1, Relaxed) % STRIPES
    };
}

/// Counts lookups, each thread on a cache line of its own.
pub(crate) struct Hits([Stripe; STRIPES]);

/// Misses and hits.
#[derive(Default)]
#[repr(align(64))]
struct Stripe([AtomicU64; 2]);

impl Hits {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self(std::array::from_fn(|_| Stripe::default())))
    }

    #[inline]
    pub(super) fn add(&self, is_hit: bool) {
        self.0[STRIPE.with(|&stripe| stripe)].0[usize::from(is_hit)].fetch_add(1, Relaxed);
    }

    pub(super) fn own_misses(&self) -> u64 {
        self.0[STRIPE.with(|&stripe| stripe)].0[0].load(Relaxed)
    }

    pub fn total(&self, of_hits: bool) -> u64 {
        self.0.iter().map(|stripe| stripe.0[usize::from(of_hits)].load(Relaxed)).sum()
    }
}
