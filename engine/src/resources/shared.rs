use super::{
    claims::{Claim, Claims},
    throttle::Throttle,
    write_memory::WriteMemory,
};
use crate::{
    base::Result,
    cache::Cache,
    io::{FairPermit, FairPermits, Machine, PLACES_PER_SHARE, Pools, Tenant},
    memory::Budget,
};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// The most reads that shards have in flight for one database.
const READ_DEPTH: usize = 256;
const READ_BUFFER: usize = 16 << 10;
/// A database alone can have a flush and a compaction on each shard. Small ones mostly wait for syncs, so many
/// databases need more of them than a small machine has shards.
const FEWEST_FLUSHES: usize = 16;
const FEWEST_COMPACTIONS: usize = 8;

/// The most bytes of memtable in a short flush.
const SHORT_FLUSH: usize = 1 << 20;

/// Work that needs one of the runtime's permits.
#[derive(Clone, Copy)]
pub(crate) enum JobKind {
    Flush {
        bytes: usize,
    },
    Compaction,
    Ingestion,
    /// Of a log that may be long.
    Replay,
    Closing,
}

pub(crate) struct Resources {
    pub pools: Arc<Pools>,
    pub cache: Arc<Cache>,
    pub write_memory: Arc<WriteMemory>,
    /// The rows that ingestions have in transit.
    pub ingested: Claims,
    /// The room for flushes on each device.
    disk_claims: Mutex<BTreeMap<u64, Claims>>,
    pub throttle: Throttle,
    pub reads: Arc<FairPermits>,
    /// One for each piece of a flush. A job keeps its permit while it is throttled, so short ones have their own, and
    /// so do those of a database that is closing.
    flushes: Arc<FairPermits>,
    short_flushes: Arc<FairPermits>,
    compactions: Arc<FairPermits>,
    ingestions: Arc<FairPermits>,
    replays: Arc<FairPermits>,
    closing_jobs: Arc<FairPermits>,
    pub machine_memory: u64,
    /// As in the budget, without its lock.
    chunk: AtomicUsize,
}

impl Resources {
    pub fn new(budget: Budget, machine: Machine, pools: Arc<Pools>) -> Result<Arc<Self>> {
        let jobs = |fewest: usize| FairPermits::new(fewest.max(PLACES_PER_SHARE * budget.shards));
        // The budget may be raised.
        let room_to_grow = if machine.has_address_limit { 0 } else { machine.memory as usize };
        let resources = Self {
            cache: Cache::new((budget.cache + budget.lendable).max(room_to_grow), pools.memory.clone())?,
            write_memory: WriteMemory::new(budget),
            ingested: Claims::default(),
            disk_claims: Mutex::default(),
            throttle: Throttle::default(),
            reads: FairPermits::new(0),
            flushes: jobs(FEWEST_FLUSHES),
            short_flushes: jobs(FEWEST_FLUSHES),
            compactions: jobs(FEWEST_COMPACTIONS),
            ingestions: jobs(FEWEST_FLUSHES),
            replays: jobs(FEWEST_COMPACTIONS),
            closing_jobs: jobs(FEWEST_COMPACTIONS),
            pools,
            machine_memory: machine.memory,
            chunk: 0.into(),
        };
        resources.set_budget(budget);
        Ok(Arc::new(resources))
    }

    pub async fn permit_job(&self, tenant: Tenant, kind: JobKind) -> FairPermit {
        let permits = match kind {
            JobKind::Flush { bytes } if bytes <= SHORT_FLUSH => &self.short_flushes,
            JobKind::Flush { .. } => &self.flushes,
            JobKind::Compaction => &self.compactions,
            JobKind::Ingestion => &self.ingestions,
            JobKind::Replay => &self.replays,
            JobKind::Closing => &self.closing_jobs,
        };
        permits.acquire(tenant).await
    }

    pub fn claim_on_disk(&self, device: u64) -> Claim {
        self.disk_claims.lock().entry(device).or_default().join()
    }

    pub fn budget(&self) -> Budget {
        self.write_memory.budget()
    }

    pub fn chunk(&self) -> usize {
        self.chunk.load(Relaxed)
    }

    /// The cache keeps to it from its next [`trim`](Cache::trim).
    pub fn set_budget(&self, budget: Budget) {
        self.pools.memory.set_limit(&budget);
        self.pools.buffers.set_limit(budget.spare_buffers);
        self.write_memory.set_budget(budget);
        self.chunk.store(budget.chunk, Relaxed);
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
