//! Many instances that share one block cache, one write buffer manager and one `Env`.

use std::thread;

use anyhow::Result;
use rocksdb::{DB, Env, InfoLogger, LogLevel};

use super::{MEMTABLE_BYTES, Rocksdb, options};
use crate::engines::{Host, Settings};

/// The steps in which a memtable and a file's write buffer take memory. At the default of 1 MiB, 200 nearly
/// empty memtables fill a manager of 128 MiB, and its stall never ends.
const BUFFER_BYTES: usize = 64 << 10;
/// The manager has room for this many full memtables, and one instance has at most four. So a single busy
/// instance cannot stall the others.
const MEMTABLES_IN_BUDGET: usize = 5;

pub fn start(settings: Settings) -> Result<Host> {
    // Copies of the options point to the same cache and manager.
    let (mut base, memtables) = options(&settings)?;
    // Or each instance takes 70 MiB of disk for its log and 4 MiB for its manifest. There is no setter.
    let mut options = base.get_options_from_string("allow_fallocate=false")?;
    if let Some(memtables) = memtables {
        memtables.set_allow_stall(true);
        options.set_write_buffer_size(MEMTABLE_BYTES.min(memtables.get_buffer_size() / MEMTABLES_IN_BUDGET));
    }
    options.set_arena_block_size(BUFFER_BYTES);
    options.set_writable_file_max_buffer_size(BUFFER_BYTES as u64);
    options.set_table_cache_num_shard_bits(2);

    // Small flushes mostly wait for syncs, so they get more threads than there are CPUs.
    let mut env = Env::new()?;
    env.set_high_priority_background_threads((2 * thread::available_parallelism()?.get()).try_into()?);
    options.set_env(&env);

    // These spare each instance a descriptor, a file, periodic work, and 15 threads as it opens.
    options.set_info_logger(InfoLogger::new_stderr_logger(LogLevel::Fatal, None::<&str>));
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options.set_max_file_opening_threads(1);
    Ok(Box::new(move |dir| {
        Ok(Box::new(Rocksdb::new(options.clone(), &settings, |options| DB::open(options, dir))?))
    }))
}
