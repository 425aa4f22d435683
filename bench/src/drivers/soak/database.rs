//! How the database is opened, and what it holds besides the writers' tables.

use ringwood::Options;

/// For the tables that no script describes.
pub(super) const EXPIRING: &str = "expiring";
pub(super) const TOTALS: &str = "totals";
/// The key in [`TOTALS`] to which each transaction adds one.
pub(super) const TRANSACTIONS: &str = "transactions";

pub(super) fn options(memory: usize) -> Options {
    Options::new().memory(memory).change_retention(16 << 20)
}

pub(super) fn count_in(value: Option<ringwood::Value>) -> anyhow::Result<u64> {
    Ok(value.map_or(Ok(0), |value| value[..].try_into().map(u64::from_le_bytes))?)
}
