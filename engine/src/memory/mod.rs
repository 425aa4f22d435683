//! The memory budget, and the anonymous maps that it is spent on.

mod account;
mod budget;
mod buffer;
mod growth;
mod map;
mod region;

pub(crate) use account::{Charge, Forecast, MemoryAccount, MemoryUse};
pub(crate) use budget::{Budget, CACHE_HEADROOM, MEMTABLE_HEADROOM, Scale};
pub(crate) use buffer::{Buffer, BufferPool};
pub(crate) use growth::Growth;
pub(crate) use map::{BLOCK, HUGE_PAGE, prefetch};
pub(crate) use region::{Paging, Region, SMALLEST_STEP, check_available};
