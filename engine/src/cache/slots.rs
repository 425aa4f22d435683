//! Page-sized slots, each guarded by a reader-writer lock that nobody ever waits for.

use super::{PageId, Preview};
use crate::{
    base::{
        Result,
        sync::{AtomicBool, AtomicU16, AtomicU32, AtomicU64},
    },
    format::block::PAGE,
    memory::{HUGE_PAGE, Paging, prefetch, reserve},
};
use memmap2::{Advice, MmapRaw, UncheckedAdvice};
use std::{
    mem,
    ops::{Deref, Range},
    ptr::{self, NonNull},
    slice,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

const EXCLUSIVE: u32 = 1 << 31;
/// The states begin near the end of the map's small pages, so that all but a small cache's are in huge ones.
const FIRST_STATE: usize = HUGE_PAGE - (64 << 10);

#[repr(C)]
struct State {
    /// Zero while the slot is empty.
    page: AtomicU64,
    /// The number of pins, and `EXCLUSIVE` while the slot is being filled.
    pins: AtomicU32,
    len: AtomicU16,
    used: AtomicBool,
}

pub(super) struct Slots {
    /// The states and the pages. `None` only once `drop` has leaked them.
    maps: Option<[MmapRaw; 2]>,
    len: usize,
    /// No slot from here on has ever held a page.
    reached: AtomicUsize,
}

impl Slots {
    pub const OVERHEAD: usize = size_of::<State>();

    pub fn new(len: usize) -> Result<Self> {
        let maps = [
            reserve(FIRST_STATE + len * Self::OVERHEAD, Paging::Huge)?.into(),
            reserve(len * PAGE, Paging::Huge)?.into(),
        ];
        Ok(Self { maps: Some(maps), len, reached: AtomicUsize::new(0) })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn maps(&self) -> &[MmapRaw; 2] {
        self.maps.as_ref().expect("only drop takes the maps")
    }

    #[inline]
    fn state(&self, slot: usize) -> &State {
        assert!(slot < self.len);
        // SAFETY: the map holds `len` aligned states from there on, which are valid when zeroed and all atomics.
        unsafe { &*self.maps()[0].as_ptr().add(FIRST_STATE).cast::<State>().add(slot) }
    }

    #[inline]
    fn address(&self, slot: usize) -> *mut u8 {
        self.maps()[1].as_mut_ptr().wrapping_add(slot * PAGE)
    }

    #[inline]
    pub fn prefetch(&self, slot: usize, part: Range<usize>) {
        prefetch(self.address(slot).wrapping_add(part.start), part.len());
    }

    pub fn preview(&self, slot: usize, steps: usize) -> Preview {
        prefetch(ptr::from_ref(self.state(slot)).cast(), 1);
        Preview::new(self.address(slot), steps)
    }

    pub fn page(&self, slot: usize) -> Option<PageId> {
        Some(PageId(self.state(slot).page.load(Relaxed))).filter(|id| id.0 != 0)
    }

    /// Whether the slot has been read since this was last asked.
    pub fn take_used(&self, slot: usize) -> bool {
        self.state(slot).used.swap(false, Relaxed)
    }

    #[inline]
    pub fn pin(&self, slot: usize, id: PageId) -> Option<Pinned> {
        let state = self.state(slot);
        if state.pins.fetch_add(1, Acquire) & EXCLUSIVE != 0 || state.page.load(Relaxed) != id.0 {
            state.pins.fetch_sub(1, Release);
            return None;
        }
        state.used.store(true, Relaxed);
        Some(Pinned { state: state.into(), bytes: self.address(slot), len: state.len.load(Relaxed).into() })
    }

    /// Otherwise the kernel would in time refill each huge page of released slots in which a pinned one is left.
    pub fn use_small_pages_from(&self, slot: usize) {
        let (pages, start) = (&self.maps()[1], slot * PAGE / HUGE_PAGE * HUGE_PAGE);
        let _ = pages.advise_range(Advice::NoHugePage, start, pages.len() - start);
    }

    /// Empties a slot that nobody has pinned, and says what it held.
    pub fn vacate(&self, slot: usize) -> Option<(Vacant<'_>, Option<PageId>)> {
        self.state(slot).pins.compare_exchange(0, EXCLUSIVE, Acquire, Relaxed).ok()?;
        self.reached.fetch_max(slot + 1, Relaxed);
        let evicted = self.page(slot);
        self.state(slot).page.store(0, Relaxed);
        Some((Vacant { slots: self, slot }, evicted))
    }
}

impl Drop for Slots {
    /// A pin does not keep the slots alive, because a shared count would be the one cache line that all
    /// readers fight over. Its holder does; and if one ever failed to, leaking keeps the pin sound.
    fn drop(&mut self) {
        if (0..*self.reached.get_mut()).any(|slot| self.state(slot).pins.load(Acquire) != 0) {
            mem::forget(self.maps.take());
            debug_assert!(std::thread::panicking(), "a page outlived the cache");
        }
    }
}

/// An empty slot, held exclusively.
pub(super) struct Vacant<'a> {
    slots: &'a Slots,
    slot: usize,
}

impl Vacant<'_> {
    pub fn slot(&self) -> usize {
        self.slot
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the slot is within the map, and `EXCLUSIVE` keeps every other reader and writer out.
        unsafe { slice::from_raw_parts_mut(self.slots.address(self.slot), PAGE) }
    }

    pub fn occupy(self, id: PageId, len: usize, used: bool) -> Pinned {
        assert!(len <= PAGE);
        let state = self.slots.state(self.slot);
        state.page.store(id.0, Relaxed);
        state.len.store(len as u16, Relaxed);
        state.used.store(used, Relaxed);
        state.pins.fetch_add(1, Relaxed);
        Pinned { state: state.into(), bytes: self.slots.address(self.slot), len }
    }

    pub fn release_memory(self) {
        // Advice works on whole pages of the machine, and a larger page would take a neighbour with it.
        if rustix::param::page_size() <= PAGE {
            let pages = &self.slots.maps()[1];
            // SAFETY: this zeroes exactly the slot's bytes, to which nobody holds a reference.
            let _ =
                unsafe { pages.unchecked_advise_range(UncheckedAdvice::DontNeed, self.slot * PAGE, PAGE) };
        }
    }
}

impl Drop for Vacant<'_> {
    fn drop(&mut self) {
        self.slots.state(self.slot).pins.fetch_sub(EXCLUSIVE, Release);
    }
}

/// A cached page that cannot be evicted.
pub(crate) struct Pinned {
    state: NonNull<State>,
    bytes: *const u8,
    len: usize,
}

// SAFETY: a pin gives only shared access, to bytes that do not change and to atomics.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

impl Deref for Pinned {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: while the pin is counted, the slot can be neither vacated nor unmapped.
        unsafe { slice::from_raw_parts(self.bytes, self.len) }
    }
}

impl Drop for Pinned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the state stays mapped while the pin is counted.
        unsafe { self.state.as_ref() }.pins.fetch_sub(1, Release);
    }
}
