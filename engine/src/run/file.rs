//! One run or blob file, and the ways to its bytes.

use super::{Store, store::Released};
use crate::{
    base::{Error, Result},
    cache::{CacheShare, PageId, Priority},
    format::{Origin, Place, document::DataHeader, names::Numbered},
    io::{File, FileId, Lane, Location, Mode},
    memory::Buffer,
};
use std::{
    ops::Range,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// A longer read is not tried on the spot, because the thread may be an async executor's.
const LONGEST_RESIDENT: u64 = 256 << 10;
/// Files are written past the kernel's page cache, so they begin cold. If they would all fit in it, a
/// miss fetches this much.
const NEIGHBOURHOOD: u64 = 64 << 10;

/// A run or blob file. When the last version, scan or job lets go of it, it is released, and the cleaner deletes it.
///
/// The version that the manifest names is held until the cleaner has stopped.
pub(super) struct StoredFile {
    pub store: Arc<Store>,
    pub id: u64,
    /// What the cache and the set of open files know it by, since other databases have the same numbers.
    pub shared_id: FileId,
    pub origin: Origin,
    kind: Numbered,
    /// How many of its pages may be in the cache.
    pub pages: u32,
    /// Zero while it is being written.
    size: u64,
}

impl StoredFile {
    pub fn create(store: &Arc<Store>, kind: Numbered) -> Self {
        Self::new(store, kind, store.take_file_number(), store.origin)
    }

    pub fn new(store: &Arc<Store>, kind: Numbered, id: u64, origin: Origin) -> Self {
        let shared_id = store.resources.pools.open_files.new_id();
        Self { store: store.clone(), id, shared_id, origin, kind, pages: 0, size: 0 }
    }

    /// Notes that it is complete.
    pub fn finish(&mut self, size: u64, pages: u32) {
        self.store.stored_bytes.fetch_add(size, Relaxed);
        (self.size, self.pages) = (size, pages);
    }

    pub fn location(&self) -> Location {
        self.store.dir.join(self.kind.name(self.id))
    }

    pub fn path(&self) -> PathBuf {
        self.location().path().into()
    }

    #[inline]
    pub fn page(&self, number: u32) -> PageId {
        PageId::new(self.shared_id.0, number)
    }

    pub fn header(&self) -> DataHeader {
        DataHeader { origin: self.origin, file: self.id }
    }

    pub fn place(&self, offset: u64) -> Place {
        Place { origin: self.origin, file: self.id, offset }
    }

    /// Whether a read goes through the kernel's page cache.
    fn mode(&self, lane: &Lane, priority: Priority) -> Mode {
        // A shard has many reads in flight, which are quickest straight into a cache that has room for them.
        let has_better_home =
            || self.kind == Numbered::Run && lane.platform().on_shard() && self.store.cache.has_spare_slots();
        if priority == Priority::None || self.store.page_cache.is_none() || has_better_home() {
            Mode::Read
        } else {
            Mode::ReadCached
        }
    }

    pub async fn read(
        self: &Arc<Self>,
        lane: &Lane,
        wanted: Range<u64>,
        priority: Priority,
    ) -> Result<Window> {
        if lane.is_cut_off() {
            return Err(Error::closed());
        }
        let mode = self.mode(lane, priority);
        let known = match lane.open_files().get(lane.file_key(self.shared_id, mode)) {
            None if lane.is_caller() => Some(self.open(lane, mode).await?),
            known => known,
        };
        if let Some(window) = known.as_ref().and_then(|file| self.read_resident(lane, file, &wanted)) {
            return Ok(window);
        }
        let (offset, buffer) = match (known.filter(|_| lane.is_caller()), lane.proxy()) {
            (Some(file), _) => lane.read(&file, wanted).await?,
            (None, None) => self.read_with_permit(lane, mode, wanted).await?,
            (None, Some(shard)) => {
                let file = self.clone();
                shard.read(async move |lane| file.read_with_permit(&lane, mode, wanted).await).await?
            }
        };
        Ok(Window { offset, bytes: Bytes::Fetched(buffer) })
    }

    /// A read on a shard, which has only so many in flight.
    async fn read_with_permit(&self, lane: &Lane, mode: Mode, wanted: Range<u64>) -> Result<(u64, Buffer)> {
        let lane = lane.holding(self.store.resources.reads.acquire(lane.tenant()).await);
        lane.read(&self.open(&lane, mode).await?, wanted).await
    }

    async fn open(&self, lane: &Lane, mode: Mode) -> Result<File> {
        lane.open_shared(|| self.location(), lane.file_key(self.shared_id, mode)).await
    }

    fn read_resident(&self, lane: &Lane, file: &File, wanted: &Range<u64>) -> Option<Window> {
        if wanted.end.saturating_sub(wanted.start) > LONGEST_RESIDENT {
            return None;
        }
        let all_fit = self.store.page_cache.is_some_and(|room| self.store.stored_bytes.load(Relaxed) <= room);
        let start = wanted.start / NEIGHBOURHOOD * NEIGHBOURHOOD;
        let around = start..wanted.end.min(file.len).next_multiple_of(NEIGHBOURHOOD);
        let bytes = lane.read_resident(file, wanted.clone(), all_fit.then_some(around))?;
        Some(Window { offset: wanted.start, bytes: Bytes::Resident(bytes) })
    }
}

impl Drop for StoredFile {
    fn drop(&mut self) {
        self.store.stored_bytes.fetch_sub(self.size, Relaxed);
        self.store.release(Released {
            id: self.id,
            shared_id: self.shared_id,
            kind: self.kind,
            pages: self.pages,
        });
    }
}

/// Some bytes of a file, as they were read.
pub(super) struct Window {
    offset: u64,
    bytes: Bytes,
}

enum Bytes {
    /// From the kernel's page cache.
    Resident(Vec<u8>),
    Fetched(Buffer),
}

impl Window {
    pub fn get(&self, extent: &Range<u64>) -> Option<&[u8]> {
        let start = extent.start.checked_sub(self.offset)?;
        let bytes: &[u8] = match &self.bytes {
            Bytes::Resident(bytes) => bytes,
            Bytes::Fetched(buffer) => buffer,
        };
        bytes.get(start as usize..(extent.end - self.offset) as usize)
    }

    /// Needs an extent within what was asked for.
    pub fn part(&self, extent: &Range<u64>) -> &[u8] {
        self.get(extent).expect("a read covers all that it was asked for")
    }

    /// Whether reading it again would need no device.
    pub fn is_cheap(&self) -> bool {
        matches!(self.bytes, Bytes::Resident(_))
    }

    /// Whether to cache a page from this window.
    pub fn deserves_slot(&self, cache: &CacheShare) -> bool {
        !self.is_cheap() || cache.takes_cheap_page()
    }
}
