//! The memory budget, and the anonymous maps that it is spent on.

mod budget;
mod buffer;
mod growth;
mod map;
mod region;

pub(crate) use budget::{Budget, CACHE_HEADROOM, MEMTABLE_HEADROOM};
pub(crate) use buffer::{BLOCK, Buffer, BufferPool};
pub(crate) use growth::Growth;
pub(crate) use map::{HUGE_PAGE, prefetch};
pub(crate) use region::{Paging, Region, SMALLEST_STEP, check_available};
