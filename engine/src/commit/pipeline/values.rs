//! Writing a group's large values to a blob file, so that the log need only name them.
//!
//! Any free shard takes the next group, so several can be on their way at once. The values are durable before their
//! frame is written. The log has room for the whole group all the same, and takes it if they cannot be written.

use super::chunk::{Part, Prefix, wait_for_routing};
use crate::{
    base::{Error, Result, Seq},
    commit::write_buffer::{ValueSlot, WriteBuffer},
    error_handler::ErrorHandler,
    format::envelope::Packer,
    io::{Activity, Bell, Lane},
    lifecycle::Lifecycle,
    memory::Budget,
    ring::ShardId,
    run::{Store, ValueFile},
    space::{DiskSpace, DiskState},
    version::ReadStates,
};
use futures_channel::oneshot;
use parking_lot::Mutex;
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// Every vnode shares a value file, so its dead values come back late. One is begun only if the disk can spare this many
/// copies of the data, within these numbers of generations. Otherwise the values go through the log and the flush.
const SPARE_COPIES: usize = 4;
const FEWEST_SPARE_GENERATIONS: usize = 3;
const MOST_SPARE_GENERATIONS: usize = 32;
/// A group that nobody waits for needs only this fraction of the usual large values, since a second sync delays no one.
const UNHURRIED_DIVISOR: usize = 3;

/// About what a device with slow syncs writes.
const BYTES_PER_MICRO: usize = 128;

pub(crate) struct ValueWriters {
    state: Mutex<State>,
    /// One for each shard.
    has_job: Vec<Bell>,
    is_log_apart: bool,
    store: Arc<Store>,
    disk: Arc<DiskSpace>,
    read_states: Arc<ReadStates>,
    lifecycle: Arc<Lifecycle>,
    errors: ErrorHandler,
}

struct State {
    jobs: VecDeque<Job>,
    is_idle: Vec<bool>,
}

struct Job {
    group: ValueGroup,
    answer: oneshot::Sender<Result<Option<Named>>>,
}

/// A group that takes no more batches.
pub(super) struct ValueGroup {
    pub chunks: Vec<Prefix>,
    pub buffer: Arc<WriteBuffer>,
    pub len: usize,
    pub last: Seq,
}

/// What the log takes of a group whose large values are durable.
pub(super) struct Named {
    pub rows: Vec<u8>,
    /// What the values took.
    pub stored_bytes: usize,
}

/// A group's values, on their way.
pub(super) struct PendingValues(oneshot::Receiver<Result<Option<Named>>>);

impl PendingValues {
    /// `None` if the log must take them after all.
    pub async fn written(self) -> Result<Option<Named>> {
        self.0.await.unwrap_or_else(|_| Err(Error::closed()))
    }
}

impl ValueWriters {
    /// A log on a disk of its own takes every value, so that commits never wait for the other.
    pub fn new(
        store: Arc<Store>,
        is_log_apart: bool,
        disk: Arc<DiskSpace>,
        read_states: Arc<ReadStates>,
        lifecycle: Arc<Lifecycle>,
    ) -> Self {
        let shards = store.budget.shards;
        Self {
            state: Mutex::new(State { jobs: VecDeque::new(), is_idle: vec![true; shards] }),
            has_job: (0..shards).map(|_| Bell::default()).collect(),
            is_log_apart,
            errors: ErrorHandler::new(lifecycle.clone(), disk.clone()),
            store,
            disk,
            read_states,
            lifecycle,
        }
    }

    /// Whether so many bytes of large values are worth a write of their own, which costs a `sync` more.
    #[inline]
    pub(super) fn takes(&self, large_bytes: usize, has_waiters: bool, sync: Duration) -> bool {
        let Budget { least_values_apart, group, .. } = self.store.budget;
        let least = if has_waiters { least_values_apart } else { least_values_apart / UNHURRIED_DIVISOR };
        let repays_sync = || large_bytes >= (sync.as_micros() as usize * BYTES_PER_MICRO).min(group / 2);
        large_bytes >= least && !self.is_log_apart && (!has_waiters || repays_sync())
    }

    pub(super) fn submit(&self, group: ValueGroup) -> PendingValues {
        let (answer, answered) = oneshot::channel();
        let state = &mut *self.state.lock();
        state.jobs.push_back(Job { group, answer });
        // The first shard is awake for the log anyway, and a light load makes one file.
        if let Some(shard) = state.is_idle.iter().position(|&is_idle| is_idle) {
            state.is_idle[shard] = false;
            self.has_job[shard].ring();
        }
        PendingValues(answered)
    }

    /// Lets go of the groups that a failure has left.
    pub(super) fn clear(&self) {
        let jobs = std::mem::take(&mut self.state.lock().jobs);
        drop(jobs);
    }

    /// Each shard's task.
    pub async fn run(&self, shard: ShardId, lane: &Lane) {
        loop {
            self.has_job[shard].rung().await;
            Box::pin(self.serve(shard, lane)).await;
        }
    }

    async fn serve(&self, shard: ShardId, lane: &Lane) {
        let mut packer = Packer::default();
        while let Some(Job { group, answer }) = self.next_job(shard) {
            let written = match self.errors.handle(self.write(shard, lane, &mut packer, &group).await) {
                Err(error) if error.may_pass() => Ok(None),
                written => written,
            };
            drop(group);
            let _ = answer.send(written);
        }
    }

    fn next_job(&self, shard: ShardId) -> Option<Job> {
        let state = &mut *self.state.lock();
        state.is_idle[shard] = state.jobs.is_empty();
        state.jobs.pop_front()
    }

    /// `None` if the log must take the values.
    async fn write(
        &self,
        shard: ShardId,
        lane: &Lane,
        packer: &mut Packer,
        group: &ValueGroup,
    ) -> Result<Option<Named>> {
        self.lifecycle.check_health()?;
        if self.disk.state() != DiskState::Roomy {
            return Ok(None);
        }
        // The slot stays refused unless the file is put back.
        let mut file = match group.buffer.replace_value_slot(shard, ValueSlot::Refused) {
            ValueSlot::Open(file) => file,
            ValueSlot::Unused if self.has_room(lane).await? => {
                Box::new(ValueFile::create(&self.store, lane).await?)
            }
            ValueSlot::Unused | ValueSlot::Refused => return Ok(None),
        };
        let (len_before, mut rows) = (file.len(), Vec::new());
        let mut values = file.begin(lane, packer, group.len).await?;
        for chunk in &group.chunks {
            wait_for_routing(lane, || chunk.slab.rows_to_route()).await;
            let part = Part::of_prefix(chunk, Seq::default());
            for routed in part.filled.rows() {
                if routed.row.has_large_value() {
                    values.add(lane, routed.row, part.context.order_of(&routed), &mut rows).await?;
                } else {
                    routed.row.encode(&mut rows);
                }
            }
        }
        values.finish(lane, group.last).await?;
        lane.note(Activity::ValuesWrittenOnce);
        let stored_bytes = (file.len() - len_before) as usize;
        group.buffer.replace_value_slot(shard, ValueSlot::Open(file));
        Ok(Some(Named { rows, stored_bytes }))
    }

    async fn has_room(&self, lane: &Lane) -> Result<bool> {
        let spare = self.disk.spare(lane, &self.read_states, 0).await?;
        let (data, generation) =
            (self.read_states.current()?.version.logical_bytes() as usize, self.store.budget.generation);
        Ok(spare
            >= (SPARE_COPIES * data)
                .clamp(FEWEST_SPARE_GENERATIONS * generation, MOST_SPARE_GENERATIONS * generation))
    }
}
