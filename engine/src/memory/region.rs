//! Address space that is reserved at once and becomes memory piece by piece.
//!
//! A map that can be written counts in full against `RLIMIT_DATA` and strict overcommit, and is resident in
//! full under `mlockall`. One that cannot be written costs nothing.

use super::map::{HUGE_PAGE, has_usual_huge_pages, keep_from_children, out_of_memory};
use crate::base::Result;
use rustix::{
    io::Errno,
    mm::{self, Advice, MapFlags, MlockFlags, MprotectFlags, MremapFlags, ProtFlags},
    param::page_size,
};
use std::{
    ffi::c_void,
    ops::Range,
    ptr,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Release},
    },
};

/// A region grows by no less than this, which is a multiple of every page size.
pub(crate) const SMALLEST_STEP: usize = 64 << 10;
const FLAGS: MapFlags = MapFlags::PRIVATE.union(MapFlags::NORESERVE);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Paging {
    Small,
    /// Huge pages after the first 2 MiB, so that a region that is barely used stays small.
    Huge,
    /// Huge pages after the first [`SMALLEST_STEP`].
    MostlyHuge,
}

pub(crate) struct Region {
    start: *mut u8,
    len: usize,
    /// The bytes before the first boundary of a huge page.
    head: usize,
    /// How many bytes from the start can be written.
    writable: AtomicUsize,
    map: Reservation,
}

// SAFETY: a region lends no references, only its address. Its owner orders the accesses.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    /// `len` zeroed bytes, none of which can be read or written yet.
    pub fn reserve(len: usize, paging: Paging) -> Result<Self> {
        let len = len.max(1).next_multiple_of(page_size());
        let head = if paging == Paging::MostlyHuge { SMALLEST_STEP } else { HUGE_PAGE };
        let is_huge = paging != Paging::Small && len > head && has_usual_huge_pages();
        let slack = if is_huge { HUGE_PAGE } else { 0 };
        let map = Reservation::new(len + slack).map_err(|cause| out_of_memory(len, cause.into()))?;
        let base = map.base.cast::<u8>();
        let start =
            base.wrapping_add(if is_huge { base.wrapping_add(head).align_offset(HUGE_PAGE) } else { 0 });
        keep_from_children(map.base, map.len);
        let region = Self { start, len, head, writable: AtomicUsize::new(0), map };
        if len > head {
            region.use_small_pages(0..len);
        }
        if is_huge {
            // SAFETY: the size of pages changes no contents.
            let _ = unsafe { region.advise(head..len, Advice::LinuxHugepage) };
        }
        Ok(region)
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn writable(&self) -> usize {
        self.writable.load(Acquire)
    }

    /// Makes at least the first `len` bytes writable, if the process could then still get `headroom` more.
    /// A region that is yet small takes its chance.
    pub fn extend_to(&self, len: usize, headroom: usize) -> Result<()> {
        let writable = self.writable();
        if len.min(self.len) <= writable {
            return Ok(());
        }
        let end = match len.checked_sub(self.head) {
            None | Some(0) => len.next_power_of_two().max(SMALLEST_STEP),
            Some(rest) => self.head + rest.next_multiple_of(HUGE_PAGE),
        };
        let end = end.min(self.len);
        if end > HUGE_PAGE && headroom > 0 {
            check_available(end - writable + headroom)?;
        }
        self.allow_writes(writable..end)?;
        self.writable.fetch_max(end, Release);
        Ok(())
    }

    /// Lets all of it be read, which takes no memory. Must come before any of it is made writable.
    pub fn allow_reads(&self) -> Result<()> {
        // SAFETY: the range is this region's, and no access to it is taken away.
        unsafe { mm::mprotect(self.start.cast(), self.len, MprotectFlags::READ) }
            .map_err(|cause| out_of_memory(self.len, cause.into()))
    }

    /// For a region that is not filled from its start. The range must begin on a page.
    pub fn allow_writes(&self, range: Range<usize>) -> Result<()> {
        let (address, len) = self.locate(range);
        let lock = || match self.map.is_locked {
            // SAFETY: the range is within the region, and locking changes no contents.
            true => unsafe { mm::mlock_with(address, len, MlockFlags::ONFAULT) },
            false => Ok(()),
        };
        // SAFETY: the range is within the region, and no access to it is taken away.
        unsafe { mm::mprotect(address, len, MprotectFlags::READ | MprotectFlags::WRITE) }
            .and_then(|()| lock())
            .map_err(|cause| out_of_memory(len, cause.into()))
    }

    /// Gives the kernel the pages that lie wholly within `range`. They can still be used, and read as zeros.
    ///
    /// # Safety
    /// Nothing may rely on their contents, and any reference into them must be to atomics.
    pub unsafe fn discard(&self, range: Range<usize>) {
        let range = whole_pages(range, page_size());
        // SAFETY: the caller's promise.
        let advise = |advice| unsafe { self.advise(range.clone(), advice) };
        // Locked pages take other advice, which is known from Linux 5.18.
        let _ = advise(Advice::LinuxDontNeed).or_else(|_| advise(Advice::LinuxDontneedLocked));
    }

    /// Gives back the pages that lie wholly within `range`, and their share of the process's limits.
    ///
    /// # Safety
    /// They must never be accessed again.
    pub unsafe fn retire(&self, range: Range<usize>) {
        let (address, len) = self.locate(whole_pages(range.clone(), page_size()));
        // SAFETY: this replaces only pages of the region, for which the caller vouches.
        match unsafe { mm::mmap_anonymous(address, len, ProtFlags::empty(), FLAGS | MapFlags::FIXED) } {
            // SAFETY: the range has just been mapped.
            Ok(_) => _ = unsafe { mm::munlock(address, len) },
            // SAFETY: the caller's promise is the stronger one.
            Err(_) => unsafe { self.discard(range) },
        }
    }

    pub fn use_small_pages(&self, range: Range<usize>) {
        // SAFETY: the size of pages changes no contents.
        let _ = unsafe { self.advise(range, Advice::LinuxNoHugepage) };
    }

    /// Makes the page at `offset` resident, and says whether the kernel did.
    pub fn populate(&self, offset: usize) -> bool {
        // SAFETY: this changes no contents.
        unsafe { self.advise(offset..offset + 1, Advice::LinuxPopulateWrite) }.is_ok()
    }

    /// # Safety
    /// The advice must not change contents that are in use.
    unsafe fn advise(&self, range: Range<usize>, advice: Advice) -> rustix::io::Result<()> {
        let (address, len) = self.locate(range);
        // SAFETY: the range is within the region, and the caller vouches for the advice.
        unsafe { mm::madvise(address, len, advice) }
    }

    /// The address and length of as much of `range` as is in the region.
    fn locate(&self, range: Range<usize>) -> (*mut c_void, usize) {
        let start = range.start.min(self.len);
        (self.start.wrapping_add(start).cast(), range.end.clamp(start, self.len) - start)
    }
}

/// Fails unless the process could get `len` more bytes now.
///
/// Whatever can do with less leaves some, because a failure of the allocator would abort the process.
pub(crate) fn check_available(len: usize) -> Result<()> {
    Region::reserve(len, Paging::Small)?.allow_writes(0..len)
}

fn whole_pages(range: Range<usize>, page: usize) -> Range<usize> {
    let start = range.start.next_multiple_of(page);
    start..(range.end / page * page).max(start)
}

/// A map that cannot be accessed and is not locked.
struct Reservation {
    base: *mut c_void,
    len: usize,
    /// The process has asked for all its maps to be locked, so the parts that come into use must be.
    is_locked: bool,
}

impl Reservation {
    /// After `mlockall`, even a map that cannot be accessed counts against `RLIMIT_MEMLOCK`. So it begins as one
    /// page, which is unlocked and then enlarged.
    fn new(len: usize) -> rustix::io::Result<Self> {
        // SAFETY: the kernel chooses an address that is not in use.
        let base = unsafe { mm::mmap_anonymous(ptr::null_mut(), page_size(), ProtFlags::empty(), FLAGS) }?;
        let mut map = Self { base, len: page_size(), is_locked: false };
        // SAFETY: the page is ours and has no contents. The kernel refuses this advice if it is locked.
        map.is_locked = unsafe { mm::madvise(base, map.len, Advice::LinuxDontNeed) } == Err(Errno::INVAL);
        if map.is_locked {
            // SAFETY: the page is ours.
            unsafe { mm::munlock(base, map.len) }?;
        }
        // SAFETY: the page is ours, and nothing points into it.
        map.base = unsafe { mm::mremap(base, map.len, len, MremapFlags::MAYMOVE) }?;
        map.len = len;
        Ok(map)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the map is ours, and its region's owner has let go of all that was in it.
        let _ = unsafe { mm::munmap(self.base, self.len) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_is_shared_with_a_neighbour_is_never_given_back() {
        const KIB: usize = 1 << 10;
        assert_eq!(whole_pages(8 * KIB..136 * KIB, 4 * KIB), 8 * KIB..136 * KIB);
        assert_eq!(whole_pages(8 * KIB..136 * KIB, 16 * KIB), 16 * KIB..128 * KIB);
        assert_eq!(whole_pages(8 * KIB..136 * KIB, 64 * KIB), 64 * KIB..128 * KIB);
        assert!(whole_pages(8 * KIB..16 * KIB, 64 * KIB).is_empty());
    }
}
