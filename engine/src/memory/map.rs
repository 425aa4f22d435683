use crate::base::{Error, Result};
use memmap2::{Advice, MmapMut, MmapOptions, MmapRaw};
use std::time::{Duration, Instant};

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// Zeroing a huge page takes a tenth of this.
const SLOW_FAULT: Duration = Duration::from_millis(1);
/// Writers that take this long over a huge page care more for latency than for what it would save.
const SLOW_GROWTH: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Paging {
    Small,
    /// Huge pages after the first 2 MiB, so that a map that is barely used stays small.
    Huge,
}

/// Reserves `len` zeroed bytes, which take no memory until they are touched.
pub(crate) fn reserve(len: usize, paging: Paging) -> Result<MmapMut> {
    let len = if len > HUGE_PAGE { len.next_multiple_of(HUGE_PAGE) } else { len };
    let map = MmapOptions::new().len(len).no_reserve_swap().map_anon();
    let map = map.map_err(|cause| Error::io(format_args!("map {len} bytes of memory"), &cause))?;
    // A fork during direct I/O could otherwise leave the transfer in the child's copy of a page.
    // This and the rest are advice: a kernel that refuses them changes no result.
    let _ = map.advise(Advice::DontFork);
    if len > HUGE_PAGE {
        let _ = map.advise(Advice::NoHugePage);
        if paging == Paging::Huge {
            let _ = map.advise_range(Advice::HugePage, HUGE_PAGE, len - HUGE_PAGE);
        }
    }
    Ok(map)
}

/// Chooses the pages of a map that commits wait for, as it fills.
///
/// A virtual machine's host may back a huge page a small one at a time, which takes milliseconds in one
/// piece. The same cost is better paid in small pieces.
pub(crate) struct Growth {
    last_step: Instant,
}

impl Growth {
    pub fn new() -> Self {
        Self { last_step: Instant::now() }
    }

    /// Comes to the huge page at `offset`. It is used only if the map fills quickly and no earlier one was slow.
    #[cold]
    pub fn step(&mut self, map: &MmapRaw, offset: usize) {
        let (start, Some(rest @ 1..)) = (Instant::now(), map.len().checked_sub(offset)) else { return };
        if start - std::mem::replace(&mut self.last_step, start) > SLOW_GROWTH {
            let _ = map.advise_range(Advice::NoHugePage, offset, rest.min(HUGE_PAGE));
        } else if map.advise_range(Advice::PopulateWrite, offset, 1).is_ok() && start.elapsed() > SLOW_FAULT {
            let _ = map.advise_range(Advice::NoHugePage, offset, rest);
        }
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
