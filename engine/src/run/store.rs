use super::logged_files::LoggedFiles;
use crate::{
    base::{Result, Timestamp},
    cache::CacheShare,
    format::{Origin, names::Numbered},
    io::{Bell, Event, FairPermit, FileId, Lane, Location, Machine, Mode, Pools},
    memory::{Budget, MemoryAccount},
    resources::{JobKind, Resources, Throttled},
};
use futures_util::future::select;
use parking_lot::Mutex;
use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// Tells one opening of a database from any other in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct OpeningId(u64);

/// Whether reads that miss the engine's own cache go through the kernel's. Writes, compactions and
/// verification bypass it either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PageCache {
    /// Memory that the machine has to spare serves as a second cache, which the kernel takes back at need.
    #[default]
    Use,
    /// Every miss is an O_DIRECT read of the device.
    Bypass,
}

/// What all runs and blob files of a database share.
pub(crate) struct Store {
    pub dir: Location,
    /// That of the files which this opening writes.
    pub origin: Origin,
    pub opening: OpeningId,
    pub budget: Budget,
    pub resources: Arc<Resources>,
    pub cache: CacheShare,
    pub memory: Arc<MemoryAccount>,
    pub logged_files: LoggedFiles,
    /// Rung for the cleaner when there is a file to delete.
    pub file_released: Bell,
    /// How much of the kernel's page cache to count on, or `None` to bypass it.
    pub(super) page_cache: Option<u64>,
    /// The size of all complete files.
    pub(super) stored_bytes: AtomicU64,
    is_exempt_from_throttle: AtomicBool,
    exempted: Event,
    next_file: AtomicU64,
    released: Mutex<Vec<Released>>,
    in_demand: AtomicBool,
    expired_through: Mutex<Timestamp>,
}

/// A file that nothing refers to any more.
pub(super) struct Released {
    pub id: u64,
    pub shared_id: FileId,
    pub kind: Numbered,
    /// How many of its pages may be in the cache.
    pub pages: u32,
}

pub(crate) struct StoreConfig {
    pub dir: Location,
    pub origin: Origin,
    pub budget: Budget,
    pub next_file: u64,
    pub expired_through: Timestamp,
    pub page_cache: PageCache,
}

impl Store {
    /// One for work that belongs to no runtime, through lanes that draw on `pools`.
    pub fn standalone(config: StoreConfig, pools: &Arc<Pools>) -> Result<Arc<Self>> {
        let resources = Resources::new(config.budget, Machine::default(), pools.clone())?;
        Ok(Self::new(config, &resources, &pools.memory))
    }

    pub fn new(config: StoreConfig, resources: &Arc<Resources>, memory: &Arc<MemoryAccount>) -> Arc<Self> {
        static OPENINGS: AtomicU64 = AtomicU64::new(0);
        let StoreConfig { dir, origin, budget, next_file, expired_through, page_cache } = config;
        Arc::new(Self {
            dir,
            origin,
            opening: OpeningId(OPENINGS.fetch_add(1, Relaxed)),
            budget,
            resources: resources.clone(),
            cache: CacheShare::new(resources.cache.clone(), memory.clone()),
            memory: memory.clone(),
            logged_files: LoggedFiles::default(),
            file_released: Bell::default(),
            page_cache: (page_cache == PageCache::Use).then_some(resources.machine_memory / 2),
            stored_bytes: AtomicU64::new(0),
            is_exempt_from_throttle: AtomicBool::new(false),
            exempted: Event::default(),
            next_file: AtomicU64::new(next_file),
            released: Mutex::default(),
            in_demand: AtomicBool::new(false),
            expired_through: Mutex::new(expired_through),
        })
    }

    pub fn next_file(&self) -> u64 {
        self.next_file.load(Relaxed)
    }

    /// No row with a later deadline has been dropped for expiring, but for a history's.
    pub fn expired_through(&self) -> Timestamp {
        *self.expired_through.lock()
    }

    pub fn note_expired(&self, deadline: Timestamp) {
        let through = &mut *self.expired_through.lock();
        *through = deadline.max(*through);
    }

    pub(super) fn take_file_number(&self) -> u64 {
        self.next_file.fetch_add(1, Relaxed)
    }

    /// Callers' reads say so, and then flushes and compactions put what they write into spare cache.
    #[inline]
    pub fn note_demand(&self) {
        if !self.is_in_demand() {
            self.in_demand.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn is_in_demand(&self) -> bool {
        self.in_demand.load(Relaxed)
    }

    pub fn forget_demand(&self) {
        self.in_demand.store(false, Relaxed);
    }

    pub(super) fn release(&self, file: Released) {
        self.released.lock().push(file);
        self.file_released.ring();
    }

    /// Closes a file that has been released and takes it out of the caches. Returns it, for the cleaner to delete.
    pub async fn evict_released(&self, lane: &Lane) -> Option<(u64, Numbered)> {
        const PAGES_PER_YIELD: u32 = 256;
        let Released { id, shared_id, kind, pages } = self.released.lock().pop()?;
        // Closing first leaves freeing the blocks, which can be slow, to the removal.
        for mode in [Mode::Read, Mode::ReadCached] {
            lane.open_files().remove(lane.file_key(shared_id, mode));
        }
        for first in (0..pages).step_by(PAGES_PER_YIELD as usize) {
            self.cache.forget(shared_id.0, first..pages.min(first + PAGES_PER_YIELD));
            lane.yield_now().await;
        }
        if kind == Numbered::Blobs {
            for value in self.cache.forget_values(shared_id.0) {
                drop(value);
                lane.yield_now().await;
            }
        }
        Some((id, kind))
    }

    /// The size of a job's reads and writes, which follows a budget that has been lowered.
    pub fn chunk(&self) -> usize {
        self.budget.chunk.min(self.resources.chunk())
    }

    /// Waits until the runtime's limit on background writes allows this one.
    pub(super) async fn throttle(&self, lane: &Lane, write: Throttled) {
        self.resources.throttle.admit(lane, write, || self.is_exempt_from_throttle.load(Relaxed)).await;
    }

    /// Once the database is exempt from the throttle, it does not wait for the permits of jobs that are not.
    pub async fn permit_job(&self, lane: &Lane, kind: JobKind) -> FairPermit {
        let usual = pin!(self.resources.permit_job(lane.tenant(), kind));
        let once_exempt = pin!(async {
            let exempted = self.exempted.listen();
            if !self.is_exempt_from_throttle.load(Relaxed) {
                exempted.await;
            }
            self.resources.permit_job(lane.tenant(), JobKind::Closing).await
        });
        select(usual, once_exempt).await.factor_first().0
    }

    pub fn exempt_from_throttle(&self) {
        self.is_exempt_from_throttle.store(true, Relaxed);
        self.exempted.notify();
        self.resources.throttle.recheck_exemptions();
    }

    /// Gives back its directory and its share of the cache, though handles may be kept.
    pub fn close(&self) {
        self.dir.release();
        self.cache.close();
    }
}
