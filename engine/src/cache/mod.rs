//! Pages of runs and blob files, where a hit takes no lock, and beside them long values.

mod clock;
mod directory;
mod hits;
mod owners;
mod page;
mod page_id;
mod preview;
mod share;
mod shared;
mod slots;
mod values;

pub(crate) use page::{Hint, Page, Priority};
pub(crate) use page_id::PageId;
pub(crate) use preview::Preview;
pub(crate) use share::CacheShare;
pub(crate) use shared::Cache;

#[cfg(test)]
mod tests;
