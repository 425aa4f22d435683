//! The memory budget, and the anonymous maps that it is spent on.

mod budget;
mod buffer;
mod map;

pub(crate) use budget::Budget;
pub(crate) use buffer::{BLOCK, Buffer, BufferPool};
pub(crate) use map::{Growth, HUGE_PAGE, Paging, prefetch, reserve};
