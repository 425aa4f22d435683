//! The file in which deferred writes outlive a killed process until the log has them.

use crate::{
    base::{Result, Seq},
    format::{
        DatabaseId,
        deferred::{DeferredHeader, EXTENT_ALIGNMENT, FIRST_EXTENT, RECORD_HEADER, Records, Unlogged},
        document::Document,
        names::DEFERRED,
    },
    io::{Bell, Event, FairGuard, FairMutex, File, Lane, Location, Mode, Padding, Platform},
    memory::Budget,
};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    ops::Range,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A file that runs out of room is replaced by one this many times larger, up to as many times the queue.
const GROWTH: usize = 4;

/// There is no file until a writer has found none. It begins small, and grows with what is in flight.
pub(crate) struct DeferredFile {
    state: Mutex<State>,
    /// Whether `state` has a file, which spares deferred writes its lock.
    is_mapped: AtomicBool,
    asked: Bell,
    answered: Event,
    /// Whether this opening may have made the file. It is held while the file is made or removed.
    exists: FairMutex<bool>,
    location: Location,
    database: DatabaseId,
    sizes: Range<usize>,
}

#[derive(Default)]
struct State {
    mapped: Option<Arc<Mapped>>,
    /// The size of file that a writer has asked for.
    wanted: usize,
}

impl State {
    fn usable(&self) -> Option<&Arc<Mapped>> {
        self.mapped.as_ref().filter(|mapped| !mapped.has_failed.load(Relaxed))
    }

    fn size(&self) -> usize {
        self.usable().map_or(0, |mapped| mapped.file.len as usize)
    }
}

struct Mapped {
    header: DeferredHeader,
    file: File,
    /// A write has failed, so writers will ask for another file.
    has_failed: AtomicBool,
    /// The end of each extent that is in use, by its start.
    extents: Mutex<BTreeMap<usize, usize>>,
    platform: Arc<dyn Platform>,
}

/// Room for the records of one chunk. It is used again when it is dropped, so the chunk must be durable by then.
pub(crate) struct Extent {
    mapped: Arc<Mapped>,
    start: usize,
}

/// The right to make and remove the file.
pub(crate) struct Keeper<'a> {
    deferred: &'a DeferredFile,
    exists: FairGuard<'a, bool>,
}

impl DeferredFile {
    pub fn new(dir: &Location, database: DatabaseId, budget: &Budget) -> Self {
        Self {
            state: Mutex::default(),
            is_mapped: false.into(),
            asked: Bell::default(),
            answered: Event::default(),
            exists: FairMutex::new(false),
            location: dir.join(DEFERRED),
            database,
            sizes: budget.smallest_segment..GROWTH * budget.queue,
        }
    }

    pub fn path(&self) -> &Path {
        self.location.path()
    }

    #[inline]
    pub fn is_mapped(&self) -> bool {
        self.is_mapped.load(Relaxed)
    }

    /// Asks for a file. The future is ready once there has been a try at making one.
    pub fn ask(&self) -> impl Future<Output = ()> + Unpin {
        let answered = self.answered.listen();
        let state = &mut *self.state.lock();
        state.wanted = state.wanted.max(self.sizes.start);
        self.asked.ring();
        answered
    }

    /// Room for up to so many commits, of so many bytes in all. If there is none, it asks for a larger file.
    pub fn take_extent(&self, bytes: usize, commits: usize) -> Option<Extent> {
        let len = (bytes + commits * RECORD_HEADER).next_multiple_of(EXTENT_ALIGNMENT);
        let state = &mut *self.state.lock();
        if let Some(extent) = state.usable().and_then(|mapped| mapped.take(len)) {
            return Some(extent);
        }
        let size = state.size();
        let wanted = (GROWTH * size.max(len)).next_power_of_two().clamp(self.sizes.start, self.sizes.end);
        if wanted > size && FIRST_EXTENT + len <= wanted {
            state.wanted = state.wanted.max(wanted);
            self.asked.ring();
        }
        None
    }

    /// Tells the writers that have asked of the last try. Then waits until one wants a larger file than there is, and returns its size.
    pub async fn wanted_size(&self) -> usize {
        loop {
            self.answered.notify();
            self.asked.rung().await;
            let state = &mut *self.state.lock();
            let wanted = std::mem::take(&mut state.wanted);
            if wanted > state.size() {
                return wanted;
            }
        }
    }

    pub async fn keeper(&self) -> Keeper<'_> {
        Keeper { deferred: self, exists: self.exists.lock().await }
    }

    /// Gives out no more extents. Those that are in use stay so until their chunks are durable.
    pub fn unmap(&self) {
        self.is_mapped.store(false, Relaxed);
        let mapped = self.state.lock().mapped.take();
        drop(mapped);
    }

    /// If the file has been deleted, has the next deferred write ask for another.
    pub async fn check_present(&self, lane: &Lane) {
        if self.is_mapped() && lane.check_present(&self.location, None).await.is_err() {
            self.unmap();
        }
    }

    /// What an earlier opening has left after commit `last`, if it has left the file.
    pub async fn read(&self, lane: &Lane, last: Seq) -> Result<Option<Unlogged>> {
        // The records may be only in the page cache.
        let Some(file) = lane.try_open(&self.location, Mode::ReadCached).await? else { return Ok(None) };
        let records = Records::read(&lane.read(&file, 0..file.len).await?.1, self.path())?;
        let own = records.filter(|records| records.header.database == self.database);
        Ok(Some(own.map(|records| records.after(last)).unwrap_or_default()))
    }

    /// Makes durable any file that an earlier opening has left.
    pub async fn sync(&self, lane: &Lane) -> Result<()> {
        match lane.try_open(&self.location, Mode::ReadCached).await? {
            Some(file) => lane.sync(&file).await,
            None => Ok(()),
        }
    }

    /// Removes a file that an earlier opening has left, so that no power cut can bring it back.
    pub async fn remove_durably(&self, lane: &Lane) -> Result<()> {
        lane.remove(&self.location).await?;
        lane.sync_dir(&self.location.parent()).await
    }
}

impl Keeper<'_> {
    pub fn has_file(&self) -> bool {
        *self.exists
    }

    /// Every commit in the file must be durable. So it does no harm if a power cut brings it back.
    pub async fn remove(&mut self, lane: &Lane) -> Result<()> {
        lane.remove(&self.deferred.location).await?;
        *self.exists = false;
        Ok(())
    }

    /// Makes a file for the commits after `durable`. Nothing is synced, because nothing in it has to survive a power cut.
    pub async fn create(&mut self, lane: &Lane, size: usize, durable: Seq) -> Result<()> {
        let DeferredFile { location, database, state, is_mapped, .. } = self.deferred;
        let salt = u128::from_le_bytes(lane.platform().random()?) as u64;
        let header = DeferredHeader { database: *database, salt, after: durable };
        *self.exists = true;
        // One that something has put there since the opening is of no use.
        lane.remove(location).await?;
        lane.create(location, &header.encode(), Padding::Allocated(size as u64)).await?;
        let file = lane.open(location, Mode::Map).await?;
        let (extents, platform) = (Mutex::default(), lane.platform().clone());
        let mapped = Mapped { header, file, has_failed: false.into(), extents, platform };
        state.lock().mapped = Some(Arc::new(mapped));
        is_mapped.store(true, Relaxed);
        Ok(())
    }
}

impl Mapped {
    /// The first gap that is long enough, so that few pages are ever dirty.
    fn take(self: &Arc<Self>, len: usize) -> Option<Extent> {
        let mut extents = self.extents.lock();
        let mut start = FIRST_EXTENT;
        for (&used, &end) in extents.iter() {
            if start + len <= used {
                break;
            }
            start = end;
        }
        if start + len > self.file.len as usize {
            return None;
        }
        extents.insert(start, start + len);
        Some(Extent { mapped: self.clone(), start })
    }
}

impl Extent {
    /// Writes the record of a commit that follows so many bytes and commits of its chunk. Says whether it could.
    #[inline]
    pub fn write(&self, seq: Seq, rows: &[u8], bytes_before: usize, commits_before: usize) -> bool {
        let Mapped { header, file, has_failed, platform, .. } = &*self.mapped;
        let offset = self.start + bytes_before + commits_before * RECORD_HEADER;
        let is_written = platform.write_mapped(file, offset, [&header.record_header(seq, rows), rows]);
        if !is_written {
            has_failed.store(true, Relaxed);
        }
        is_written
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.mapped.extents.lock().remove(&self.start);
    }
}
