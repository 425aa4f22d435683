use super::{goals::Goals, progress_file::ProgressFile};
use crate::{
    cleaner::Cleaner,
    commit::{AdmissionGate, CommitPipeline, Validator, ValueWriters, WriteController},
    error_handler::ErrorHandler,
    io::{JobQueue, Lane},
    lifecycle::Lifecycle,
    log::{DeferredFile, LogDir},
    run::Store,
    segment_pool::SegmentPool,
    space::{DiskSpace, DiskState},
    version::ReadStates,
    version_set::VersionSet,
};
use std::sync::Arc;

/// The parts of one open database. Each keeps its own state to itself.
pub(crate) struct Owners {
    pub lifecycle: Arc<Lifecycle>,
    pub read_states: Arc<ReadStates>,
    pub validator: Validator,
    pub controller: Arc<WriteController>,
    pub gate: Arc<AdmissionGate>,
    pub pipeline: Arc<CommitPipeline>,
    pub values: Arc<ValueWriters>,
    pub disk: Arc<DiskSpace>,
    pub segments: SegmentPool,
    pub versions: Arc<VersionSet>,
    pub goals: Goals,
    pub cleaner: Arc<Cleaner>,
    pub errors: ErrorHandler,
    pub progress: ProgressFile,
    pub deferred: Arc<DeferredFile>,
    pub store: Arc<Store>,
    pub log: LogDir,
    pub shards: Vec<ShardQueues>,
}

/// Where one shard takes work.
pub(crate) struct ShardQueues {
    /// Its pieces of a flush, one at a time.
    pub flushes: JobQueue,
    pub compactions: JobQueue,
    /// Callers' lookups, and work that must end even if they stop waiting for it. These run side by side.
    pub jobs: JobQueue,
}

impl Owners {
    /// The queue of the last shard, which does the housekeeping because the first has the log.
    pub fn housekeeper(&self) -> &JobQueue {
        &self.shards[self.shards.len() - 1].jobs
    }

    /// What flushes may have to write without the disk being asked again: the memtables, and the room in the log.
    pub fn unflushed_bytes(&self) -> usize {
        let in_memtables = self.gate.buffers().charge();
        in_memtables + self.pipeline.log_usage().available
    }

    /// Has the other databases on the disk leave room for its flushes. Once it has been refused, its log may hold
    /// segments for a batch that will never come, so those do not count.
    pub fn claim_room_for_flushes(&self) {
        let is_roomy = self.disk.state() == DiskState::Roomy;
        self.disk.claim(if is_roomy { self.unflushed_bytes() } else { self.gate.buffers().charge() });
    }

    pub fn housekeeping_lane(&self) -> &Lane {
        &self.housekeeper().lane
    }
}
