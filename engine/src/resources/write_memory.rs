//! Sharing a runtime's memory among the write buffers of its databases.
//!
//! A database that is refused memory flushes what it has, and waits only for that. One that has nothing to flush gets an
//! *overdraft*, for which it waits only behind others of its size on its own disks. So none waits for another disk, which may be stuck.

use crate::{
    io::{Bell, Disks},
    memory::Budget,
};
use parking_lot::Mutex;
use slab::Slab;
use std::{collections::BTreeMap, sync::Arc};

// In sixteenths of the budget. A database alone fills three and flushes three, so it reaches none of these.

/// Past this much in buffers that are still filling, the largest is flushed.
const MOST_FILLING: usize = 7;
/// Past this much in all, a database gets more only within its equal share of the rest of [`MOST_HELD`].
const MOST_FOR_ANYONE: usize = 9;
/// Past this much in all, only a generation within [`ALLOWANCE`] gets more.
const MOST_HELD: usize = 12;
/// An overdraft waits while those of its kind come to this much, or to so many of its own size.
const MOST_OVERDRAWN: usize = 1;
const MOST_OVERDRAFTS: usize = 16;
/// Overdrafts of one kind differ in size by less than this factor.
const KIND_FACTOR: usize = 4;

/// Any generation may have this many bytes, or this fraction of a sixteenth if that is less. So a quiet database
/// keeps going beside busy ones, and while its own flush is throttled.
const ALLOWANCE: usize = 64 << 10;
const ALLOWANCE_DIVISOR: usize = 16;

pub(crate) struct WriteMemory(Mutex<State>);

struct State {
    budget: Budget,
    holders: Slab<Holder>,
    /// The sums over the holders, and how many hold any.
    held: usize,
    filling: usize,
    writers: usize,
    /// All that has ever been taken.
    taken: u64,
    overdrafts: BTreeMap<OverdraftKind, usize>,
    /// The holders that have been refused an overdraft.
    waiting: Vec<usize>,
}

/// An overdraft waits only for its own kind, so never for another disk or for a far larger batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OverdraftKind {
    disks: Disks,
    magnitude: u32,
}

impl OverdraftKind {
    fn of(disks: Disks, bytes: usize) -> Self {
        Self { disks, magnitude: bytes.max(1).ilog(KIND_FACTOR) }
    }
}

struct Holder {
    held: usize,
    /// The part of that which no flush is coming for.
    filling: usize,
    /// Its filling generation should be flushed.
    is_asked: bool,
    /// The part of `held` that others may be waiting for.
    overdraft: usize,
    is_waiting: bool,
    writer: Writer,
}

/// Where a database is, and how to wake it.
pub(crate) struct Writer {
    pub disks: Disks,
    /// Rung when it should flush for the others' sake.
    pub flush_wanted: Arc<Bell>,
    /// Rung when it should ask again for an overdraft.
    pub room_made: Arc<Bell>,
}

/// One database's standing. Dropping it gives back all that it holds.
pub(crate) struct WriteShare {
    memory: Arc<WriteMemory>,
    holder: usize,
}

/// How a database stands among the others.
#[derive(Clone, Copy)]
pub(crate) struct Crowding {
    pub budget: Budget,
    /// The part of the budget that the others' write buffers leave it.
    pub room: usize,
    /// The others that hold any.
    pub other_writers: usize,
    /// All the memory that the runtime's writers have ever taken.
    pub taken: u64,
}

impl Crowding {
    /// Whether so many are writing that they keep the device busy together, however little each does.
    pub fn is_crowd(&self) -> bool {
        const CROWD: usize = 8;
        self.other_writers >= CROWD
    }
}

/// What decides whether a database gets more.
#[derive(Clone, Copy, Debug)]
struct Demand {
    wanted: usize,
    /// What is held by the generation that it is for, by its database, and by all.
    generation: usize,
    own: usize,
    total: usize,
    writers: usize,
}

impl Demand {
    fn is_granted(self, sixteenth: usize) -> bool {
        let (own, total) = (self.own + self.wanted, self.total + self.wanted);
        let equal_share = (MOST_HELD - MOST_FOR_ANYONE) * sixteenth / self.writers.max(1);
        self.generation + self.wanted <= ALLOWANCE.min(sixteenth / ALLOWANCE_DIVISOR)
            || total <= MOST_FOR_ANYONE * sixteenth
            || (total <= MOST_HELD * sixteenth && own <= equal_share)
    }
}

impl WriteMemory {
    pub fn new(budget: Budget) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            budget,
            holders: Slab::new(),
            held: 0,
            filling: 0,
            writers: 0,
            taken: 0,
            overdrafts: BTreeMap::new(),
            waiting: Vec::new(),
        })))
    }

    pub fn budget(&self) -> Budget {
        self.0.lock().budget
    }

    pub fn set_budget(&self, budget: Budget) {
        let mut state = self.0.lock();
        state.budget = budget;
        state.ask_for_flushes();
        state.wake_waiting();
    }

    pub fn join(self: &Arc<Self>, writer: Writer) -> WriteShare {
        let holder = Holder { held: 0, filling: 0, is_asked: false, overdraft: 0, is_waiting: false, writer };
        WriteShare { memory: self.clone(), holder: self.0.lock().holders.insert(holder) }
    }
}

impl State {
    fn change(&mut self, holder: usize, change: impl FnOnce(&mut Holder)) {
        let holder = &mut self.holders[holder];
        self.held -= holder.held;
        self.filling -= holder.filling;
        self.writers -= usize::from(holder.held > 0);
        change(holder);
        self.held += holder.held;
        self.filling += holder.filling;
        self.writers += usize::from(holder.held > 0);
    }

    /// A database that is flushing already could not begin another.
    fn ask_for_flushes(&mut self) {
        while self.filling > MOST_FILLING * self.budget.sixteenth {
            let able =
                self.holders.iter().filter(|(_, holder)| holder.filling > 0 && holder.filling == holder.held);
            let Some((largest, _)) = able.max_by_key(|(_, holder)| holder.filling) else { return };
            self.ask_to_flush(largest);
        }
    }

    fn ask_to_flush(&mut self, holder: usize) {
        self.change(holder, |holder| {
            holder.filling = 0;
            holder.is_asked = true;
            holder.writer.flush_wanted.ring();
        });
    }

    fn try_take(&mut self, holder: usize, generation: usize, wanted: usize) -> bool {
        let own = self.holders[holder].held;
        let demand = Demand { wanted, generation, own, total: self.held, writers: self.writers };
        let is_granted = demand.is_granted(self.budget.sixteenth);
        if is_granted {
            self.take(holder, wanted);
        }
        is_granted
    }

    fn take(&mut self, holder: usize, bytes: usize) {
        self.taken += bytes as u64;
        self.change(holder, |holder| {
            holder.held += bytes;
            holder.filling += if holder.is_asked { 0 } else { bytes };
        });
        self.ask_for_flushes();
    }

    fn try_overdraw(&mut self, id: usize, bytes: usize) -> bool {
        let holder = &mut self.holders[id];
        let overdrawn = self.overdrafts.entry(OverdraftKind::of(holder.writer.disks, bytes)).or_default();
        if *overdrawn > 0
            && *overdrawn >= (MOST_OVERDRAWN * self.budget.sixteenth).min(MOST_OVERDRAFTS * bytes)
        {
            if !std::mem::replace(&mut holder.is_waiting, true) {
                self.waiting.push(id);
            }
            return false;
        }
        *overdrawn += bytes;
        holder.overdraft = bytes;
        self.ask_to_flush(id);
        self.take(id, bytes);
        true
    }

    /// Nobody is to wait for this holder's overdraft any more, if it has one.
    fn end_overdraft(&mut self, holder: usize) {
        let holder = &mut self.holders[holder];
        let bytes = std::mem::take(&mut holder.overdraft);
        let kind = OverdraftKind::of(holder.writer.disks, bytes);
        self.overdrafts.entry(kind).and_modify(|overdrawn| *overdrawn -= bytes);
        self.wake_waiting();
    }

    fn wake_waiting(&mut self) {
        for waiter in std::mem::take(&mut self.waiting) {
            self.holders[waiter].is_waiting = false;
            self.holders[waiter].writer.room_made.ring();
        }
    }
}

impl WriteShare {
    /// Takes `bytes` more for a generation that has `generation` so far, and says whether it could.
    pub fn try_take(&self, generation: usize, bytes: usize) -> bool {
        self.memory.0.lock().try_take(self.holder, generation, bytes)
    }

    /// As [`try_take`](Self::try_take), for the first batch of a database that has no generation to flush.
    pub fn try_take_or_overdraw(&self, bytes: usize) -> bool {
        let mut state = self.memory.0.lock();
        state.try_take(self.holder, 0, bytes) || state.try_overdraw(self.holder, bytes)
    }

    pub fn is_asked_to_flush(&self) -> bool {
        self.memory.0.lock().holders[self.holder].is_asked
    }

    /// The filling generation has ended, and will be flushed.
    pub fn note_frozen(&self) {
        self.memory.0.lock().change(self.holder, |holder| {
            holder.filling = 0;
            holder.is_asked = false;
        });
    }

    pub fn note_flushed(&self, bytes: usize) {
        let mut state = self.memory.0.lock();
        state.change(self.holder, |holder| holder.held -= bytes);
        state.end_overdraft(self.holder);
    }

    /// Undoes the taking of `bytes` for a generation that could not be begun.
    pub fn give_back(&self, bytes: usize) {
        let mut state = self.memory.0.lock();
        state.change(self.holder, |holder| {
            (holder.held, holder.filling, holder.is_asked) = (holder.held - bytes, 0, false);
        });
        if state.holders[self.holder].held == 0 {
            state.end_overdraft(self.holder);
        }
    }

    pub fn note_flush_failed(&self) {
        self.memory.0.lock().end_overdraft(self.holder);
    }

    pub fn crowding(&self) -> Crowding {
        let state = self.memory.0.lock();
        let own = state.holders[self.holder].held;
        let (budget, most) = (state.budget, MOST_FILLING * state.budget.sixteenth);
        let part_left = most.saturating_sub(state.held - own) as f64 / most as f64;
        Crowding {
            budget,
            room: (budget.total as f64 * part_left) as usize,
            taken: state.taken,
            other_writers: state.writers - usize::from(own > 0),
        }
    }
}

impl Drop for WriteShare {
    fn drop(&mut self) {
        let mut state = self.memory.0.lock();
        state.change(self.holder, |holder| (holder.held, holder.filling) = (0, 0));
        state.end_overdraft(self.holder);
        state.holders.remove(self.holder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    fn join(memory: &Arc<WriteMemory>, disk: u64) -> (WriteShare, Arc<Bell>) {
        let (disks, room_made) = (Disks { data: disk, ..Disks::default() }, Arc::<Bell>::default());
        (memory.join(Writer { disks, flush_wanted: Arc::default(), room_made: room_made.clone() }), room_made)
    }

    #[test]
    fn an_overdraft_waits_only_for_a_flush_that_is_coming_of_its_size_on_its_own_disk() {
        let endings: [fn(WriteShare) -> Option<WriteShare>; 3] = [
            |share| {
                share.note_flushed(2000);
                Some(share)
            },
            |share| {
                share.note_flush_failed();
                Some(share)
            },
            |_| None,
        ];
        for end in endings {
            let memory = WriteMemory::new(Budget { sixteenth: 100, ..Budget::tiny(1) });
            let [(first, _), (second, room_made), (elsewhere, _)] = [1, 1, 2].map(|disk| join(&memory, disk));
            assert!(first.try_take_or_overdraw(2000) && first.is_asked_to_flush());
            assert!(!second.try_take_or_overdraw(2000));
            assert!(elsewhere.try_take_or_overdraw(2000) && join(&memory, 1).0.try_take_or_overdraw(50));
            assert!(room_made.rung().now_or_never().is_some() && !second.try_take_or_overdraw(2000));
            assert!(room_made.rung().now_or_never().is_none());
            let _first = end(first);
            assert!(room_made.rung().now_or_never().is_some() && second.try_take_or_overdraw(2000));
        }
    }

    #[test]
    fn a_higher_budget_wakes_those_who_wait_for_an_overdraft() {
        let memory = WriteMemory::new(Budget { sixteenth: 100, ..Budget::tiny(1) });
        let [(first, _), (second, room_made)] = [1, 1].map(|disk| join(&memory, disk));
        assert!(first.try_take_or_overdraw(2000) && !second.try_take_or_overdraw(2000));
        memory.set_budget(Budget { sixteenth: 1000, ..Budget::tiny(1) });
        assert!(room_made.rung().now_or_never().is_some() && second.try_take_or_overdraw(2000));
    }

    #[test]
    fn past_the_limit_only_those_with_little_get_more() {
        // In hundredths of a sixteenth: its own, everyone's, the writers, and whether it gets 10 more.
        let cases = [
            (590, 590, 1, true),
            (300, 890, 3, true),
            (300, 900, 3, false),
            (90, 1100, 3, true),
            (90, 1100, 30, false),
            (1, 1200, 3, false),
            (0, 5000, 300, false),
        ];
        for (own, total, writers, is_granted) in cases {
            let demand = Demand { wanted: 10, generation: own, own, total, writers };
            assert_eq!(demand.is_granted(100), is_granted, "{demand:?}");
        }
        let within_allowance = Demand { wanted: 3, generation: 3, own: 300, total: 5000, writers: 300 };
        assert!(within_allowance.is_granted(100));
    }

    #[test]
    fn the_largest_buffer_that_can_be_flushed_is() {
        let memory = WriteMemory::new(Budget { sixteenth: 100, ..Budget::tiny(1) });
        let shares = [(); 4].map(|()| join(&memory, 1).0);
        let asked = || shares.each_ref().map(WriteShare::is_asked_to_flush);
        assert!(shares[0].try_take(0, 10));
        shares[0].note_frozen();
        assert!(shares.iter().zip([300, 100, 200, 100]).all(|(share, bytes)| share.try_take(0, bytes)));
        assert_eq!(asked(), [false; 4]);
        assert!(shares[3].try_take(100, 1));
        assert_eq!(asked(), [false, false, true, false]);

        memory.set_budget(Budget { sixteenth: 60, ..Budget::tiny(1) });
        assert_eq!(asked(), [false, false, true, true]);
        drop(shares);
        assert_eq!(memory.0.lock().held, 0);
    }
}
