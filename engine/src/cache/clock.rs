//! Choosing the slot for a new page, and giving slots up. All of it runs under one lock, which a hit never takes.

use super::{
    PageId, Priority,
    directory::Directory,
    owners::{OwnerId, SlotOwners},
    slots::{Slots, Vacant},
};
use crate::base::Result;
use std::{collections::BTreeSet, ops::Range};

/// Once the process has had no memory for another slot, the cache does without for this many insertions.
const RESPITE: usize = 4096;

/// The search for a page to evict is bounded, so that a miss stays quick when most pages are hot or pinned.
const LONGEST_SWEEP: usize = 256;
/// After this many slots, the search takes even a page that has been used again.
const SWEEP_THAT_SPARES: usize = 192;

/// The pages, and the way to find one.
pub(super) struct Pages {
    pub slots: Slots,
    pub directory: Directory,
}

#[derive(Default)]
pub(super) struct Clock {
    pub owners: SlotOwners,
    /// The slots from here on take no memory, but for those that were pinned when the cache shrank.
    touched: usize,
    hand: usize,
    /// Slots whose file is gone. Using them first keeps a small database small.
    free: BTreeSet<usize>,
    /// Insertions to go until the cache tries to grow again.
    respite: usize,
    /// No slot is ever filled again.
    is_closed: bool,
}

/// How many slots may be in use, in all and for one database.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub all: usize,
    pub own: usize,
}

impl Pages {
    pub fn new(slots: usize) -> Result<Self> {
        Ok(Self { slots: Slots::new(slots)?, directory: Directory::new(slots)? })
    }

    pub fn slot_of(&self, id: PageId) -> Option<usize> {
        self.directory.find(id).filter(|&slot| self.slots.page(slot) == Some(id))
    }

    /// Empties a slot that nobody has pinned.
    fn take(&self, slot: usize) -> Option<Vacant<'_>> {
        let (vacant, evicted) = self.slots.vacate(slot)?;
        if let Some(evicted) = evicted {
            self.directory.remove(evicted, slot);
        }
        Some(vacant)
    }

    /// Empties those of some ascending slots that are not in use, and returns them as ranges.
    fn empty(&self, slots: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
        let mut emptied = Vec::<Range<usize>>::new();
        for slot in slots.filter(|&slot| slot >= self.slots.reached() || self.take(slot).is_some()) {
            match emptied.last_mut().filter(|last| last.end == slot) {
                Some(last) => last.end += 1,
                None => emptied.push(slot..slot + 1),
            }
        }
        emptied
    }

    /// Takes one of the slots that `next` gives, sparing those that have been used again.
    fn sweep(&self, mut next: impl FnMut() -> usize) -> Option<Vacant<'_>> {
        (0..LONGEST_SWEEP).find_map(|tried| {
            let slot = next();
            let spared = self.slots.take_used(slot) && tried < SWEEP_THAT_SPARES;
            if spared { None } else { self.take(slot) }
        })
    }
}

impl Clock {
    pub fn has_spare_slots(&self, owner: OwnerId, limits: Limits) -> bool {
        let has_any = !self.free.is_empty() || (self.touched < limits.all && self.respite == 0);
        has_any && self.owners.slots(owner).len() < limits.own
    }

    pub fn vacate<'a>(
        &mut self,
        pages: &'a Pages,
        owner: OwnerId,
        limits: Limits,
        priority: Priority,
    ) -> Option<Vacant<'a>> {
        if self.is_closed {
            return None;
        }
        let is_at_cap = self.owners.slots(owner).len() >= limits.own;
        let spare = if is_at_cap { None } else { self.take_spare(pages, limits.all) };
        let vacant = match spare {
            Some(vacant) => vacant,
            None if priority == Priority::Spare || self.touched == 0 => return None,
            None if is_at_cap => pages.sweep(|| self.owners.next_of(owner))?,
            None => pages.sweep(|| {
                self.hand = (self.hand + 1) % self.touched;
                self.hand
            })?,
        };
        self.owners.assign(vacant.slot(), owner);
        Some(vacant)
    }

    fn take_spare<'a>(&mut self, pages: &'a Pages, limit: usize) -> Option<Vacant<'a>> {
        while let Some(slot) = self.free.pop_first() {
            if pages.slots.page(slot).is_none() {
                return pages.take(slot);
            }
        }
        self.respite = self.respite.saturating_sub(1);
        if self.touched >= limit || self.respite > 0 {
            return None;
        }
        if pages.slots.secure(self.touched + 1).is_err() {
            self.respite = RESPITE;
            return None;
        }
        let entries = (0..self.touched).filter_map(|slot| Some((pages.slots.page(slot)?, slot)));
        pages.directory.grow_for(self.touched + 1, entries);
        self.touched += 1;
        pages.take(self.touched - 1)
    }

    /// Frees the slot of a page that will never be asked for again.
    pub fn forget(&mut self, pages: &Pages, id: PageId) {
        if let Some(slot) = pages.slot_of(id).filter(|&slot| pages.take(slot).is_some()) {
            self.owners.disown(slot);
            if slot < self.touched {
                self.free.insert(slot);
            } else {
                self.release(pages, slot..slot + 1);
            }
        }
    }

    /// Gives back the memory of up to `most` of the slots past the limit, but for the few that are pinned.
    /// Says whether more are past it.
    pub fn shrink(&mut self, pages: &Pages, limit: usize, most: usize) -> bool {
        if limit >= self.touched {
            return false;
        }
        let start = limit.max(self.touched.saturating_sub(most));
        pages.slots.use_small_pages_from(start);
        // A page of the machine may hold several slots, and goes with the last of them.
        let end = self.touched.next_multiple_of(Slots::per_machine_page());
        self.release(pages, start..end);
        self.free.split_off(&start);
        self.touched = start;
        start > limit
    }

    /// Frees those that are not pinned among the next `most` of a database's slots, with their memory.
    /// Returns how many it has freed.
    pub fn shed(&mut self, pages: &Pages, owner: OwnerId, most: usize) -> usize {
        let count = self.owners.slots(owner).len().min(most);
        let mut slots: Vec<usize> = (0..count).map(|_| self.owners.next_of(owner)).collect();
        slots.sort_unstable();
        let freed: Vec<usize> = self.release(pages, slots.into_iter()).into_iter().flatten().collect();
        self.free.extend(freed.iter().filter(|&&slot| slot < self.touched));
        freed.len()
    }

    /// Empties and disowns those that are not pinned, and gives back their memory.
    fn release(&mut self, pages: &Pages, slots: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
        let emptied = if self.is_closed { Vec::new() } else { pages.empty(slots) };
        for slots in &emptied {
            slots.clone().for_each(|slot| self.owners.disown(slot));
            // SAFETY: they have just been emptied, and filling one takes the clock, which is held.
            unsafe { pages.slots.release(slots.clone()) };
        }
        emptied
    }

    /// Gives back all memory but that of pinned pages, and keeps nothing from now on.
    pub fn close(&mut self, pages: &Pages) {
        let reached = pages.slots.reached();
        (0..reached).for_each(|slot| self.owners.disown(slot));
        *self = Self { owners: std::mem::take(&mut self.owners), is_closed: true, ..Self::default() };
        pages.slots.use_small_pages_from(0);
        let mut emptied = pages.empty(0..(reached + 1).min(pages.slots.len()));
        if let Some(last) = emptied.last_mut().filter(|last| last.end > reached) {
            last.end = pages.slots.len();
        }
        for slots in emptied {
            // SAFETY: they are empty, and a closed cache fills no slot.
            unsafe { pages.slots.retire(slots) };
        }
        pages.directory.clear();
    }
}
