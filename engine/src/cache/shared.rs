use super::{
    clock::{Clock, Pages},
    directory::Directory,
    owners::SlotOwners,
    slots::Slots,
    values::Values,
};
use crate::{
    base::{Result, sync::Mutex},
    format::block::PAGE,
    memory::{HUGE_PAGE, MemoryAccount},
};
use std::sync::{Arc, atomic::AtomicUsize};

/// The cache keeps this many slots however much else is charged to it, and lets each database have as many.
pub(super) const FEWEST_SLOTS: usize = 16;
pub(super) const SLOT_BYTES: usize = PAGE + Slots::OVERHEAD + Directory::OVERHEAD + SlotOwners::OVERHEAD;
/// So many slots are given up in one hold of the lock.
pub(super) const SLOTS_PER_STEP: usize = 512;

/// A runtime's cache. Each database reaches it through a [`CacheShare`](super::CacheShare).
pub(crate) struct Cache {
    pub(super) pages: Pages,
    /// They take their room from the slots, up to half of it.
    pub(super) values: Values,
    /// Pages that are pinned for as long as their file is in use.
    pub(super) kept: AtomicUsize,
    pub(super) clock: Mutex<Clock>,
    pub(super) memory: Arc<MemoryAccount>,
}

/// How many slots `memory` has room for beside `value_bytes`.
pub(super) fn slots_within(memory: &MemoryAccount, value_bytes: usize) -> usize {
    (memory.room_for_cache().saturating_sub(value_bytes) / SLOT_BYTES).max(FEWEST_SLOTS)
}

impl Cache {
    /// A cache that takes what `memory` leaves it, up to `most_bytes`, or less if the process is short of address space.
    pub fn new(mut most_bytes: usize, memory: Arc<MemoryAccount>) -> Result<Arc<Self>> {
        let pages = loop {
            match Pages::new((most_bytes / SLOT_BYTES).clamp(FEWEST_SLOTS, u32::MAX as usize)) {
                Err(_) if most_bytes > HUGE_PAGE => most_bytes /= 4,
                made => break made?,
            }
        };
        Ok(Arc::new(Self {
            pages,
            values: Values::default(),
            kept: 0.into(),
            clock: Mutex::default(),
            memory,
        }))
    }

    pub fn bytes(&self) -> usize {
        self.clock.lock().owners.owned() * SLOT_BYTES + self.values.bytes()
    }

    pub(super) fn limit(&self) -> usize {
        slots_within(&self.memory, self.values.bytes()).min(self.pages.slots.len())
    }

    /// Gives back whatever it holds beyond the room that it has now.
    pub fn trim(&self) {
        self.values.trim(self.memory.room_for_cache() / 2);
        while self.clock.lock().shrink(&self.pages, self.limit(), SLOTS_PER_STEP) {}
    }

    /// Gives back all memory but that of pinned pages, and keeps nothing from now on. Readers may still come.
    pub fn close(&self) {
        self.clock.lock().close(&self.pages);
    }
}
