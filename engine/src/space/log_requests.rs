//! Writers ask for room in the log here, and its supplier answers in rounds.

use crate::{
    base::{Error, Result},
    io::Bell,
};
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// How many times the supplier has set out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Round(u64);

/// The most room that a waiting batch needs, among those with puts and among those that only delete.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub puts: Option<usize>,
    pub deletes: Option<usize>,
}

/// The batches that can be given room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Nothing,
    UpTo(usize),
    Any,
}

/// The supplier's answer when it cannot make all the room that was wanted.
pub(crate) struct Refusal {
    pub puts: Limit,
    pub deletes: Limit,
    pub cause: Error,
}

pub(crate) struct LogRequests {
    state: Mutex<State>,
    /// The supplier wants to be called when less room than this is left.
    low_water: AtomicUsize,
    asked: Bell,
    room_made: Arc<Bell>,
}

#[derive(Default)]
struct State {
    round: Round,
    wanted: Demand,
    /// What the supplier has set out to get. Asking for that again would have it supplied twice.
    being_supplied: Demand,
    last_refusal: Option<(Round, Refusal)>,
}

impl Demand {
    fn of(&mut self, has_puts: bool) -> &mut Option<usize> {
        if has_puts { &mut self.puts } else { &mut self.deletes }
    }
}

impl Refusal {
    fn covers(&self, bytes: usize, has_puts: bool) -> bool {
        match if has_puts { self.puts } else { self.deletes } {
            Limit::Nothing => true,
            Limit::UpTo(most) => bytes > most,
            Limit::Any => false,
        }
    }
}

impl LogRequests {
    pub(super) fn new(room_made: Arc<Bell>) -> Self {
        Self { state: Mutex::default(), low_water: AtomicUsize::new(0), asked: Bell::default(), room_made }
    }

    pub fn round(&self) -> Round {
        self.state.lock().round
    }

    /// Asks for room for a batch, unless the supplier has refused it. Only a round that began while the batch was
    /// waiting counts, since space may have been freed after an earlier one.
    pub fn ask(&self, bytes: usize, has_puts: bool, waiting_since: &mut Option<Round>) -> Result<()> {
        let state = &mut *self.state.lock();
        let waiting_since = *waiting_since.get_or_insert(state.round);
        if let Some((round, refusal)) = &state.last_refusal
            && *round > waiting_since
            && refusal.covers(bytes, has_puts)
        {
            return Err(refusal.cause.clone());
        }
        if *state.being_supplied.of(has_puts) < Some(bytes) {
            let wanted = state.wanted.of(has_puts);
            *wanted = Some(bytes).max(*wanted);
            self.asked.ring();
        }
        Ok(())
    }

    #[inline]
    pub fn note_room_left(&self, bytes: usize) {
        if bytes < self.low_water.load(Relaxed) {
            self.asked.ring();
        }
    }

    /// Waits until room is wanted, and begins a round.
    pub async fn next_round(&self) -> Demand {
        self.asked.rung().await;
        let state = &mut *self.state.lock();
        state.round.0 += 1;
        state.being_supplied = std::mem::take(&mut state.wanted);
        state.being_supplied
    }

    /// Ends the round with the next low-water mark, or with a refusal.
    pub fn answer(&self, answer: Result<usize, Refusal>) {
        let mut state = self.state.lock();
        self.low_water.store(*answer.as_ref().unwrap_or(&0), Relaxed);
        state.being_supplied = Demand::default();
        state.last_refusal = answer.err().map(|refusal| (state.round, refusal));
        drop(state);
        self.room_made.ring();
    }
}
