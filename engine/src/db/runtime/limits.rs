use crate::base::{
    Error, Result,
    limits::{MAX_SHARDS, MIN_MEMORY},
};
use std::num::NonZero;

/// Past this, more budget would only be address space that no machine can fill.
const MOST_MEMORY: usize = 1 << 44;
/// By default, there are no more shards than can have this much of the budget each.
const MEMORY_PER_SHARD: usize = 4 << 20;

pub(in crate::db) fn check_memory(bytes: usize) -> Result<usize> {
    if bytes < MIN_MEMORY {
        return Err(Error::invalid(format!(
            "a memory budget of {bytes} bytes is below the least, which is 16 MiB"
        )));
    }
    Ok(bytes.min(MOST_MEMORY))
}

pub(in crate::db) fn most_shards_for(memory: usize) -> usize {
    (memory / MEMORY_PER_SHARD).min(MAX_SHARDS)
}

pub(super) fn check_rate(bytes_per_second: Option<u64>) -> Result<Option<NonZero<u64>>> {
    let zero = || Error::invalid("a background rate of 0 bytes a second would never flush");
    bytes_per_second.map(|rate| NonZero::new(rate).ok_or_else(zero)).transpose()
}
