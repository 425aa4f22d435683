//! Sharing a runtime's memory among the write buffers of its databases.
//!
//! A database that is refused memory flushes what it has, and waits only for that. One that holds none is never refused.
//! So none ever waits for another's flush, which may be stuck.

use crate::{io::Bell, memory::Budget};
use parking_lot::Mutex;
use slab::Slab;
use std::sync::Arc;

// In sixteenths of the budget. A database alone fills three and flushes three, so it reaches none of these.

/// Past this much in buffers that are still filling, the largest is flushed.
const MOST_FILLING: usize = 7;
/// Past this much in all, a database gets more only within its equal share of the rest of [`MOST_HELD`].
const MOST_FOR_ANYONE: usize = 9;
/// Past this much in all, only a database that holds nothing gets any.
const MOST_HELD: usize = 12;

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
}

struct Holder {
    held: usize,
    /// The part of that which no flush is coming for.
    filling: usize,
    /// Its filling generation should be flushed.
    is_asked: bool,
    flush_wanted: Arc<Bell>,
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
struct Claim {
    wanted: usize,
    own: usize,
    total: usize,
    writers: usize,
}

impl Claim {
    fn is_granted(self, sixteenth: usize) -> bool {
        let (own, total) = (self.own + self.wanted, self.total + self.wanted);
        let equal_share = (MOST_HELD - MOST_FOR_ANYONE) * sixteenth / self.writers.max(1);
        self.own == 0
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
        })))
    }

    pub fn budget(&self) -> Budget {
        self.0.lock().budget
    }

    pub fn set_budget(&self, budget: Budget) {
        let mut state = self.0.lock();
        state.budget = budget;
        state.ask_for_flushes();
    }

    /// `flush_wanted` is rung when the database should flush for the others' sake.
    pub fn join(self: &Arc<Self>, flush_wanted: Arc<Bell>) -> WriteShare {
        let holder =
            self.0.lock().holders.insert(Holder { held: 0, filling: 0, is_asked: false, flush_wanted });
        WriteShare { memory: self.clone(), holder }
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
            self.change(largest, |holder| {
                holder.filling = 0;
                holder.is_asked = true;
                holder.flush_wanted.ring();
            });
        }
    }
}

impl WriteShare {
    /// Whether the filling generation may have `bytes` more.
    pub fn may_take(&self, bytes: usize) -> bool {
        let state = self.memory.0.lock();
        let claim = Claim {
            wanted: bytes,
            own: state.holders[self.holder].held,
            total: state.held,
            writers: state.writers,
        };
        claim.is_granted(state.budget.sixteenth)
    }

    pub fn take(&self, bytes: usize) {
        let mut state = self.memory.0.lock();
        state.taken += bytes as u64;
        state.change(self.holder, |holder| {
            holder.held += bytes;
            holder.filling += if holder.is_asked { 0 } else { bytes };
        });
        state.ask_for_flushes();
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
        self.memory.0.lock().change(self.holder, |holder| holder.held -= bytes);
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
        state.holders.remove(self.holder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            (0, 5000, 300, true),
        ];
        for (own, total, writers, is_granted) in cases {
            let claim = Claim { wanted: 10, own, total, writers };
            assert_eq!(claim.is_granted(100), is_granted, "{claim:?}");
        }
    }

    #[test]
    fn the_largest_buffer_that_can_be_flushed_is() {
        let memory = WriteMemory::new(Budget { sixteenth: 100, ..Budget::tiny(1) });
        let shares = [(); 4].map(|()| memory.join(Arc::default()));
        let asked = || shares.each_ref().map(WriteShare::is_asked_to_flush);
        shares[0].take(10);
        shares[0].note_frozen();
        shares.iter().zip([300, 100, 200, 100]).for_each(|(share, bytes)| share.take(bytes));
        assert_eq!(asked(), [false; 4]);
        shares[3].take(1);
        assert_eq!(asked(), [false, false, true, false]);

        memory.set_budget(Budget { sixteenth: 60, ..Budget::tiny(1) });
        assert_eq!(asked(), [false, false, true, true]);
        drop(shares);
        assert_eq!(memory.0.lock().held, 0);
    }
}
