use memmap2::{MmapMut, MmapOptions};
use std::{
    ops::{Deref, DerefMut},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// A quarter of the maps that the kernel allows a process by default.
const MOST: usize = 16 << 10;
static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// Bytes that go back to the kernel when they are dropped. An allocator would keep them for the thread
/// that asked, so a cache on the heap could grow again by its own size with each thread that filled it.
pub(crate) struct Mapped(MmapMut);

impl Mapped {
    /// `None` if there are too many already, or the kernel refuses.
    pub fn new(len: usize) -> Option<Self> {
        let map =
            (IN_USE.load(Relaxed) < MOST).then(|| MmapOptions::new().len(len).populate().map_anon())?.ok()?;
        IN_USE.fetch_add(1, Relaxed);
        Some(Self(map))
    }
}

impl Deref for Mapped {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Mapped {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        IN_USE.fetch_sub(1, Relaxed);
    }
}
