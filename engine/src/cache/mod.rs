//! Pages of runs and blob files, where a hit takes no lock, and beside them long values.

mod directory;
mod hits;
mod page_id;
mod preview;
mod slots;
mod values;

pub(crate) use page_id::PageId;
pub(crate) use preview::Preview;

use crate::{
    base::{
        Mapped, Result, Value,
        sync::{AtomicU32, Mutex},
    },
    format::block::PAGE,
    memory::{CACHE_HEADROOM, HUGE_PAGE, check_available},
};
use directory::Directory;
use hits::Hits;
use slots::{Pinned, Slots, Vacant};
use std::{
    ops::{Deref, Range},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use values::{ValueId, Values};

/// The cache keeps this many slots however much else is charged to it.
const FEWEST_SLOTS: usize = 16;

/// A prime, so that no short cycle of reads keeps the same page out.
const CHEAP_MISSES_PER_SLOT: u64 = 13;

/// Once the process has had no memory for another slot, the cache does without for this many insertions.
const RESPITE: usize = 4096;

/// The search for a page to evict is bounded, so that a miss stays quick when most pages are hot or pinned.
const LONGEST_SWEEP: usize = 256;
/// After this many slots, the search takes even a page that has been used again.
const SWEEP_THAT_SPARES: usize = 192;

/// A page's bytes, which stay as they are while this is held.
pub(crate) enum Page {
    Cached(Pinned),
    Private(Vec<u8>),
}

impl Deref for Page {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Cached(pinned) => pinned,
            Self::Private(bytes) => bytes,
        }
    }
}

/// One more than the slot in which a page was last found, or zero.
#[derive(Default)]
pub(crate) struct Hint(AtomicU32);

/// How much a page deserves a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Priority {
    /// It will not be read again.
    None,
    /// It takes a slot only if one is free.
    Spare,
    Normal,
    /// It serves many blocks, so it starts out as if it had been used again.
    Index,
}

pub(crate) struct Cache {
    pub hits: Box<Hits>,
    slots: Slots,
    directory: Directory,
    /// They take their room from the slots, up to half of it.
    values: Values,
    /// Resident bytes outside the slots that the cache makes room for.
    charged: AtomicUsize,
    /// Pages that are pinned for as long as their file is in use.
    kept: AtomicUsize,
    clock: Mutex<Clock>,
}

#[derive(Default)]
struct Clock {
    /// The slots from here on take no memory.
    touched: usize,
    hand: usize,
    /// Slots whose file is gone. Using them first keeps a small database small.
    free: Vec<usize>,
    /// Insertions to go until the cache tries to grow again.
    respite: usize,
    /// No slot is ever filled again.
    is_closed: bool,
}

impl Cache {
    /// A cache of `bytes`, or a smaller one if the process is short of address space.
    pub fn new(mut bytes: usize) -> Result<Self> {
        loop {
            match Self::with_size(bytes) {
                Err(_) if bytes > HUGE_PAGE => bytes /= 4,
                made => return made,
            }
        }
    }

    fn with_size(bytes: usize) -> Result<Self> {
        let slots =
            (bytes / (PAGE + Slots::OVERHEAD + Directory::OVERHEAD)).clamp(FEWEST_SLOTS, u32::MAX as usize);
        let (slots, directory) = (Slots::new(slots)?, Directory::new(slots)?);
        Ok(Self {
            hits: Hits::new(),
            slots,
            directory,
            values: Values::new(bytes / 2),
            charged: AtomicUsize::new(0),
            kept: AtomicUsize::new(0),
            clock: Mutex::default(),
        })
    }

    /// Finds a page, and starts fetching the part of it that the caller is about to read.
    #[inline]
    pub fn get(&self, id: PageId, soon: Range<usize>) -> Option<Page> {
        self.get_hinted(id, None, soon)
    }

    /// Tries the slot that the page was last found in before the directory, which is a cache miss away.
    #[inline]
    pub fn get_hinted(&self, id: PageId, hint: Option<&Hint>, soon: Range<usize>) -> Option<Page> {
        let pin = |slot: usize| {
            self.slots.prefetch(slot, soon.clone());
            self.slots.pin(slot, id).map(Page::Cached)
        };
        let hinted = hint.and_then(|hint| hint.0.load(Relaxed).checked_sub(1));
        let page = hinted.and_then(|slot| pin(slot as usize)).or_else(|| {
            let slot = self.directory.find(id)?;
            if let Some(hint) = hint {
                hint.0.store(slot as u32 + 1, Relaxed);
            }
            pin(slot)
        });
        self.hits.add(page.is_some());
        page
    }

    pub fn holds(&self, id: PageId) -> bool {
        self.slot_of(id).is_some()
    }

    fn slot_of(&self, id: PageId) -> Option<usize> {
        self.directory.find(id).filter(|&slot| self.slots.page(slot) == Some(id))
    }

    pub fn preview(&self, id: PageId, steps: usize) -> Option<Preview> {
        self.directory.find(id).map(|slot| self.slots.preview(slot, steps))
    }

    /// Pins a page for long, unless an eighth of the cache is pinned that way already.
    pub fn keep(&self, id: PageId) -> Option<Page> {
        if self.kept.load(Relaxed) >= self.limit() / 8 {
            return None;
        }
        let page = self.get(id, 0..0)?;
        self.kept.fetch_add(1, Relaxed);
        Some(page)
    }

    pub fn release_kept(&self, pages: usize) {
        self.kept.fetch_sub(pages, Relaxed);
    }

    /// Makes a page of `len` bytes with `fill`, and keeps it if it can.
    pub fn insert<E>(
        &self,
        id: PageId,
        len: usize,
        priority: Priority,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Page, E> {
        if priority == Priority::Normal && self.values.bytes() > 0 && !self.has_spare_slots() {
            // Otherwise values that nobody reads any more would keep their room.
            self.values.give_way(PAGE);
        }
        let vacant = (len <= PAGE && priority != Priority::None).then(|| self.vacate(priority)).flatten();
        let Some(mut vacant) = vacant else {
            let mut bytes = vec![0; len];
            return fill(&mut bytes).map(|()| Page::Private(bytes));
        };
        fill(&mut vacant.bytes()[..len])?;
        let slot = vacant.slot();
        let pinned = vacant.occupy(id, len, priority == Priority::Index);
        self.directory.insert(id, slot);
        Ok(Page::Cached(pinned))
    }

    fn limit(&self) -> usize {
        self.slots
            .len()
            .saturating_sub((self.charged.load(Relaxed) + self.values.bytes()) / PAGE)
            .max(FEWEST_SLOTS)
    }

    pub fn has_spare_slots(&self) -> bool {
        let clock = self.clock.lock();
        !clock.free.is_empty() || (clock.touched < self.limit() && clock.respite == 0)
    }

    /// Whether to keep a page that is cheap to read again. A full cache keeps a few, which is enough for
    /// the hot ones to get in, and spares the rest the cost of indexing them and of evicting another.
    pub fn takes_cheap_page(&self) -> bool {
        self.is_sampled_miss() || self.has_spare_slots()
    }

    fn is_sampled_miss(&self) -> bool {
        self.hits.own_misses().is_multiple_of(CHEAP_MISSES_PER_SLOT)
    }

    pub fn get_value(&self, id: ValueId) -> Option<Value> {
        let value = self.values.get(id);
        self.hits.add(value.is_some());
        value
    }

    /// Memory for a value that is worth keeping, to be filled and passed to [`insert_value`](Self::insert_value).
    pub fn room_for_value(&self, len: usize, is_cheap: bool) -> Option<Mapped> {
        let is_wanted = !is_cheap || self.is_sampled_miss() || self.values.has_room(len);
        if !is_wanted || !self.values.could_hold(len) {
            return None;
        }
        // As for slots, the headroom is checked once for each huge page of growth.
        let held = self.values.bytes();
        let grows = self.values.has_room(len) && (held + len) / HUGE_PAGE > held / HUGE_PAGE;
        if grows && check_available(len + CACHE_HEADROOM).is_err() {
            self.values.give_way(usize::MAX);
            return None;
        }
        Mapped::new(len).or_else(|| {
            self.values.give_way(usize::MAX);
            Mapped::new(len)
        })
    }

    pub fn insert_value(&self, id: ValueId, bytes: Mapped) -> Value {
        let value = Value::shared(bytes);
        self.values.insert(id, &value);
        self.shrink(&mut self.clock.lock(), self.limit());
        value
    }

    /// Takes a blob file's values out, for the caller to drop at its own pace.
    pub fn forget_values(&self, file: u64) -> Vec<Value> {
        self.values.forget(file)
    }

    /// Gives back the memory of the slots past the limit, but for the few that are pinned.
    fn shrink(&self, clock: &mut Clock, limit: usize) {
        if limit >= clock.touched {
            return;
        }
        self.slots.use_small_pages_from(limit);
        // A page of the machine may hold several slots, and goes with the last of them.
        let sharing = rustix::param::page_size().div_ceil(PAGE);
        for slots in self.empty(limit..clock.touched.next_multiple_of(sharing)) {
            // SAFETY: they have just been emptied, and filling one takes the clock, which is held.
            unsafe { self.slots.release(slots) };
        }
        clock.touched = limit;
    }

    /// Empties the slots of a range that are not in use, and returns them as ranges.
    fn empty(&self, slots: Range<usize>) -> Vec<Range<usize>> {
        let (mut emptied, mut start) = (Vec::new(), slots.start);
        for slot in slots.start..slots.end.min(self.slots.reached()) {
            if self.take(slot).is_none() {
                emptied.push(start..slot);
                start = slot + 1;
            }
        }
        emptied.push(start..slots.end);
        emptied.retain(|range| !range.is_empty());
        emptied
    }

    /// Gives back all memory but that of pinned pages, and keeps nothing from now on. Readers may still come.
    pub fn close(&self) {
        self.values.close();
        let mut clock = self.clock.lock();
        *clock = Clock { is_closed: true, ..Clock::default() };
        self.slots.use_small_pages_from(0);
        for slots in self.empty(0..self.slots.len()) {
            // SAFETY: they have just been emptied, and a closed cache fills no slot.
            unsafe { self.slots.retire(slots) };
        }
        self.directory.clear();
    }

    fn vacate(&self, priority: Priority) -> Option<Vacant<'_>> {
        let (mut clock, limit) = (self.clock.lock(), self.limit());
        if clock.is_closed {
            return None;
        }
        self.shrink(&mut clock, limit);
        while let Some(slot) = clock.free.pop() {
            if slot < clock.touched && self.slots.page(slot).is_none() {
                return self.take(slot);
            }
        }
        clock.respite = clock.respite.saturating_sub(1);
        if clock.touched < limit && clock.respite == 0 {
            if self.slots.secure(clock.touched + 1).is_ok() {
                clock.touched += 1;
                return self.take(clock.touched - 1);
            }
            clock.respite = RESPITE;
        }
        if priority == Priority::Spare {
            return None;
        }
        (0..LONGEST_SWEEP).find_map(|tried| {
            clock.hand = (clock.hand + 1) % clock.touched;
            let spared = self.slots.take_used(clock.hand) && tried < SWEEP_THAT_SPARES;
            if spared { None } else { self.take(clock.hand) }
        })
    }

    fn take(&self, slot: usize) -> Option<Vacant<'_>> {
        let (vacant, evicted) = self.slots.vacate(slot)?;
        if let Some(evicted) = evicted {
            self.directory.remove(evicted, slot);
        }
        Some(vacant)
    }

    /// Frees the slots of pages that will never be asked for again.
    pub fn forget(&self, file: u64, pages: Range<u32>) {
        for id in pages.map(|page| PageId::new(file, page)) {
            if let Some(slot) = self.slot_of(id).filter(|&slot| self.take(slot).is_some()) {
                self.clock.lock().free.push(slot);
            }
        }
    }

    pub fn charge(&self, bytes: usize) {
        self.charged.fetch_add(bytes, Relaxed);
    }

    pub fn refund(&self, bytes: usize) {
        self.charged.fetch_sub(bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests;
