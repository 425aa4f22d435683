//! Who has precedence on which keys, and who waits for whom. Nothing here waits or reads a clock.
//!
//! A writer only ever waits for an older ticket. So there is no deadlock, and the oldest waits for nobody.

use super::range_index::RangeIndex;
use crate::{base::KeyRange, io::Time, version::RangeSet};
use std::collections::{BTreeMap, BTreeSet};

/// A call's age among contenders. The lowest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub(super) u64);

impl Ticket {
    /// That of a call which has never had to wait. It gives way to every other.
    pub const YOUNGEST: Self = Self(u64::MAX);
}

/// The lease that a batch has to wait for, and the keys that the two have in common.
#[derive(Clone)]
pub(crate) struct Blocker {
    pub(super) holder: Ticket,
    pub contested: KeyRange,
}

/// A call in the queue of a lease. `W` wakes it.
pub(super) struct Waiter<W> {
    pub wake: W,
    /// The keys that it lost on, if it wants a lease of its own. Otherwise it only has to let this one end.
    pub contested: Option<KeyRange>,
}

struct Lease<W> {
    /// The keys that its holder lost on.
    contested: KeyRange,
    stage: Stage,
    until: Time,
    queue: BTreeMap<Ticket, Waiter<W>>,
}

#[derive(Clone, Copy)]
enum Stage {
    /// Its holder has been woken. It blocks no write yet, but other contenders queue for it.
    Offered {
        /// How many offers in a row have not been taken up.
        lapsed: u32,
    },
    Held,
}

/// Why a lease ends.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    GivenUp,
    TimeLimit,
}

pub(super) struct Leases<W> {
    leases: BTreeMap<Ticket, Lease<W>>,
    keys: RangeIndex<Ticket>,
    /// When each lease that somebody waits for ends.
    deadlines: BTreeSet<(Time, Ticket)>,
}

impl<W> Default for Leases<W> {
    fn default() -> Self {
        Self { leases: BTreeMap::new(), keys: RangeIndex::default(), deadlines: BTreeSet::new() }
    }
}

impl<W> Leases<W> {
    pub fn is_empty(&self) -> bool {
        self.leases.is_empty()
    }

    pub fn is_held_by(&self, ticket: Ticket) -> bool {
        self.leases.get(&ticket).is_some_and(|lease| matches!(lease.stage, Stage::Held))
    }

    /// The leases on any of `keys` that are older than `ticket`, oldest first.
    pub fn older_on(&self, keys: &KeyRange, ticket: Ticket) -> impl Iterator<Item = Ticket> + use<W> {
        self.keys.overlapping(keys).into_iter().take_while(move |&holder| holder < ticket)
    }

    /// The lease that holds up a write to `written`.
    pub fn blocking_write(&self, written: KeyRange, ticket: Ticket) -> Option<Blocker> {
        let holder = self.older_on(&written, ticket).find(|&holder| self.is_held_by(holder))?;
        Some(Blocker { holder, contested: written })
    }

    /// The lease of a rival that lost on part of what a transaction has scanned. The head of a queue moves on, so
    /// the two will write the same row though the lease does not cover it.
    pub fn blocking_scan(&self, scanned: &KeyRange, ticket: Ticket) -> Option<Blocker> {
        let is_rival =
            |holder: &Ticket| self.is_held_by(*holder) && self.leases[holder].contested.overlaps(scanned);
        let holder = self.older_on(scanned, ticket).find(is_rival)?;
        Some(Blocker { holder, contested: self.leases[&holder].contested.clone() })
    }

    /// Gives `ticket` a lease on `keys` and `contested`. It keeps the queue of any that it had.
    pub fn grant(&mut self, ticket: Ticket, contested: KeyRange, keys: &RangeSet, until: Time) {
        let keys = keys.ranges().iter().cloned().chain([contested.clone()]).collect();
        let queue = self.remove(ticket).map(|lease| lease.queue).unwrap_or_default();
        self.insert(ticket, keys, Lease { contested, stage: Stage::Held, until, queue });
    }

    /// Puts `ticket` in the queue of an older lease. Says whether that still exists.
    pub fn enqueue(&mut self, holder: Ticket, ticket: Ticket, waiter: Waiter<W>) -> bool {
        assert!(holder < ticket, "a call waits only for an older one");
        assert!(!self.leases.contains_key(&ticket), "a call that waits has no lease");
        let Some(lease) = self.leases.get_mut(&holder) else { return false };
        lease.queue.insert(ticket, waiter);
        self.deadlines.insert((lease.until, holder));
        true
    }

    /// Ends any lease of `ticket`, and offers it to the first contender in its queue that `is_waiting`.
    /// Returns who must be woken: that one, and the plain writers before it.
    pub fn release(
        &mut self,
        ticket: Ticket,
        ending: Ending,
        offer_ends: Time,
        is_waiting: impl Fn(&W) -> bool,
    ) -> Vec<W> {
        let Some(Lease { stage, mut queue, .. }) = self.remove(ticket) else { return Vec::new() };
        // Each lapse doubles the number woken, so a queue of parked futures is soon passed.
        let lapsed = match (stage, ending) {
            (Stage::Offered { lapsed }, Ending::TimeLimit) => lapsed + 1,
            _ => 0,
        };
        let mut contenders_to_wake = 2usize.saturating_pow(lapsed);
        let mut woken = Vec::new();
        while let Some((next, Waiter { wake, contested })) = queue.pop_first() {
            let contested = contested.filter(|_| is_waiting(&wake));
            woken.push(wake);
            let Some(contested) = contested else { continue };
            contenders_to_wake -= 1;
            if contenders_to_wake == 0 {
                let keys = [contested.clone()].into_iter().collect();
                let lease = Lease { contested, stage: Stage::Offered { lapsed }, until: offer_ends, queue };
                self.insert(next, keys, lease);
                break;
            }
        }
        woken
    }

    /// The first lease to end among those that somebody waits for.
    pub fn next_deadline(&self) -> Option<(Time, Ticket)> {
        self.deadlines.first().copied()
    }

    /// Empties every queue.
    pub fn dismiss(&mut self) -> Vec<W> {
        self.deadlines.clear();
        let queues = self.leases.values_mut().map(|lease| std::mem::take(&mut lease.queue));
        queues.flat_map(BTreeMap::into_values).map(|waiter| waiter.wake).collect()
    }

    fn insert(&mut self, ticket: Ticket, keys: RangeSet, lease: Lease<W>) {
        if let Some((&first, _)) = lease.queue.first_key_value() {
            assert!(ticket < first, "a call waits only for an older one");
            self.deadlines.insert((lease.until, ticket));
        }
        self.keys.insert(ticket, keys);
        let replaced = self.leases.insert(ticket, lease);
        assert!(replaced.is_none(), "a call that waits has no lease");
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Lease<W>> {
        let lease = self.leases.remove(&ticket)?;
        self.keys.remove(ticket);
        self.deadlines.remove(&(lease.until, ticket));
        Some(lease)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> KeyRange {
        KeyRange::of_key(name.as_bytes())
    }

    /// Ticket 0 holds the key "a". Behind it is a contender for each `c` in `queue`, and a plain writer for each `w`.
    fn queued(queue: &str) -> Leases<u64> {
        let mut leases = Leases::default();
        leases.grant(Ticket(0), key("a"), &RangeSet::default(), Time::ZERO);
        for (kind, ticket) in queue.chars().zip(1..) {
            let waiter = Waiter { wake: ticket, contested: (kind == 'c').then(|| key("a")) };
            assert!(leases.enqueue(Ticket(0), Ticket(ticket), waiter));
        }
        leases
    }

    #[test]
    fn a_release_wakes_one_contender_and_the_plain_writers_before_it() {
        let cases: [(&str, &[u64]); 4] =
            [("", &[]), ("ccc", &[1]), ("wwcwc", &[1, 2, 3]), ("www", &[1, 2, 3])];
        for (queue, woken) in cases {
            assert_eq!(
                queued(queue).release(Ticket(0), Ending::GivenUp, Time::ZERO, |_| true),
                woken,
                "{queue}"
            );
        }
        assert_eq!(
            queued("ccc").release(Ticket(0), Ending::GivenUp, Time::ZERO, |&ticket| ticket > 1),
            [1, 2]
        );
    }

    #[test]
    fn offers_that_lapse_pass_ever_more_of_the_queue() {
        let (mut leases, mut woken) = (queued(&"c".repeat(15)), Vec::new());
        while let Some((time, ticket)) = leases.next_deadline() {
            woken.push(leases.release(ticket, Ending::TimeLimit, time, |_| true).len());
        }
        assert_eq!(woken, [1, 2, 4, 8]);
    }

    #[test]
    fn an_offer_that_is_passed_on_wakes_one_contender() {
        let mut leases = queued("cccc");
        for ticket in 0..4 {
            assert_eq!(leases.release(Ticket(ticket), Ending::GivenUp, Time::ZERO, |_| true), [ticket + 1]);
        }
    }

    #[test]
    fn only_a_held_lease_of_an_older_ticket_blocks_and_only_its_keys() {
        let mut leases = queued("c");
        let blocks =
            |leases: &Leases<u64>, name, ticket| leases.blocking_write(key(name), Ticket(ticket)).is_some();
        assert!(blocks(&leases, "a", 5) && !blocks(&leases, "a", 0) && !blocks(&leases, "b", 5));
        leases.release(Ticket(0), Ending::GivenUp, Time::ZERO, |_| true);
        assert!(!blocks(&leases, "a", 5));
        assert_eq!(leases.older_on(&key("a"), Ticket(5)).next(), Some(Ticket(1)));
    }
}
