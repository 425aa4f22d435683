//! The generations that have not been flushed, and how much more they can take.

use crate::{
    base::{Error, Result, Seq},
    commit::{allowance::Used, encoded::EncodedBatch, write_buffer::WriteBuffer},
    format::frame::Position,
    io::{Bell, Disks},
    memory::{Budget, MemoryUse},
    memtable::{Generation, Level, SecuredMemory, SpareArena},
    resources::{Crowding, WriteShare, Writer},
    run::Store,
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

/// A generation asks the runtime for memory in steps of this fraction of what it has, within bounds.
const STEP_DIVISOR: usize = 8;
const LARGEST_STEP: usize = 256 << 10;
const SMALLEST_STEP: usize = 8 << 10;

/// Whether writers wait for flushes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryLimit {
    Budget,
    /// No flush is coming.
    None,
}

/// A database's place in its runtime.
#[derive(Clone, Copy)]
pub(crate) struct Tenancy {
    pub memory_cap: Option<usize>,
    pub disks: Disks,
}

/// What a generation holds.
#[derive(Clone)]
pub(crate) struct GenerationStatus {
    pub buffer: Arc<WriteBuffer>,
    pub last: Seq,
    /// The memory that its commits take.
    pub charge: usize,
    pub rows: usize,
    pub range_deletes: usize,
    /// It takes no more commits.
    pub is_frozen: bool,
    /// The runtime needs its memory.
    pub is_asked_to_flush: bool,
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
    /// A charge.
    full_at: usize,
    capacity: usize,
    /// The charge that is in the memory account.
    granted: usize,
    /// The part of that which counts in the runtime's write memory. The rest was taken when no flush was coming,
    /// and would leave the other databases short for good.
    shared: usize,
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
    /// As of the newest generation's beginning, since the runtime's can change.
    budget: Budget,
    cap: Option<usize>,
    /// `None` once the database has failed or closed.
    share: Option<WriteShare>,
    store: Arc<Store>,
    read_states: Arc<ReadStates>,
    room_made: Arc<Bell>,
    frozen: Arc<Bell>,
}

impl WriteBuffers {
    /// `frozen` is rung when a generation is ready to be flushed.
    pub(super) fn new(
        store: Arc<Store>,
        tenancy: Tenancy,
        read_states: Arc<ReadStates>,
        room_made: Arc<Bell>,
        frozen: Arc<Bell>,
    ) -> Self {
        let writer =
            Writer { disks: tenancy.disks, flush_wanted: frozen.clone(), room_made: room_made.clone() };
        Self {
            generations: VecDeque::new(),
            spares: (0..store.budget.shards).map(|_| SpareArena::new(&store.memory)).collect(),
            largest_waiting: 0,
            flush_progress: 0,
            bytes_over_budget: 0,
            budget: store.budget,
            cap: tenancy.memory_cap,
            share: Some(store.resources.write_memory.join(writer)),
            store,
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
            let is_full = newest.admitted.charge >= newest.full_at
                || newest.buffer.log_bytes() >= self.budget.generation_log;
            let fits = !is_full && newest.admitted.charge + charge <= newest.capacity;
            // One that cannot get the memory is full too, and its flush will free some.
            if fits && newest.secure(charge, &self.read_states).is_ok() {
                let is_granted = self.grant(charge, limit);
                // If it is refused, it waits for the flush of the older generation, or else is flushed itself.
                if is_granted || self.generations.len() > 1 {
                    return Ok(is_granted && !(is_limited && self.is_ahead_of_flush()));
                }
            }
            self.freeze(self.generations.len() - 1);
        }
        self.make_room_in_new_generation(charge, limit)
    }

    #[cold]
    fn make_room_in_new_generation(&mut self, charge: usize, limit: MemoryLimit) -> Result<bool> {
        let is_limited = limit == MemoryLimit::Budget;
        self.largest_waiting = self.largest_waiting.max(charge);
        if is_limited && (self.generations.len() >= MOST_GENERATIONS || !self.take_for_first_batch(charge)) {
            return Ok(false);
        }
        let Err(error) = self.begin_generation(charge, limit) else { return Ok(true) };
        if let Some(share) = self.share.as_ref().filter(|_| is_limited) {
            share.give_back(charge);
        }
        self.spares.iter().for_each(|spare| spare.release());
        let flush_will_free_memory = error.may_pass() && is_limited && !self.generations.is_empty();
        if flush_will_free_memory { Ok(false) } else { Err(error) }
    }

    /// Gets the runtime's leave for `more` charge in the newest generation, and says whether it was given.
    #[inline]
    fn grant(&mut self, more: usize, limit: MemoryLimit) -> bool {
        let newest = self.generations.back().expect("there is a generation");
        let missing = (newest.admitted.charge + more).saturating_sub(newest.granted);
        if missing == 0 {
            return true;
        }
        let step = newest.step_for(missing);
        let is_granted = limit == MemoryLimit::None
            || self.share.as_ref().is_some_and(|share| share.try_take(newest.granted, step));
        if is_granted {
            self.note_granted(step, limit);
        }
        is_granted
    }

    fn take_for_first_batch(&self, charge: usize) -> bool {
        let Some(share) = &self.share else { return false };
        if self.generations.is_empty() {
            share.try_take_or_overdraw(charge)
        } else {
            share.try_take(0, charge)
        }
    }

    #[cold]
    fn note_granted(&mut self, bytes: usize, limit: MemoryLimit) {
        let newest = self.generations.back_mut().expect("there is a generation");
        if limit == MemoryLimit::Budget {
            newest.shared += bytes;
        }
        newest.granted += bytes;
        newest.buffer.generation.charge.lock().resize(newest.granted);
        self.store.cache.trim();
    }

    fn freeze(&mut self, at: usize) {
        if let Some(generation) = self.generations.get_mut(at).filter(|generation| !generation.is_frozen) {
            generation.is_frozen = true;
            if let Some(share) = &self.share {
                share.note_frozen();
            }
            self.frozen.ring();
        }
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

    /// How much more charge the newest generation can take with no more room being made.
    pub(super) fn room_left(&self) -> usize {
        let newest = self.generations.back().expect("room was made");
        let limit = newest.full_at.min(newest.granted).min(newest.secured.charge());
        limit.min(self.limit_of_flush()).saturating_sub(newest.admitted.charge)
    }

    /// Counts batches that end at commit `last`, and were admitted within [`room_left`](Self::room_left).
    pub(super) fn add_allowed(&mut self, used: Used, last: Seq) {
        let newest = self.generations.back_mut().expect("room was left");
        newest.admitted = Level { last, charge: newest.admitted.charge + used.charge as usize };
        newest.rows += used.rows as usize;
        newest.has_deadlines |= used.has_deadlines;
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
            buffer: oldest.buffer.clone(),
            last: oldest.admitted.last,
            charge: oldest.admitted.charge,
            rows: oldest.rows,
            range_deletes: oldest.range_deletes,
            is_frozen: oldest.is_frozen,
            is_asked_to_flush: self.share.as_ref().is_some_and(WriteShare::is_asked_to_flush),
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
        self.freeze(0);
    }

    /// The flush of the oldest generation has got through `charge` more of it.
    pub fn advance_flush(&mut self, charge: usize) {
        self.flush_progress += charge;
        self.room_made.ring();
    }

    pub fn abandon_flush(&mut self) {
        if let Some(share) = &self.share {
            share.note_flush_failed();
        }
        self.flush_progress = 0;
    }

    /// The oldest generation is in the version. The flush still holds it, so it is not freed under the lock.
    pub fn retire_oldest(&mut self) {
        let oldest = self.generations.pop_front().filter(|oldest| oldest.is_frozen);
        let oldest = oldest.expect("only a frozen generation is flushed");
        oldest.buffer.generation.charge.lock().reassign(MemoryUse::Iterators);
        if let Some(share) = &self.share {
            share.note_flushed(oldest.shared);
        }
        self.flush_progress = 0;
        self.bytes_over_budget = 0;
        self.room_made.ring();
    }

    /// Where memory is kept for the next generation.
    pub fn spares(&self) -> Vec<Arc<SpareArena>> {
        self.spares.clone()
    }

    pub fn crowding(&self) -> Option<Crowding> {
        self.share.as_ref().map(WriteShare::crowding)
    }

    /// Writes have failed, so no flush will give back what it holds of the runtime's write memory.
    pub(super) fn give_up_share(&mut self) {
        self.share = None;
    }

    /// Frees the memtables of a database that has closed.
    pub(super) fn clear(&mut self) {
        self.generations.clear();
        self.spares.clear();
        self.share = None;
    }

    #[inline]
    fn is_ahead_of_flush(&self) -> bool {
        self.generations.get(1).is_some_and(|newer| newer.admitted.charge >= self.limit_of_flush())
    }

    /// The newest generation fills only as fast as the oldest empties, so writers slow down smoothly
    /// instead of running at full speed into a wall.
    fn limit_of_flush(&self) -> usize {
        let Some(oldest) = self.generations.front().filter(|_| self.generations.len() > 1) else {
            return usize::MAX;
        };
        let progress = self.flush_progress as f64 / oldest.admitted.charge as f64;
        let allowed = FILL_AT_FLUSH_START + (FILL_AT_FLUSH_END - FILL_AT_FLUSH_START) * progress;
        (self.budget.generation as f64 * allowed) as usize
    }

    /// Adds a generation with the memory for a first batch of `charge`, or else adds none.
    #[cold]
    fn begin_generation(&mut self, charge: usize, limit: MemoryLimit) -> Result<()> {
        let version = self.read_states.current()?.version.clone();
        let Crowding { budget, room, .. } = self.crowding().ok_or_else(Error::closed)?;
        let roomy_as = self.budget.capped(room, self.cap);
        self.spares.iter().for_each(|spare| spare.adapt_to(&roomy_as));
        self.budget = self.budget.capped(budget.total, self.cap);

        let is_spread = version.vnodes.len() >= self.spares.len();
        let full_at = self.budget.generation / if is_spread { 1 } else { FIRST_GENERATION_DIVISOR };
        let capacity = full_at + std::mem::take(&mut self.largest_waiting).max(full_at / OVERRUN_DIVISOR);
        let mut newest = Filling {
            buffer: WriteBuffer::new(Generation::new(
                version.ring.clone(),
                capacity,
                &self.spares,
                &self.store.memory,
            )?),
            admitted: Level::default(),
            rows: 0,
            range_deletes: 0,
            has_deadlines: false,
            is_frozen: false,
            full_at,
            capacity,
            granted: 0,
            shared: 0,
            secured: SecuredMemory::default(),
        };
        newest.secure(charge, &self.read_states)?;
        self.read_states.add_generation(&newest.buffer.generation);
        self.generations.push_back(newest);
        self.note_granted(charge, limit);
        Ok(())
    }
}

impl Filling {
    /// How much to ask the runtime for.
    fn step_for(&self, missing: usize) -> usize {
        let smallest = SMALLEST_STEP.min(self.full_at / STEP_DIVISOR);
        (self.granted / STEP_DIVISOR).clamp(smallest, LARGEST_STEP).max(missing)
    }

    /// Gets the memory for `more` charge.
    #[inline]
    fn secure(&mut self, more: usize, read_states: &ReadStates) -> Result<()> {
        if self.admitted.charge + more <= self.secured.charge() {
            return Ok(());
        }
        self.secured.secure(&self.buffer.generation, self.admitted, more, read_states.visible())
    }
}
