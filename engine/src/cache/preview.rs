use crate::{format::block::PAGE, memory::prefetch};
use std::ptr;

/// Draws a page that will soon be read into the CPU's cache, a little at a time, so that the misses overlap
/// other work. It pins nothing: if the page is evicted meanwhile, only time is lost.
#[derive(Default)]
pub(crate) struct Preview {
    address: usize,
    step: usize,
    pub fetched: usize,
}

impl Preview {
    /// The whole page takes `steps` steps.
    pub(super) fn new(address: *const u8, steps: usize) -> Self {
        Self { address: address.addr(), step: (PAGE / steps).next_multiple_of(64), fetched: 0 }
    }

    #[inline]
    pub fn step(&mut self) {
        let len = self.step.min(PAGE - self.fetched);
        prefetch(ptr::without_provenance(self.address + self.fetched), len);
        self.fetched += len;
    }
}
