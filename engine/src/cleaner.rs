//! Deleting and recycling the runs, blob files and segments that an open database no longer needs. Nothing else does
//! either, so this is the one place that could keep one for longer.

use crate::{
    base::{Result, Seq},
    error_handler::retry_delay,
    format::names::Numbered,
    io::{FairMutex, Lane, Location},
    log::{LogDir, Segment},
    run::Store,
};
use parking_lot::Mutex;
use std::{collections::VecDeque, sync::Arc};

/// The spare segments hold up to this many generations' worth of log.
const GENERATIONS_OF_SPARES: usize = 2;

/// A spare that is less than this fraction of the size wanted is not worth the syncs of recycling it.
const SMALLEST_SPARE_DIVISOR: usize = 4;

/// Runs and blob files come here by way of the [`Store`], when the last version, scan or job lets go of them.
pub(crate) struct Cleaner {
    state: Mutex<State>,
    /// Held while files are deleted, so that whoever has swept finds them gone.
    sweeping: FairMutex<()>,
    store: Arc<Store>,
    log: LogDir,
}

#[derive(Default)]
struct State {
    obsolete: Vec<Location>,
    /// Oldest first.
    spare_segments: VecDeque<SpareSegment>,
}

/// A flushed segment that is kept for recycling.
struct SpareSegment {
    id: u64,
    size: usize,
}

impl Cleaner {
    pub fn new(store: Arc<Store>, log: LogDir) -> Self {
        Self { state: Mutex::default(), sweeping: Default::default(), store, log }
    }

    /// Has a file deleted soon.
    pub fn discard(&self, file: Location) {
        self.state.lock().obsolete.push(file);
        self.store.file_released.ring();
    }

    /// Has a run or blob file that no version names deleted, as soon as the log does not need it either.
    pub fn discard_orphan(&self, file: (u64, Numbered)) {
        if let Some(location) = self.unless_logged(file) {
            self.discard(location);
        }
    }

    fn unless_logged(&self, (id, kind): (u64, Numbered)) -> Option<Location> {
        (!self.store.logged_files.keeps(id)).then(|| self.store.dir.join(kind.name(id)))
    }

    /// No commit up to this one will be read from the log again.
    pub fn release_logged_files(&self, through: Seq) {
        for id in self.store.logged_files.release(through) {
            self.discard(self.store.dir.join(Numbered::Blobs.name(id)));
        }
    }

    pub fn discard_segment(&self, id: u64) {
        self.discard(self.log.segment_path(id));
    }

    /// Takes a flushed segment, and keeps it for recycling unless there are enough.
    pub fn keep_segment(&self, id: u64, size: usize) {
        let budget = &self.store.budget;
        let mut state = self.state.lock();
        if state.spare_segments.len() < GENERATIONS_OF_SPARES * budget.generation_log / budget.largest_segment
        {
            return state.spare_segments.push_back(SpareSegment { id, size });
        }
        drop(state);
        self.discard_segment(id);
    }

    pub fn discard_spare_segments(&self) {
        let spares = std::mem::take(&mut self.state.lock().spare_segments);
        spares.into_iter().for_each(|spare| self.discard_segment(spare.id));
    }

    /// Makes a spare segment that is not much smaller than `size`, if there is one, the segment `id`.
    pub async fn recycle_segment(&self, lane: &Lane, id: u64, size: usize) -> Result<Option<Segment>> {
        let spare = loop {
            let Some(oldest) = self.state.lock().spare_segments.pop_front() else { return Ok(None) };
            if oldest.size >= size / SMALLEST_SPARE_DIVISOR {
                break oldest;
            }
            self.discard_segment(oldest.id);
        };
        let recycled = self.log.recycle(lane, spare.id, id, spare.size as u64).await;
        recycled.inspect_err(|_| self.discard_segment(spare.id)).map(Some)
    }

    /// Deletes all that has been discarded. A file that cannot be deleted puts no data at risk, so writes go on,
    /// and it is tried again.
    pub async fn sweep(&self, lane: &Lane) -> Result<()> {
        self.try_each_file(lane).await.inspect_err(|_| self.store.file_released.ring())
    }

    /// For a caller that only wants the space.
    pub async fn sweep_or_retry_later(&self, lane: &Lane) {
        let _ = self.sweep(lane).await;
    }

    /// A task: deletes files as the last use of each ends.
    pub async fn run(&self, lane: &Lane) {
        let mut failures = 0;
        loop {
            let retry_at = (failures > 0).then(|| lane.now() + retry_delay(failures));
            lane.wait(self.store.file_released.rung(), retry_at).await;
            failures = if self.try_each_file(lane).await.is_ok() { 0 } else { failures + 1 };
        }
    }

    async fn try_each_file(&self, lane: &Lane) -> Result<()> {
        let _alone = self.sweeping.lock().await;
        let mut obsolete = std::mem::take(&mut self.state.lock().obsolete);
        while let Some(file) = self.store.evict_released(lane).await {
            obsolete.extend(self.unless_logged(file));
        }
        let mut outcome = Ok(());
        for file in obsolete {
            if let Err(error) = lane.remove(&file).await {
                tracing::warn!(%error, "a file could not be deleted, which will be tried again");
                self.state.lock().obsolete.push(file);
                outcome = Err(error);
            }
        }
        outcome
    }
}
