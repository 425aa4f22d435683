//! Page-sized slots, each guarded by a reader-writer lock that nobody ever waits for.

use super::{PageId, Preview};
use crate::{
    base::{
        Result,
        sync::{AtomicBool, AtomicU16, AtomicU32, AtomicU64},
    },
    format::block::PAGE,
    memory::{CACHE_HEADROOM, HUGE_PAGE, Paging, Region, prefetch},
};
use std::{
    mem::ManuallyDrop,
    ops::{Deref, Range},
    ptr::{self, NonNull},
    slice,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

const EXCLUSIVE: u32 = 1 << 31;

#[repr(C)]
struct State {
    /// Zero while the slot is empty.
    page: AtomicU64,
    /// The number of pins, and `EXCLUSIVE` while the slot is being filled.
    pins: AtomicU32,
    len: AtomicU16,
    used: AtomicBool,
}

struct Maps {
    states: Region,
    pages: Region,
}

pub(super) struct Slots {
    maps: ManuallyDrop<Maps>,
    len: usize,
    /// No slot from here on has ever held a page.
    reached: AtomicUsize,
}

impl Slots {
    pub const OVERHEAD: usize = size_of::<State>();

    /// Only the first slot can be used until more are [secured](Self::secure).
    pub fn new(len: usize) -> Result<Self> {
        let states = Region::reserve(len * Self::OVERHEAD, Paging::MostlyHuge)?;
        let maps = ManuallyDrop::new(Maps { states, pages: Region::reserve(len * PAGE, Paging::Huge)? });
        let slots = Self { maps, len, reached: AtomicUsize::new(0) };
        slots.secure(1).map(|()| slots)
    }

    /// Gets the memory for the first `count` slots.
    pub fn secure(&self, count: usize) -> Result<()> {
        self.maps.states.extend_to(count * Self::OVERHEAD, CACHE_HEADROOM)?;
        self.maps.pages.extend_to(count * PAGE, CACHE_HEADROOM)
    }

    /// How many share one of the machine's pages.
    pub fn per_machine_page() -> usize {
        rustix::param::page_size().div_ceil(PAGE)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn reached(&self) -> usize {
        self.reached.load(Relaxed)
    }

    #[inline]
    fn state(&self, slot: usize) -> &State {
        assert!(slot < self.len);
        // SAFETY: the map holds `len` aligned states, which are valid when zeroed and all atomics. The cache
        // secures a slot before it names it to anyone.
        unsafe { &*self.maps.states.start().cast::<State>().add(slot) }
    }

    #[inline]
    fn address(&self, slot: usize) -> *mut u8 {
        self.maps.pages.start().wrapping_add(slot * PAGE)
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
        self.maps.pages.use_small_pages(slot * PAGE / HUGE_PAGE * HUGE_PAGE..self.maps.pages.len());
    }

    /// Gives back the memory of some slots, which can be filled again.
    ///
    /// # Safety
    /// They must be empty, and nobody may fill them meanwhile.
    pub unsafe fn release(&self, slots: Range<usize>) {
        // SAFETY: an empty slot cannot be pinned, so there is no reference to its bytes.
        unsafe { self.maps.pages.discard(slots.start * PAGE..slots.end * PAGE) };
    }

    /// Gives back all that some slots take. The range may run on past the last.
    ///
    /// # Safety
    /// They must be empty, and never be filled again.
    pub unsafe fn retire(&self, slots: Range<usize>) {
        // SAFETY: the states are atomics. A reader's passing pin may be wiped, which leaves a wrong count,
        // but in a slot that never holds a page again.
        unsafe { self.maps.states.discard(slots.start * Self::OVERHEAD..slots.end * Self::OVERHEAD) };
        // Retiring splits the map, and a process may have only so many.
        if slots.len() * PAGE >= HUGE_PAGE {
            // SAFETY: the bytes of a slot are reached only by pinning or filling it.
            unsafe { self.maps.pages.retire(slots.start * PAGE..slots.end * PAGE) };
        } else {
            // SAFETY: the caller's promise is the stronger one.
            unsafe { self.release(slots) };
        }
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
        // Retiring and forking both wipe states, after which the count of an empty slot means nothing.
        let is_pinned = |slot| self.page(slot).is_some() && self.state(slot).pins.load(Acquire) != 0;
        if (0..self.reached()).any(is_pinned) {
            debug_assert!(std::thread::panicking(), "a page outlived the cache");
        } else {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.maps) };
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
