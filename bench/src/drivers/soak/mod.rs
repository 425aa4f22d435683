//! Mixed work on Ringwood that can be killed at any moment, and the check of what it leaves.
//!
//! Each writer has a table of its own and a fixed [`script`] of commits, and reports each one before it
//! starts the next. So after a kill its table must be exactly as the reported commits leave it, or as one more does.

mod chores;
mod ledger;
mod life;
mod script;
mod writer;

use ringwood::Options;

pub use ledger::Ledger;
pub use life::{Event, Life, Window};

/// For the tables that no script describes.
const EXPIRING: &str = "expiring";
const TOTALS: &str = "totals";
/// The key in [`TOTALS`] to which each transaction adds one.
const TRANSACTIONS: &str = "transactions";

fn options(memory: usize) -> Options {
    Options::new().memory(memory).change_retention(16 << 20)
}

fn count_in(value: Option<ringwood::Value>) -> anyhow::Result<u64> {
    Ok(value.map_or(Ok(0), |value| value[..].try_into().map(u64::from_le_bytes))?)
}
