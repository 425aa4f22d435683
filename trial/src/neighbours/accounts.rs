//! What a runtime's stats must show.

use crate::{
    counts::Counts,
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{Db, MemoryStats, Runtime};

/// The uses of memory that are all some database's. A runtime also keeps spare buffers for I/O.
fn shares(memory: MemoryStats) -> [u64; 7] {
    let MemoryStats { write_buffers, cache, run_indexes, batches, iterators, snapshots, feeds, .. } = memory;
    [write_buffers, cache, run_indexes, batches, iterators, snapshots, feeds]
}

/// `databases` are all that have a handle, some of which may have closed or panicked.
pub(super) fn check(runtime: &Runtime, databases: &[Db], counts: &mut Counts) -> Verdict {
    let stats = runtime.stats();
    ensure!(stats.open_files <= stats.open_file_limit, Guarantee::Bounds, "the runtime has {stats:?}");

    let open = databases.iter().filter(|db| db.runtime().is_ok()).count();
    let is_counted = (open..=databases.len()).contains(&stats.databases);
    ensure!(is_counted, Guarantee::Accounts, "{open} databases are open, and the runtime has {stats:?}");

    let parts: Vec<_> = databases.iter().map(|db| db.stats().memory).collect();
    let sums = std::array::from_fn(|usage| parts.iter().map(|&part| shares(part)[usage]).sum::<u64>());
    let io_buffers = parts.iter().map(|part| part.io_buffers).sum();
    let adds_up = shares(stats.memory) == sums && stats.memory.io_buffers >= io_buffers;
    ensure!(adds_up, Guarantee::Accounts, "the runtime has {:?}, and its databases {parts:?}", stats.memory);
    counts.add("runtime: sums checked");
    Ok(())
}

/// For a runtime whose databases have all closed, long enough ago for it to have freed its spare buffers.
pub(super) fn check_empty(runtime: &Runtime) -> Verdict {
    let stats = runtime.stats();
    let is_empty = stats.databases == 0 && stats.open_files == 0 && stats.memory.total() == 0;
    ensure!(is_empty, Guarantee::Accounts, "with no database open, the runtime has {stats:?}");
    Ok(())
}
