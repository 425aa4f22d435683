use super::{throttle::Throttle, write_memory::WriteMemory};
use crate::{
    base::Result,
    cache::Cache,
    io::{FairPermits, PLACES_PER_SHARE, Pools},
    memory::Budget,
};
use std::sync::Arc;

/// The most reads that shards have in flight for one database.
const READ_DEPTH: usize = 256;
const READ_BUFFER: usize = 16 << 10;
/// A database alone can have a flush and a compaction on each shard. Small ones mostly wait for syncs, so many
/// databases need more of them than a small machine has shards.
const FEWEST_FLUSHES: usize = 16;
const FEWEST_COMPACTIONS: usize = 8;

pub(crate) struct Resources {
    pub pools: Arc<Pools>,
    pub cache: Arc<Cache>,
    pub write_memory: Arc<WriteMemory>,
    pub throttle: Throttle,
    pub reads: Arc<FairPermits>,
    /// One for each piece of a flush.
    pub flushes: Arc<FairPermits>,
    pub compactions: Arc<FairPermits>,
    pub machine_memory: u64,
}

impl Resources {
    pub fn new(budget: Budget, machine_memory: u64, pools: Arc<Pools>) -> Result<Arc<Self>> {
        let jobs = |fewest: usize| FairPermits::new(fewest.max(PLACES_PER_SHARE * budget.shards));
        let resources = Self {
            // The budget may be raised.
            cache: Cache::new(budget.cache.max(machine_memory as usize), pools.memory.clone())?,
            write_memory: WriteMemory::new(budget),
            throttle: Throttle::default(),
            reads: FairPermits::new(0),
            flushes: jobs(FEWEST_FLUSHES),
            compactions: jobs(FEWEST_COMPACTIONS),
            pools,
            machine_memory,
        };
        resources.set_budget(budget);
        Ok(Arc::new(resources))
    }

    pub fn budget(&self) -> Budget {
        self.write_memory.budget()
    }

    /// The cache keeps to it from its next [`trim`](Cache::trim).
    pub fn set_budget(&self, budget: Budget) {
        self.pools.memory.set_limit(&budget);
        self.pools.buffers.set_limit(budget.spare_buffers);
        self.write_memory.set_budget(budget);
        // A read in flight holds a descriptor and a buffer.
        let depth = READ_DEPTH.min(self.pools.open_files.limit() / 2).min(budget.spare_buffers / READ_BUFFER);
        self.reads.set_count(PLACES_PER_SHARE * depth.max(1));
    }

    /// Gives back all memory, though handles may be kept.
    pub fn close(&self) {
        self.cache.close();
        self.pools.buffers.set_limit(0);
    }
}
