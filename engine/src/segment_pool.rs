//! The log's segments, from when they are prepared until the manifest no longer needs them.

use crate::{
    base::{Error, Result},
    cleaner::Cleaner,
    commit::CommitPipeline,
    format::{document::LogOwner, frame::Position},
    io::{FairMutex, Lane},
    lifecycle::Lifecycle,
    log::{LogDir, SegmentOrder},
    space::ReserveUse,
    version_set::{VersionEdit, VersionSet},
};
use std::sync::Arc;

/// The log's directory, as opening found it.
pub(crate) struct FoundLog {
    pub dir: LogDir,
    pub owner: Option<LogOwner>,
    pub segments: Vec<u64>,
    /// The first id that has never been used.
    pub next_segment: u64,
}

pub(crate) struct SegmentPool {
    state: FairMutex<State>,
    dir: LogDir,
    owner: Option<LogOwner>,
    largest_segment: usize,
    pipeline: Arc<CommitPipeline>,
    versions: Arc<VersionSet>,
    cleaner: Arc<Cleaner>,
    lifecycle: Arc<Lifecycle>,
}

struct State {
    next_id: u64,
    /// Oldest first.
    segments: Vec<PooledSegment>,
    log_range: LogRangeState,
}

struct PooledSegment {
    id: u64,
    /// Its size, if it can be recycled. One from an earlier opening cannot: a killed process's last write may still be
    /// on its way to it.
    recyclable: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LogRangeState {
    /// The next segment begins a log range, which the manifest must name before it is written to.
    NotBegun,
    Begun {
        first_segment: u64,
    },
    Closed,
}

impl SegmentPool {
    pub fn new(
        found: FoundLog,
        largest_segment: usize,
        pipeline: Arc<CommitPipeline>,
        versions: Arc<VersionSet>,
        cleaner: Arc<Cleaner>,
        lifecycle: Arc<Lifecycle>,
    ) -> Self {
        let segments = found.segments.iter().map(|&id| PooledSegment { id, recyclable: None }).collect();
        let state = State { next_id: found.next_segment, segments, log_range: LogRangeState::NotBegun };
        let FoundLog { dir, owner, .. } = found;
        Self {
            state: FairMutex::new(state),
            dir,
            owner,
            largest_segment,
            pipeline,
            versions,
            cleaner,
            lifecycle,
        }
    }

    pub async fn add_segment(&self, lane: &Lane, order: SegmentOrder, reserve_use: ReserveUse) -> Result<()> {
        let size = order.size;
        let state = &mut *self.state.lock().await;
        if state.log_range == LogRangeState::Closed {
            return Err(Error::closed());
        }
        self.lifecycle.check_health()?;
        let id = state.next_id;
        let recycled = if size <= self.largest_segment {
            self.cleaner.recycle_segment(lane, id, size).await?
        } else {
            None
        };
        let segment = match recycled {
            Some(segment) => segment,
            None => self.dir.create(lane, id, order).await?,
        };
        if state.log_range == LogRangeState::NotBegun {
            // This also makes recovery's cut durable, before any number past it is given out again.
            let edit = VersionEdit::BeginLog { after: self.pipeline.last(), segment: id };
            self.versions.apply(lane, edit, reserve_use).await?;
            state.log_range = LogRangeState::Begun { first_segment: id };
        }
        state.next_id += 1;
        let recyclable = Some(segment.size as usize).filter(|&size| size <= self.largest_segment);
        state.segments.push(PooledSegment { id, recyclable });
        self.pipeline.add_segment(segment);
        Ok(())
    }

    /// Hands the segments and value files that the manifest no longer needs to the cleaner.
    pub async fn release_flushed(&self) -> Result<()> {
        let mut state = self.state.lock().await;
        self.lifecycle.check_health()?;
        // It is no later than that of the log's record, which is read after it.
        let flushed = self.versions.current().flushed;
        let Some(log) = self.versions.durable_log() else { return Ok(()) };
        self.cleaner.release_logged_files(log.feed.as_ref().map_or(flushed, |feed| feed.floor.min(flushed)));
        for segment in state.segments.extract_if(.., |segment| !log.needs(segment.id)) {
            match segment.recyclable {
                Some(size) => self.cleaner.keep_segment(segment.id, size),
                None => self.cleaner.discard_segment(segment.id),
            }
        }
        Ok(())
    }

    /// As [`release_flushed`](Self::release_flushed), and keeps none for recycling.
    pub async fn discard_flushed(&self) -> Result<()> {
        self.release_flushed().await?;
        self.cleaner.discard_spare_segments();
        Ok(())
    }

    pub async fn has_begun(&self) -> bool {
        matches!(self.state.lock().await.log_range, LogRangeState::Begun { .. })
    }

    /// Ends the log range here, so that no segment with an earlier commit in it is written to or recycled.
    /// Returns the first segment of the range that will follow. No batch may be admitted meanwhile.
    pub async fn restart_log(&self) -> Result<u64> {
        let state = &mut *self.state.lock().await;
        self.lifecycle.check_writable()?;
        self.end_log_range(state, LogRangeState::NotBegun).await;
        state.segments.iter_mut().for_each(|segment| segment.recyclable = None);
        self.cleaner.discard_spare_segments();
        self.lifecycle.check_health().map(|()| state.next_id)
    }

    /// Waits for the admitted commits and ends the log. Says whether this opening has written to it.
    pub async fn close(&self) -> bool {
        self.end_log_range(&mut *self.state.lock().await, LogRangeState::Closed).await;
        self.pipeline.log_end().is_some()
    }

    /// Leaves word in the log's directory of what has been flushed, since closing may leave no segment to show it.
    pub async fn record_flushed(&self, lane: &Lane) -> Result<()> {
        self.lifecycle.check_health()?;
        let flushed = self.versions.current().flushed;
        match self.owner.clone().filter(|owner| owner.flushed < flushed) {
            Some(owner) => self.dir.claim(lane, &LogOwner { flushed, ..owner }).await,
            None => Ok(()),
        }
    }

    /// With its end in the manifest, damage to even the last group cannot pass for a torn tail.
    async fn end_log_range(&self, state: &mut State, next: LogRangeState) {
        let end = self.pipeline.drain().await;
        // After a failure, only recovery can tell where the log ends.
        if let LogRangeState::Begun { first_segment } = std::mem::replace(&mut state.log_range, next)
            && self.lifecycle.check_health().is_ok()
        {
            self.versions
                .end_log_at(Some(end.unwrap_or(Position::start_of(first_segment))), state.next_id)
                .await;
        }
    }
}
