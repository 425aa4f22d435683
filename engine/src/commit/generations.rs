//! Filling and retiring generations, and holding writers to the pace of flushes and merges.

use super::{Commits, EncodedBatch};
use crate::{
    base::{Result, Seq},
    format::frame::Position,
    io::{Lane, Time},
    memory::Budget,
    memtable::{Generation, Level, Room, SpareArena},
    version::{ReadPoint, ReadStates, SKIPS_WORTH_A_FLUSH},
};
use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

/// Writers are slowed once a vnode has more layers than this.
const COMFORTABLE_DEPTH: usize = 20;
/// A paced writer may run this far ahead, so that it need not sleep for every batch.
const PACING_SLACK: Duration = Duration::from_millis(1);
const LONGEST_DELAY: Duration = Duration::from_millis(250);

/// A generation, and how much it has taken.
#[derive(Clone)]
pub(crate) struct Extent {
    pub generation: Arc<Generation>,
    pub last: Seq,
    /// Where its last written group ends.
    pub log_end: Position,
    pub charge: usize,
    pub log_bytes: usize,
    pub rows: usize,
    pub range_tombstones: usize,
    has_deadlines: bool,
    /// It takes no more commits.
    pub is_frozen: bool,
    /// It is full at this charge. A batch that begins below the limit may run on to the capacity.
    limit: usize,
    capacity: usize,
    room: Room,
}

pub(super) struct Generations {
    budget: Budget,
    /// One for each shard.
    spares: Vec<Arc<SpareArena>>,
    /// Oldest first. All but the last are frozen.
    extents: VecDeque<Extent>,
    /// The largest batch that is waiting for a generation that can hold it.
    largest_waiting: usize,
    /// How much of the oldest's charge its flush has got through.
    flushed: usize,
    /// While a flush cannot get disk space: the charge admitted beyond the budget.
    overdraft: Option<usize>,
    excess_depth: usize,
    paced_until: Time,
}

/// Whether a batch can go into a generation now.
pub(super) enum Fit {
    Yes,
    /// After progress, or at the given time.
    Later(Option<Time>),
    /// Not until there is disk space for a flush.
    NoSpace,
}

impl Generations {
    pub fn new(budget: Budget, shards: usize) -> Self {
        let (extents, paced_until) = (VecDeque::new(), Time::ZERO);
        let spares =
            (0..shards).map(|_| SpareArena::new(budget.memtable_paging, budget.keeps_arenas)).collect();
        Self {
            budget,
            spares,
            extents,
            largest_waiting: 0,
            flushed: 0,
            overdraft: None,
            excess_depth: 0,
            paced_until,
        }
    }

    /// Makes the newest generation one that can take `draft`, if the budget allows.
    /// `overdraft_limit` is how far past the budget it may go while flushing is impossible.
    pub fn make_room(
        &mut self,
        encoded: &EncodedBatch,
        read_states: &ReadStates,
        overdraft_limit: usize,
    ) -> Result<Fit> {
        let charge = encoded.charge();
        if self.overdraft.is_some_and(|overdraft| overdraft >= overdraft_limit) {
            return Ok(Fit::NoSpace);
        }
        let is_bounded = self.overdraft.is_none();
        if let Some(newest) = self.extents.back_mut().filter(|newest| !newest.is_frozen) {
            let is_full = newest.charge >= newest.limit || newest.log_bytes >= self.budget.generation_log;
            // One that cannot get the memory is full too, and its flush will free some.
            if !is_full
                && newest.charge + charge <= newest.capacity
                && newest.secure(charge, read_states).is_ok()
            {
                return Ok(if is_bounded && self.is_ahead_of_flush() { Fit::Later(None) } else { Fit::Yes });
            }
            newest.is_frozen = true;
            read_states.chores.notify();
        }
        self.largest_waiting = self.largest_waiting.max(charge);
        if is_bounded && self.extents.len() > 1 {
            return Ok(Fit::Later(None));
        }
        match self.begin(charge, read_states) {
            Ok(()) => Ok(Fit::Yes),
            Err(error) => {
                self.spares.iter().for_each(|spare| spare.release());
                let awaits_flush = error.may_pass() && is_bounded && !self.extents.is_empty();
                if awaits_flush { Ok(Fit::Later(None)) } else { Err(error) }
            }
        }
    }

    /// The newest generation fills only as fast as the oldest empties, so writers slow down smoothly
    /// instead of running at full speed into a wall.
    fn is_ahead_of_flush(&self) -> bool {
        let (Some(oldest), Some(newest)) = (self.extents.front(), self.extents.get(1)) else { return false };
        let progress = self.flushed as f64 / oldest.charge as f64;
        newest.charge as f64 >= self.budget.generation as f64 * (0.25 + 0.7 * progress)
    }

    /// Adds a generation with the memory for a first batch of `charge`, or else adds none.
    fn begin(&mut self, charge: usize, read_states: &ReadStates) -> Result<()> {
        let version = read_states.current()?.version.clone();
        // Until a flush has shown where the data is, one shard owns all of it. So that flush comes early.
        let limit = if version.vnodes.len() < self.spares.len() {
            self.budget.generation / 8
        } else {
            self.budget.generation
        };
        let capacity = limit + std::mem::take(&mut self.largest_waiting).max(limit / 8);
        let generation = Arc::new(Generation::new(version.ring.clone(), capacity, &self.spares)?);
        let mut extent = Extent {
            generation,
            last: Seq::default(),
            log_end: Position::default(),
            charge: 0,
            log_bytes: 0,
            rows: 0,
            range_tombstones: 0,
            has_deadlines: false,
            is_frozen: false,
            limit,
            capacity,
            room: Room::default(),
        };
        extent.secure(charge, read_states)?;
        read_states.add_generation(&extent.generation);
        self.extents.push_back(extent);
        Ok(())
    }

    /// When the next batch may come, if merging is so far behind that it may not come now.
    pub fn pace_due(&mut self, clock: &Lane) -> Option<Time> {
        if self.excess_depth == 0 {
            return None;
        }
        let now = clock.now();
        self.paced_until = self.paced_until.clamp(now, now + LONGEST_DELAY);
        Some(self.paced_until).filter(|&due| due > now + PACING_SLACK)
    }

    /// Counts `draft`, which ends at commit `last`, into the newest generation.
    pub fn take(&mut self, encoded: &EncodedBatch, last: Seq) -> &Arc<Generation> {
        self.overdraft = self.overdraft.map(|overdraft| overdraft + encoded.charge());
        if self.excess_depth > 0 {
            // From 512 MB/s down to 2 MB/s, halved for every two layers too many.
            let nanos_per_byte = 2f64.powf(1.0 + self.excess_depth.min(16) as f64 / 2.0);
            self.paced_until += Duration::from_nanos((encoded.charge() as f64 * nanos_per_byte) as u64);
        }
        let newest = self.extents.back_mut().expect("room was made");
        newest.last = last;
        newest.charge += encoded.charge();
        newest.rows += encoded.puts + encoded.deletes;
        newest.range_tombstones += encoded.range_tombstones;
        newest.has_deadlines |= encoded.expiring > 0;
        &newest.generation
    }

    /// What recovery replays must not use up the allowance of the deletes that would make room.
    pub fn forgive_overdraft(&mut self) {
        self.overdraft = self.overdraft.map(|_| 0);
    }

    pub fn logged(&mut self, generation: &Arc<Generation>, bytes: usize, end: Position) {
        if let Some(extent) =
            self.extents.iter_mut().find(|extent| Arc::ptr_eq(&extent.generation, generation))
        {
            extent.log_bytes += bytes;
            extent.log_end = end;
        }
    }
}

impl Extent {
    /// Gets the memory for `more` charge.
    #[inline]
    fn secure(&mut self, more: usize, read_states: &ReadStates) -> Result<()> {
        if self.room.holds(self.charge + more) {
            return Ok(());
        }
        let admitted = Level { last: self.last, charge: self.charge };
        self.room.secure(&self.generation, admitted, more, read_states.visible())
    }

    /// Whether scans have spent more on its dead rows than a flush would cost.
    pub fn is_cluttered(&self) -> bool {
        self.generation.skipped.load(Relaxed) >= SKIPS_WORTH_A_FLUSH.max(self.rows as u64)
    }
}

impl Commits {
    pub fn oldest_generation(&self) -> Option<Extent> {
        self.state.lock().generations.extents.front().cloned()
    }

    /// Frees the memory that was kept for the next generation.
    pub fn release_spare_arenas(&self) {
        let spares = self.state.lock().generations.spares.clone();
        spares.iter().for_each(|spare| spare.release());
    }

    pub fn has_unflushed_deadlines(&self) -> bool {
        self.state.lock().generations.extents.iter().any(|extent| extent.has_deadlines)
    }

    pub fn unflushed_bytes(&self) -> usize {
        self.state.lock().generations.extents.iter().map(|extent| extent.charge).sum()
    }

    /// Asks for the oldest generation to be flushed.
    pub fn freeze_oldest(&self) {
        if let Some(oldest) = self.state.lock().generations.extents.front_mut() {
            oldest.is_frozen = true;
            self.read_states.chores.notify();
        }
    }

    /// Ends the newest generation here, so that a flush will leave a tree of exactly the commits so far.
    /// With two, that would stop writers, and the error is the commit to flush through first.
    pub fn cut(&self) -> Result<ReadPoint, Seq> {
        let mut state = self.state.lock();
        if state.generations.extents.len() > 1 {
            return Err(state.generations.extents[0].last);
        }
        state.generations.extents.iter_mut().for_each(|extent| extent.is_frozen = true);
        Ok(self.read_states.read_point(Some(state.last), &self.caller))
    }

    /// Freezes the oldest generation, and returns it once all of its commits are durable.
    pub async fn begin_flush(&self) -> Result<Option<Extent>> {
        let last = {
            let generations = &mut self.state.lock().generations;
            generations.flushed = 0;
            let Some(oldest) = generations.extents.front_mut() else { return Ok(None) };
            oldest.is_frozen = true;
            oldest.last
        };
        self.wait_until_durable(last).await?;
        Ok(self.oldest_generation())
    }

    pub fn note_flush_progress(&self, bytes: usize) {
        self.announce(|state| state.generations.flushed += bytes);
    }

    pub fn end_flush(&self) {
        let _oldest = self.announce(|state| {
            (state.generations.flushed, state.generations.overdraft) = (0, None);
            state.generations.extents.pop_front()
        });
    }

    /// From now until a flush succeeds, puts are refused and deletes may exceed the budget.
    pub fn note_flush_has_no_space(&self) {
        self.announce(|state| {
            state.generations.overdraft.get_or_insert(0);
            state.space.fall_short();
        });
    }

    /// While flushing is impossible: whether deletes may still go beyond the budget.
    pub fn overdraft(&self) -> Option<bool> {
        self.state.lock().generations.overdraft.map(|overdraft| overdraft < self.budget.generation)
    }

    pub fn note_depth(&self, depth: usize) {
        let excess = depth.saturating_sub(COMFORTABLE_DEPTH);
        match (self.announce(|state| std::mem::replace(&mut state.generations.excess_depth, excess)), excess)
        {
            (0, 1..) => tracing::warn!(depth, "merging is behind, so writes are being slowed"),
            (1.., 0) => tracing::info!("merging has caught up"),
            _ => {}
        }
    }
}
