use crate::{
    base::{Result, Timestamp},
    cache::Cache,
    format::{Origin, names::Numbered},
    io::{Bell, File, Lane, Location, Machine, Mode, Permits},
    memory::Budget,
};
use lru::LruCache;
use parking_lot::Mutex;
use std::{
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// The most reads that shards have in flight for one database.
const READ_DEPTH: usize = 256;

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
    pub cache: Cache,
    /// Rung for the cleaner when there is a file to delete.
    pub file_released: Bell,
    /// How much of the kernel's page cache to count on, or `None` to bypass it.
    pub(super) page_cache: Option<u64>,
    /// The size of all complete files.
    pub(super) stored_bytes: AtomicU64,
    pub(super) open_files: Mutex<LruCache<(u64, Mode), File>>,
    pub(super) reads: Arc<Permits>,
    next_file: AtomicU64,
    released: Mutex<Vec<Released>>,
    in_demand: AtomicBool,
    expired_through: Mutex<Timestamp>,
}

/// A file that nothing refers to any more.
pub(super) struct Released {
    pub id: u64,
    pub kind: Numbered,
    /// How many of its pages may be in the cache.
    pub pages: u32,
}

impl Store {
    pub fn new(
        dir: Location,
        origin: Origin,
        budget: Budget,
        next_file: u64,
        expired_through: Timestamp,
        machine: Machine,
        page_cache: PageCache,
    ) -> Result<Self> {
        static OPENINGS: AtomicU64 = AtomicU64::new(0);
        // A sixteenth of the process's descriptors leaves room for the program and for other databases.
        let files = (machine.open_files / 16).clamp(8, 1024) as usize;
        Ok(Self {
            dir,
            origin,
            opening: OpeningId(OPENINGS.fetch_add(1, Relaxed)),
            budget,
            cache: Cache::new(budget.cache)?,
            file_released: Bell::default(),
            page_cache: (page_cache == PageCache::Use).then_some(machine.memory / 2),
            stored_bytes: AtomicU64::new(0),
            open_files: Mutex::new(LruCache::new(NonZero::new(files).unwrap_or(NonZero::<usize>::MIN))),
            // A read in flight holds a descriptor and a buffer.
            reads: Permits::new(READ_DEPTH.min(2 * files).min(budget.spare_buffers >> 14)),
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
    pub async fn evict_released(&self, lane: &Lane) -> Option<Location> {
        const PAGES_PER_YIELD: u32 = 256;
        let Released { id, kind, pages } = self.released.lock().pop()?;
        // Closing first leaves freeing the blocks, which can be slow, to the removal.
        for mode in [Mode::Read, Mode::ReadCached] {
            self.open_files.lock().pop(&(id, mode));
        }
        for first in (0..pages).step_by(PAGES_PER_YIELD as usize) {
            self.cache.forget(id, first..pages.min(first + PAGES_PER_YIELD));
            lane.yield_now().await;
        }
        if kind == Numbered::Blobs {
            for value in self.cache.forget_values(id) {
                drop(value);
                lane.yield_now().await;
            }
        }
        Some(self.dir.join(kind.name(id)))
    }

    pub(super) fn keep_open(&self, key: (u64, Mode), file: &File) {
        let (_evicted, mut open_files);
        open_files = self.open_files.lock();
        // A read may race with closing, after which nothing would close the file.
        if self.dir.resolve().is_ok() {
            _evicted = open_files.push(key, file.clone());
        }
    }

    pub fn close_files(&self) {
        self.dir.release();
        self.open_files.lock().clear();
    }
}
