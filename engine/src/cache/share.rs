use super::{
    Hint, Page, PageId, Preview, Priority,
    clock::Limits,
    hits::Hits,
    owners::OwnerId,
    shared::{Cache, SLOT_BYTES, SLOTS_PER_STEP, slots_within},
    slots::Vacant,
    values::{Room, ValueId},
};
use crate::{
    base::{Mapped, ProcessId, Value},
    format::block::PAGE,
    memory::{CACHE_HEADROOM, HUGE_PAGE, MemoryAccount, check_available},
};
use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

/// A prime, so that no short cycle of reads keeps the same page out.
const CHEAP_MISSES_PER_SLOT: u64 = 13;
/// Pages are pinned for long only up to this fraction of the slots.
const KEPT_DIVISOR: usize = 8;
/// One value must not sweep the cache, so it takes at most this fraction of the room for values.
const VALUE_DIVISOR: usize = 8;

/// One database's use of a cache. It may fill all of it, unless its own account has a limit.
pub(crate) struct CacheShare {
    pub hits: Box<Hits>,
    cache: Arc<Cache>,
    owner: OwnerId,
    memory: Arc<MemoryAccount>,
    kept: AtomicUsize,
    value_bytes: Arc<AtomicUsize>,
    /// Read under the clock's lock before a slot is taken.
    is_closed: AtomicBool,
    process: ProcessId,
}

impl CacheShare {
    pub fn new(cache: Arc<Cache>, memory: Arc<MemoryAccount>) -> Self {
        let owner = cache.clock.lock().owners.add_owner();
        Self {
            hits: Hits::new(),
            value_bytes: cache.values.add_shelf(owner),
            owner,
            memory,
            kept: 0.into(),
            is_closed: false.into(),
            process: ProcessId::current(),
            cache,
        }
    }

    pub fn bytes(&self) -> usize {
        self.cache.clock.lock().owners.slots(self.owner).len() * SLOT_BYTES + self.value_bytes.load(Relaxed)
    }

    /// Finds a page, and starts fetching the part of it that the caller is about to read.
    #[inline]
    pub fn get(&self, id: PageId, soon: Range<usize>) -> Option<Page> {
        self.get_hinted(id, None, soon)
    }

    /// Tries the slot that the page was last found in before the directory, which is a cache miss away.
    #[inline]
    pub fn get_hinted(&self, id: PageId, hint: Option<&Hint>, soon: Range<usize>) -> Option<Page> {
        let pages = &self.cache.pages;
        let pin = |slot: usize| {
            pages.slots.prefetch(slot, soon.clone());
            pages.slots.pin(slot, id).map(Page::Cached)
        };
        let page = hint.and_then(Hint::slot).and_then(pin).or_else(|| {
            let slot = pages.directory.find(id)?;
            if let Some(hint) = hint {
                hint.set(slot);
            }
            pin(slot)
        });
        self.hits.add(page.is_some());
        page
    }

    pub fn holds(&self, id: PageId) -> bool {
        self.cache.pages.slot_of(id).is_some()
    }

    pub fn preview(&self, id: PageId, steps: usize) -> Option<Preview> {
        let pages = &self.cache.pages;
        pages.directory.find(id).map(|slot| pages.slots.preview(slot, steps))
    }

    /// Pins a page for long, unless too many are pinned that way already.
    pub fn keep(&self, id: PageId) -> Option<Page> {
        let Limits { all, own } = self.limits();
        if self.cache.kept.load(Relaxed) >= all / KEPT_DIVISOR
            || self.kept.load(Relaxed) >= own / KEPT_DIVISOR
        {
            return None;
        }
        let page = self.get(id, 0..0)?;
        self.kept.fetch_add(1, Relaxed);
        self.cache.kept.fetch_add(1, Relaxed);
        Some(page)
    }

    pub fn release_kept(&self, pages: usize) {
        self.kept.fetch_sub(pages, Relaxed);
        self.cache.kept.fetch_sub(pages, Relaxed);
    }

    /// Makes a page of `len` bytes with `fill`, and keeps it if it can.
    pub fn insert<E>(
        &self,
        id: PageId,
        len: usize,
        priority: Priority,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Page, E> {
        if priority == Priority::Normal && self.cache.values.bytes() > 0 && !self.has_spare_slots() {
            // Otherwise values that nobody reads any more would keep their room.
            self.cache.values.give_way(self.is_at_cap().then_some(self.owner), PAGE);
        }
        let vacant = (len <= PAGE && priority != Priority::None).then(|| self.vacate(priority)).flatten();
        let Some(mut vacant) = vacant else {
            let mut bytes = vec![0; len];
            return fill(&mut bytes).map(|()| Page::Private(bytes));
        };
        fill(&mut vacant.bytes()[..len])?;
        let slot = vacant.slot();
        let pinned = vacant.occupy(id, len, priority == Priority::Index);
        self.cache.pages.directory.insert(id, slot);
        Ok(Page::Cached(pinned))
    }

    fn vacate(&self, priority: Priority) -> Option<Vacant<'_>> {
        let (pages, limits) = (&self.cache.pages, self.limits());
        let mut clock = self.cache.clock.lock();
        if self.is_closed.load(Relaxed) {
            return None;
        }
        clock.shrink(pages, limits.all, SLOTS_PER_STEP);
        clock.vacate(pages, self.owner, limits, priority)
    }

    fn limits(&self) -> Limits {
        Limits { all: self.cache.limit(), own: slots_within(&self.memory, self.value_bytes.load(Relaxed)) }
    }

    fn is_at_cap(&self) -> bool {
        self.cache.clock.lock().owners.slots(self.owner).len() >= self.limits().own
    }

    pub fn has_spare_slots(&self) -> bool {
        self.cache.clock.lock().has_spare_slots(self.owner, self.limits())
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
        let value = self.cache.values.get(self.owner, id);
        self.hits.add(value.is_some());
        value
    }

    fn room_for_values(&self) -> Room {
        Room { all: self.cache.memory.room_for_cache() / 2, own: self.memory.room_for_cache() / 2 }
    }

    /// Memory for a value that is worth keeping, to be filled and passed to [`insert_value`](Self::insert_value).
    pub fn room_for_value(&self, len: usize, is_cheap: bool) -> Option<Mapped> {
        let (values, room) = (&self.cache.values, self.room_for_values());
        let held = values.bytes();
        let has_room = held + len <= room.all && self.value_bytes.load(Relaxed) + len <= room.own;
        let is_wanted = !is_cheap || self.is_sampled_miss() || has_room;
        if !is_wanted || len > room.all.min(room.own) / VALUE_DIVISOR {
            return None;
        }
        // As for slots, the headroom is checked once for each huge page of growth.
        let grows = has_room && (held + len) / HUGE_PAGE > held / HUGE_PAGE;
        if grows && check_available(len + CACHE_HEADROOM).is_err() {
            values.give_way(None, usize::MAX);
            return None;
        }
        Mapped::new(len).or_else(|| {
            values.give_way(None, usize::MAX);
            Mapped::new(len)
        })
    }

    pub fn insert_value(&self, id: ValueId, bytes: Mapped) -> Value {
        let value = Value::shared(bytes);
        self.cache.values.insert(self.owner, id, &value, self.room_for_values());
        self.trim();
        value
    }

    /// Gives back whatever it, or the whole cache, holds beyond the room that it has now.
    pub fn trim(&self) {
        let mut clock = self.cache.clock.lock();
        let excess = clock.owners.slots(self.owner).len().saturating_sub(self.limits().own);
        clock.shed(&self.cache.pages, self.owner, excess);
        drop(clock);
        self.cache.trim();
    }

    /// Takes a blob file's values out, for the caller to drop at its own pace.
    pub fn forget_values(&self, file: u64) -> Vec<Value> {
        self.cache.values.forget(self.owner, file)
    }

    /// Frees the slots of pages that will never be asked for again.
    pub fn forget(&self, file: u64, pages: Range<u32>) {
        for id in pages.map(|page| PageId::new(file, page)).filter(|&id| self.holds(id)) {
            self.cache.clock.lock().forget(&self.cache.pages, id);
        }
    }

    /// Keeps nothing from now on, and gives back some of its memory. Says whether there was any. Readers may still come.
    pub fn close_step(&self) -> bool {
        self.is_closed.store(true, Relaxed);
        self.cache.values.remove_shelf(self.owner);
        self.cache.clock.lock().shed(&self.cache.pages, self.owner, SLOTS_PER_STEP) > 0
    }

    pub fn close(&self) {
        while self.close_step() {}
        // A whole step may have met only pinned pages.
        self.cache.clock.lock().shed(&self.cache.pages, self.owner, usize::MAX);
    }
}

impl Drop for CacheShare {
    fn drop(&mut self) {
        // A forked child must take no lock.
        if self.process.is_current() {
            self.close();
            self.cache.clock.lock().owners.remove_owner(self.owner);
        }
    }
}
