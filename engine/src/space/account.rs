use super::{
    log_requests::LogRequests,
    reserve::Reserve,
    state::{DiskEvent, DiskState},
};
use crate::{
    base::{Error, ErrorKind, Result},
    io::{Bell, Event, FairMutex, Lane, Location},
    memory::Budget,
    resources::Claim,
    version::{ReadStates, Usage, Version},
};
use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering::SeqCst},
};

/// Neighbouring vnodes share files, so the first compaction may free nothing until the second has ended.
const COMPACTIONS_OF_ROOM: usize = 2;
/// Puts leave room for this many of the smallest segments, for the manifest and for what files are rounded up to.
const SEGMENTS_OF_SLACK: usize = 16;
/// With room for this many of the largest segments beyond a copy of all the data, no compaction can run short.
const SEGMENTS_WHEN_ROOMY: usize = 32;
/// A reserve is this fraction of the data, within so many of the smallest segments.
const RESERVE_DIVISOR: u64 = 512;
const FEWEST_RESERVED_SEGMENTS: u64 = 8;
const MOST_RESERVED_SEGMENTS: u64 = 64;
/// Flushes and compactions may use what a spent reserve has left, but for this many segments.
const SEGMENTS_FOR_DELETES: u64 = 5;

/// Whether a write may take the reserve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReserveUse {
    Forbidden,
    /// Deletes or closing depend on it.
    Allowed,
}

/// The one account of disk space, which writers and jobs draw on before they write.
pub(crate) struct DiskSpace {
    /// A [`DiskState`], by its place in [`DiskState::ALL`].
    state: AtomicU8,
    changed: Event,
    pub log_requests: LogRequests,
    reserves: FairMutex<Reserves>,
    claim: Claim,
    room_made: Arc<Bell>,
    dir: Location,
    budget: Budget,
}

struct Reserves {
    /// The data directory's, and then the log's if that has a directory of its own.
    files: Vec<Reserve>,
    /// The size of the manifest that they must allow to be rewritten.
    manifest_size: u64,
}

impl DiskSpace {
    /// `room_made` is rung when a waiting writer may have an answer.
    pub fn new(
        dir: Location,
        budget: Budget,
        reserves: Vec<Reserve>,
        manifest_size: u64,
        claim: Claim,
        room_made: Arc<Bell>,
    ) -> Self {
        Self {
            state: AtomicU8::new(DiskState::Roomy as u8),
            changed: Event::default(),
            log_requests: LogRequests::new(room_made.clone()),
            reserves: FairMutex::new(Reserves { files: reserves, manifest_size }),
            claim,
            room_made,
            dir,
            budget,
        }
    }

    #[inline]
    pub fn state(&self) -> DiskState {
        DiskState::ALL[usize::from(self.state.load(SeqCst))]
    }

    pub fn note(&self, event: DiskEvent) {
        let next = |state: u8| DiskState::ALL[usize::from(state)].after(event) as u8;
        let before = self.state.update(SeqCst, SeqCst, next);
        if next(before) == before {
            return;
        }
        self.room_made.ring();
        self.changed.notify();
        let dir = self.dir.display();
        if before == DiskState::Roomy as u8 {
            tracing::warn!(%dir, "the disk is full");
        } else if next(before) == DiskState::Roomy as u8 {
            tracing::info!(%dir, "the disk has room again");
        }
    }

    /// Ready once the state has changed since this call.
    pub fn changed(&self) -> impl Future<Output = ()> + Unpin {
        self.changed.listen()
    }

    /// Has the other databases on the disk leave this many bytes free.
    pub fn claim(&self, bytes: usize) {
        self.claim.set(bytes);
    }

    /// The free space beyond what it takes to flush `unflushed` bytes and what the other databases have claimed, and
    /// to compact the current version.
    pub async fn spare(&self, lane: &Lane, read_states: &ReadStates, unflushed: usize) -> Result<usize> {
        let claimed_before = self.claim.others();
        let free = lane.free_space(&self.dir).await? as usize;
        // The answer may be from before or after another turned its claim into files.
        let claimed = unflushed + claimed_before.max(self.claim.others());
        let version = read_states.current()?.version.clone();
        let for_flushes = claimed + SEGMENTS_OF_SLACK * self.budget.smallest_segment;
        let is_roomy = free
            > for_flushes
                + version.logical_bytes() as usize
                + SEGMENTS_WHEN_ROOMY * self.budget.largest_segment;
        // Working out sizes on disk takes time, and is needed only when they could matter.
        let for_compactions =
            if is_roomy { 0 } else { COMPACTIONS_OF_ROOM * Usage::largest_compaction(&version) as usize };
        Ok(free.saturating_sub(for_flushes + for_compactions))
    }

    /// The error for a write that the account refuses.
    pub fn full(&self) -> Error {
        let dir = self.dir.display();
        let message = format!(
            "the disk that holds {dir} has no room for this write beyond what flushes and compactions need"
        );
        Error::new(ErrorKind::NoSpace, message)
    }

    /// Refuses to go from the version `before` to `after`, whose manifest has up to `manifest_size` bytes,
    /// if that would leave deletes without room.
    pub async fn check_version(
        &self,
        lane: &Lane,
        before: &Version,
        after: &Version,
        manifest_size: u64,
    ) -> Result<()> {
        let reserves = &mut *self.reserves.lock().await;
        let needed = manifest_size + SEGMENTS_FOR_DELETES * self.budget.smallest_segment as u64;
        let has_room = if !reserves.files[0].exists() {
            // What a spent reserve has left is free for all, and the new files are in it already.
            lane.free_space(&self.dir).await? >= needed + manifest_size
                || after.file_bytes() <= before.file_bytes()
        } else if manifest_size > reserves.manifest_size && reserves.files[0].size() < needed {
            self.grow(lane, &mut reserves.files, before.logical_bytes(), manifest_size).await?;
            reserves.files[0].size() >= needed
        } else {
            true
        };
        if !has_room {
            return Err(self.full());
        }
        reserves.manifest_size = manifest_size;
        Ok(())
    }

    /// Makes each reserve as large as a database of `logical_bytes` calls for, or else as large as the disk allows.
    /// Says whether all of them now exist.
    pub async fn restore_reserves(&self, lane: &Lane, logical_bytes: u64) -> Result<bool> {
        let reserves = &mut *self.reserves.lock().await;
        self.grow(lane, &mut reserves.files, logical_bytes, reserves.manifest_size).await?;
        Ok(reserves.files.iter().all(Reserve::exists))
    }

    /// Whether a file may take space that it does not need yet. It may not take what a spent reserve has left.
    pub async fn may_hold_room(&self) -> bool {
        self.state() == DiskState::Roomy || self.reserves.lock().await.files[0].exists()
    }

    /// Frees the reserve on the manifest's disk, and says whether there was one.
    pub async fn spend_data_reserve(&self, lane: &Lane) -> Result<bool> {
        self.reserves.lock().await.files[0].spend(lane).await
    }

    /// Frees the reserve on the log's disk, and says whether there was one.
    pub async fn spend_log_reserve(&self, lane: &Lane) -> Result<bool> {
        self.reserves.lock().await.files.last_mut().expect("the data directory has one").spend(lane).await
    }

    async fn grow(
        &self,
        lane: &Lane,
        files: &mut [Reserve],
        logical_bytes: u64,
        manifest_size: u64,
    ) -> Result<()> {
        let segment = self.budget.smallest_segment as u64;
        let for_log = (logical_bytes / RESERVE_DIVISOR)
            .clamp(FEWEST_RESERVED_SEGMENTS * segment, MOST_RESERVED_SEGMENTS * segment);
        // A delete can need the manifest rewritten, and closing can need that again.
        let for_manifests = 2 * (manifest_size / segment * segment);
        for reserve in files {
            reserve.grow(lane, (for_log + for_manifests).next_power_of_two(), segment).await?;
        }
        Ok(())
    }
}
