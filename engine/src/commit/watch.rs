//! Keys that somebody has an eye on while batches are admitted.

use super::{Commits, State};
use crate::{
    base::KeyRange,
    format::row::{Kind, rows_in},
    io::{Lane, Time},
    version::RangeSet,
};
use slab::Slab;

/// A place in the queue of transactions that have asked for precedence. The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

impl Ticket {
    pub(super) const FIRST: Self = Self(0);
    /// Gives way to every ticket.
    pub const NONE: Self = Self(u64::MAX);
}

struct Entry {
    number: u64,
    keys: RangeSet,
    /// Batches with a later ticket wait until this time before they write to the keys.
    hold: Option<(Ticket, Time)>,
    is_tripped: bool,
}

#[derive(Default)]
pub(super) struct Watches {
    entries: Slab<Entry>,
    tickets: u64,
    begun: u64,
}

/// A slot is used again, so the number tells its watches apart.
#[derive(Clone, Copy)]
pub(super) struct WatchId {
    slot: usize,
    number: u64,
}

/// Lasts until it is dropped.
pub(crate) struct Watch<'a> {
    commits: &'a Commits,
    pub(super) id: WatchId,
    holds: bool,
}

impl Entry {
    /// A watch on everything sees even an empty batch.
    fn is_touched_by(&self, rows: &[u8]) -> bool {
        rows_in(rows).any(|row| match row.kind {
            Kind::RangeDelete => !self.keys.overlapping(&KeyRange::new(row.key, row.value)).is_empty(),
            _ => self.keys.contains(row.key),
        })
    }
}

impl Watches {
    /// Whether a batch must wait, and until when at the latest.
    #[inline]
    pub fn hold(&self, rows: &[u8], ticket: Ticket, clock: &Lane) -> Option<Option<Time>> {
        let holds = self.entries.iter().filter_map(|(_, entry)| {
            let (_, until) = entry.hold.filter(|&(holder, until)| holder < ticket && clock.now() < until)?;
            entry.is_touched_by(rows).then_some(until)
        });
        holds.min().map(|until| (until < Time::MAX).then_some(until))
    }

    #[inline]
    pub fn trip(&mut self, rows: &[u8]) {
        for (_, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.hold.is_none()) {
            entry.is_tripped = entry.is_tripped || entry.is_touched_by(rows);
        }
    }

    pub fn next_ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    pub fn trip_all(&mut self) {
        self.entries.iter_mut().for_each(|(_, entry)| entry.is_tripped = true);
    }

    /// One that has ended vouches for nothing.
    pub fn is_tripped(&self, watch: WatchId) -> bool {
        self.entries.get(watch.slot).is_none_or(|entry| entry.number != watch.number || entry.is_tripped)
    }
}

impl Commits {
    pub fn take_ticket(&self) -> Ticket {
        self.state.lock().watches.next_ticket()
    }

    /// Makes later tickets wait to write to `keys`. The limit of time breaks any deadlock: the holder is
    /// the caller's code, which may itself be waiting for such a writer.
    pub fn hold_keys(&self, keys: RangeSet, ticket: Ticket, until: Time) -> Watch<'_> {
        self.watch(&mut self.state.lock(), keys, Some((ticket, until)))
    }

    /// Makes every batch wait.
    pub fn hold_all(&self) -> Watch<'_> {
        self.hold_keys(RangeSet::all(), Ticket::FIRST, Time::MAX)
    }

    pub(super) fn watch(&self, state: &mut State, keys: RangeSet, hold: Option<(Ticket, Time)>) -> Watch<'_> {
        state.watches.begun += 1;
        let number = state.watches.begun;
        let slot = state.watches.entries.insert(Entry { number, keys, hold, is_tripped: false });
        Watch { commits: self, id: WatchId { slot, number }, holds: hold.is_some() }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if self.commits.read_states.check_process().is_err() {
            return;
        }
        let mut state = self.commits.state.lock();
        let _entry = state.watches.entries.remove(self.id.slot);
        // A slab is walked to its high-water mark, which plain writes must not go on paying for.
        if state.watches.entries.is_empty() {
            state.watches.entries.clear();
        }
        drop(state);
        if self.holds {
            self.commits.progress.notify();
        }
    }
}
