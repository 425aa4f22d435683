//! The generations that have not been flushed, and how much more they can take.

use crate::{
    base::{Result, Seq},
    commit::{encoded::EncodedBatch, write_buffer::WriteBuffer},
    format::frame::Position,
    io::Bell,
    memory::Budget,
    memtable::{Generation, Level, SecuredMemory, SpareArena},
    version::ReadStates,
};
use std::{collections::VecDeque, sync::Arc};

/// One fills while the other is flushed.
const MOST_GENERATIONS: usize = 2;
/// The share of the newer one that may be filled before the flush of the older has begun, and once it is nearly done.
const FILL_AT_FLUSH_START: f64 = 0.25;
const FILL_AT_FLUSH_END: f64 = 0.95;
/// Until a flush has shown where the data is, one shard owns all of it. So that flush comes this much sooner.
const FIRST_GENERATION_DIVISOR: usize = 8;
/// A batch that begins below a generation's limit may run on past it by this fraction.
const OVERRUN_DIVISOR: usize = 8;

/// Whether writers wait for flushes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryLimit {
    Budget,
    /// No flush is coming.
    None,
}

/// What a generation holds.
#[derive(Clone)]
pub(crate) struct GenerationStatus {
    pub generation: Arc<Generation>,
    pub last: Seq,
    /// The memory that its commits take.
    pub charge: usize,
    pub rows: usize,
    pub range_deletes: usize,
    /// It takes no more commits.
    pub is_frozen: bool,
    pub log_bytes: usize,
    /// Where its last written group ends.
    pub log_end: Position,
}

struct Filling {
    buffer: Arc<WriteBuffer>,
    admitted: Level,
    rows: usize,
    range_deletes: usize,
    has_deadlines: bool,
    is_frozen: bool,
    /// It is full at this charge.
    limit: usize,
    capacity: usize,
    secured: SecuredMemory,
}

pub(crate) struct WriteBuffers {
    /// Oldest first. All but the newest are frozen.
    generations: VecDeque<Filling>,
    /// One for each shard.
    spares: Vec<Arc<SpareArena>>,
    /// The charge of the largest batch that is waiting for a generation that can hold it.
    largest_waiting: usize,
    /// How much of the oldest's charge its flush has got through.
    flush_progress: usize,
    /// The charge that has been admitted since flushes were blocked.
    bytes_over_budget: usize,
    budget: Budget,
    read_states: Arc<ReadStates>,
    room_made: Arc<Bell>,
    frozen: Arc<Bell>,
}

impl WriteBuffers {
    /// `frozen` is rung when a generation is ready to be flushed.
    pub(super) fn new(
        budget: Budget,
        shards: usize,
        read_states: Arc<ReadStates>,
        room_made: Arc<Bell>,
        frozen: Arc<Bell>,
    ) -> Self {
        Self {
            generations: VecDeque::new(),
            spares: (0..shards)
                .map(|_| SpareArena::new(budget.memtable_paging, budget.keeps_arenas))
                .collect(),
            largest_waiting: 0,
            flush_progress: 0,
            bytes_over_budget: 0,
            budget,
            read_states,
            room_made,
            frozen,
        }
    }

    /// Makes the newest generation one that can take `charge` more, and says whether the limit allowed that.
    #[inline]
    pub(super) fn make_room(&mut self, charge: usize, limit: MemoryLimit) -> Result<bool> {
        let is_limited = limit == MemoryLimit::Budget;
        if let Some(newest) = self.generations.back_mut().filter(|newest| !newest.is_frozen) {
            let is_full = newest.admitted.charge >= newest.limit
                || newest.buffer.log_bytes() >= self.budget.generation_log;
            let fits = !is_full && newest.admitted.charge + charge <= newest.capacity;
            // One that cannot get the memory is full too, and its flush will free some.
            if fits && newest.secure(charge, &self.read_states).is_ok() {
                return Ok(!(is_limited && self.is_ahead_of_flush()));
            }
            newest.is_frozen = true;
            self.frozen.ring();
        }
        self.largest_waiting = self.largest_waiting.max(charge);
        if is_limited && self.generations.len() >= MOST_GENERATIONS {
            return Ok(false);
        }
        let Err(error) = self.begin_generation(charge) else { return Ok(true) };
        self.spares.iter().for_each(|spare| spare.release());
        let flush_will_free_memory = error.may_pass() && is_limited && !self.generations.is_empty();
        if flush_will_free_memory { Ok(false) } else { Err(error) }
    }

    /// Counts batches that end at commit `last` into the newest generation, in which room has been made.
    #[inline]
    pub(super) fn add(&mut self, batch: &EncodedBatch, last: Seq) -> &Arc<WriteBuffer> {
        let newest = self.generations.back_mut().expect("room was made");
        newest.admitted = Level { last, charge: newest.admitted.charge + batch.charge() };
        debug_assert!(!newest.is_frozen && newest.admitted.charge <= newest.capacity, "room was made");
        newest.rows += batch.operations();
        newest.range_deletes += batch.range_deletes();
        newest.has_deadlines |= batch.has_deadlines();
        &newest.buffer
    }

    /// As [`make_room`](Self::make_room), while flushes are blocked.
    pub(super) fn make_room_over_budget(&mut self, charge: usize) -> Result<()> {
        self.make_room(charge, MemoryLimit::None)?;
        self.bytes_over_budget += charge;
        Ok(())
    }

    /// While flushes are blocked, deletes may take a generation beyond the budget: they are the way out.
    #[inline]
    pub fn has_memory_for_deletes(&self) -> bool {
        self.bytes_over_budget < self.budget.generation
    }

    pub fn oldest(&self) -> Option<GenerationStatus> {
        self.generations.front().map(|oldest| GenerationStatus {
            generation: oldest.buffer.generation.clone(),
            last: oldest.admitted.last,
            charge: oldest.admitted.charge,
            rows: oldest.rows,
            range_deletes: oldest.range_deletes,
            is_frozen: oldest.is_frozen,
            log_bytes: oldest.buffer.log_bytes(),
            log_end: oldest.buffer.log_end(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.generations.len()
    }

    pub fn charge(&self) -> usize {
        self.generations.iter().map(|generation| generation.admitted.charge).sum()
    }

    pub fn has_deadlines(&self) -> bool {
        self.generations.iter().any(|generation| generation.has_deadlines)
    }

    /// Ends the oldest generation, so that it is flushed.
    pub fn freeze_oldest(&mut self) {
        if let Some(oldest) = self.generations.front_mut().filter(|oldest| !oldest.is_frozen) {
            oldest.is_frozen = true;
            self.frozen.ring();
        }
    }

    /// The flush of the oldest generation has got through `charge` more of it.
    pub fn advance_flush(&mut self, charge: usize) {
        self.flush_progress += charge;
        self.room_made.ring();
    }

    pub fn abandon_flush(&mut self) {
        self.flush_progress = 0;
    }

    /// The oldest generation is in the version. The flush still holds it, so it is not freed under the lock.
    pub fn retire_oldest(&mut self) {
        let oldest = self.generations.pop_front();
        assert!(oldest.is_some_and(|oldest| oldest.is_frozen), "only a frozen generation is flushed");
        self.flush_progress = 0;
        self.bytes_over_budget = 0;
        self.room_made.ring();
    }

    /// Where memory is kept for the next generation.
    pub fn spares(&self) -> Vec<Arc<SpareArena>> {
        self.spares.clone()
    }

    /// Frees the memtables of a database that has closed.
    pub(super) fn clear(&mut self) {
        self.generations.clear();
        self.spares.clear();
    }

    /// The newest generation fills only as fast as the oldest empties, so writers slow down smoothly
    /// instead of running at full speed into a wall.
    #[inline]
    fn is_ahead_of_flush(&self) -> bool {
        let (Some(oldest), Some(newer)) = (self.generations.front(), self.generations.get(1)) else {
            return false;
        };
        let progress = self.flush_progress as f64 / oldest.admitted.charge as f64;
        let allowed = FILL_AT_FLUSH_START + (FILL_AT_FLUSH_END - FILL_AT_FLUSH_START) * progress;
        newer.admitted.charge as f64 >= self.budget.generation as f64 * allowed
    }

    /// Adds a generation with the memory for a first batch of `charge`, or else adds none.
    #[cold]
    fn begin_generation(&mut self, charge: usize) -> Result<()> {
        let version = self.read_states.current()?.version.clone();
        let is_spread = version.vnodes.len() >= self.spares.len();
        let limit = self.budget.generation / if is_spread { 1 } else { FIRST_GENERATION_DIVISOR };
        let capacity = limit + std::mem::take(&mut self.largest_waiting).max(limit / OVERRUN_DIVISOR);
        let mut newest = Filling {
            buffer: WriteBuffer::new(Generation::new(version.ring.clone(), capacity, &self.spares)?),
            admitted: Level::default(),
            rows: 0,
            range_deletes: 0,
            has_deadlines: false,
            is_frozen: false,
            limit,
            capacity,
            secured: SecuredMemory::default(),
        };
        newest.secure(charge, &self.read_states)?;
        self.read_states.add_generation(&newest.buffer.generation);
        self.generations.push_back(newest);
        Ok(())
    }
}

impl Filling {
    /// Gets the memory for `more` charge.
    #[inline]
    fn secure(&mut self, more: usize, read_states: &ReadStates) -> Result<()> {
        if self.secured.holds(self.admitted.charge + more) {
            return Ok(());
        }
        self.secured.secure(&self.buffer.generation, self.admitted, more, read_states.visible())
    }
}
