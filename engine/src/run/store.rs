use crate::{
    base::{Result, Timestamp},
    cache::Cache,
    format::{Origin, Place, names::Numbered},
    io::{Bell, File, Lane, Mode, Permits},
    memory::{Budget, Buffer},
};
use lru::LruCache;
use parking_lot::Mutex;
use std::{
    num::NonZero,
    ops::Range,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// The most reads that shards have in flight for one database.
const READ_DEPTH: usize = 128;

/// Tells one opening of a database from any other in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct OpeningId(u64);

/// What all runs and blob files of a database share.
pub(crate) struct Store {
    pub dir: PathBuf,
    /// That of the files which this opening writes.
    pub origin: Origin,
    pub opening: OpeningId,
    pub budget: Budget,
    pub cache: Cache,
    /// Rung when there is [`Trash`] to take.
    pub trash_bell: Bell,
    open_files: Mutex<LruCache<u64, File>>,
    reads: Arc<Permits>,
    next_file: AtomicU64,
    trash: Mutex<Vec<Trash>>,
    in_demand: AtomicBool,
    expired_through: Mutex<Timestamp>,
}

/// A file that nothing refers to any more.
pub(crate) struct Trash {
    pub id: u64,
    pub kind: Numbered,
    pages: u32,
}

impl Trash {
    /// One that was left over from before this opening.
    pub fn orphan(id: u64, kind: Numbered) -> Self {
        Self { id, kind, pages: 0 }
    }
}

impl Store {
    pub fn new(
        dir: PathBuf,
        origin: Origin,
        budget: Budget,
        (next_file, expired_through): (u64, Timestamp),
        file_limit: u64,
    ) -> Result<Self> {
        static OPENINGS: AtomicU64 = AtomicU64::new(0);
        // A sixteenth of the process's descriptors leaves room for the program and for other databases.
        let files = (file_limit / 16).clamp(8, 1024) as usize;
        Ok(Self {
            dir,
            origin,
            opening: OpeningId(OPENINGS.fetch_add(1, Relaxed)),
            budget,
            cache: Cache::new(budget.cache)?,
            trash_bell: Bell::default(),
            open_files: Mutex::new(LruCache::new(NonZero::new(files).unwrap_or(NonZero::<usize>::MIN))),
            // A read in flight holds a descriptor and a buffer.
            reads: Permits::new(READ_DEPTH.min(2 * files).min(budget.spare_buffers >> 14)),
            next_file: AtomicU64::new(next_file),
            trash: Mutex::default(),
            in_demand: AtomicBool::new(false),
            expired_through: Mutex::new(expired_through),
        })
    }

    pub fn next_file(&self) -> u64 {
        self.next_file.load(Relaxed)
    }

    /// No row with a later deadline has been dropped for expiring, whatever the clock has done since.
    pub fn expired_through(&self) -> Timestamp {
        *self.expired_through.lock()
    }

    pub fn note_expired(&self, deadline: Timestamp) {
        let through = &mut *self.expired_through.lock();
        *through = deadline.max(*through);
    }

    pub(super) fn new_file(self: &Arc<Self>, kind: Numbered) -> StoredFile {
        self.file(kind, self.next_file.fetch_add(1, Relaxed), self.origin)
    }

    pub(super) fn file(self: &Arc<Self>, kind: Numbered, id: u64, origin: Origin) -> StoredFile {
        StoredFile { store: self.clone(), id, origin, kind, pages: 0 }
    }

    /// Callers' reads say so, and then flushes and merges put what they write into spare cache.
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

    pub fn discard(&self, trash: Trash) {
        self.trash.lock().push(trash);
        self.trash_bell.ring();
    }

    /// Deletes the files that have been discarded.
    pub async fn empty_trash(&self, lane: &Lane) -> Result<()> {
        const PAGES_PER_SLICE: u32 = 256;
        while let Some(Trash { id, kind, pages }) = { self.trash.lock().pop() } {
            // Closing first leaves freeing the blocks, which can be slow, to the removal.
            self.open_files.lock().pop(&id);
            for first in (0..pages).step_by(PAGES_PER_SLICE as usize) {
                self.cache.forget(id, first..pages.min(first + PAGES_PER_SLICE));
                lane.pause().await;
            }
            lane.remove(&self.dir.join(kind.name(id))).await?;
        }
        Ok(())
    }

    pub fn close_files(&self) {
        self.open_files.lock().clear();
    }
}

/// A run or blob file. When the last tree, scan or job lets go of it, it goes in the trash.
///
/// The tree that the manifest names is held until nothing empties the trash any more.
pub(super) struct StoredFile {
    pub store: Arc<Store>,
    pub id: u64,
    pub origin: Origin,
    kind: Numbered,
    /// How many of its pages may be in the cache.
    pub pages: u32,
}

impl StoredFile {
    pub fn path(&self) -> PathBuf {
        self.store.dir.join(self.kind.name(self.id))
    }

    pub fn place(&self, offset: u64) -> Place {
        Place { origin: self.origin, file: self.id, offset }
    }

    pub async fn read(&self, lane: &Lane, wanted: Range<u64>) -> Result<Window> {
        let _permit = if lane.is_caller() { None } else { Some(self.store.reads.acquire().await) };
        let known = self.store.open_files.lock().get(&self.id).cloned();
        let file = match known {
            Some(file) => file,
            None => {
                let file = lane.open(self.path(), Mode::Read).await?;
                let _evicted = self.store.open_files.lock().push(self.id, file.clone());
                file
            }
        };
        let (offset, bytes) = lane.read(&file, wanted).await?;
        Ok(Window { offset, bytes })
    }
}

impl Drop for StoredFile {
    fn drop(&mut self) {
        self.store.discard(Trash { id: self.id, kind: self.kind, pages: self.pages });
    }
}

/// Some bytes of a file, as they were read.
pub(super) struct Window {
    offset: u64,
    bytes: Buffer,
}

impl Window {
    pub fn get(&self, extent: &Range<u64>) -> Option<&[u8]> {
        let start = extent.start.checked_sub(self.offset)?;
        self.bytes.get(start as usize..(extent.end - self.offset) as usize)
    }

    /// Needs an extent within what was asked for.
    pub fn part(&self, extent: &Range<u64>) -> &[u8] {
        self.get(extent).expect("a read covers all that it was asked for")
    }
}
