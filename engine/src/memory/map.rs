use crate::base::{Error, Result};
use memmap2::{Advice, MmapMut, MmapOptions};
use rustix::{mm, param::page_size};
use std::{ffi::c_void, io};

/// Every write begins and ends on a multiple of this, whatever the device's own block size.
pub(crate) const BLOCK: usize = 4096;
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// A huge page covers one page of 8-byte page table entries. With pages of 16 or 64 KiB that is 32 or
/// 512 MiB, which no budget could follow.
pub(super) fn has_usual_huge_pages() -> bool {
    page_size() / 8 * page_size() <= HUGE_PAGE
}

/// Maps `len` zeroed bytes that are all about to be used.
pub(super) fn map(len: usize) -> Result<MmapMut> {
    let len = if len > HUGE_PAGE { len.next_multiple_of(HUGE_PAGE) } else { len };
    let map = MmapOptions::new().len(len).no_reserve_swap().map_anon();
    let mut map = map.map_err(|cause| out_of_memory(len, cause))?;
    keep_from_children(map.as_mut_ptr().cast(), len);
    if len > HUGE_PAGE {
        let _ = map.advise(if has_usual_huge_pages() { Advice::HugePage } else { Advice::NoHugePage });
    }
    Ok(map)
}

/// A forked child gets zeros in place of this map, so it can drop what it inherits. If it shared the pages,
/// a direct read that is in flight could land in its copy, and every later write here would cost a fault.
pub(super) fn keep_from_children(address: *mut c_void, len: usize) {
    // SAFETY: neither advice changes anything in this process.
    let advise = |advice| unsafe { mm::madvise(address, len, advice) };
    // The first is known from Linux 4.14.
    let _ = advise(mm::Advice::LinuxWipeOnFork).or_else(|_| advise(mm::Advice::LinuxDontFork));
}

#[cold]
pub(super) fn out_of_memory(len: usize, cause: io::Error) -> Error {
    let action = format!("map {len} bytes of memory");
    match cause.raw_os_error() {
        Some(libc::EAGAIN) => {
            Error::io(format!("{action} within RLIMIT_MEMLOCK"), &rustix::io::Errno::NOMEM.into())
        }
        _ => Error::io(action, &cause),
    }
}

/// Starts loading the cache lines of `len` bytes, so that several misses cost the time of one.
#[inline]
pub(crate) fn prefetch(start: *const u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..len).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
        unsafe { _mm_prefetch(start.wrapping_add(offset).cast(), _MM_HINT_T0) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (start, len);
}
