//! Long values, unpacked and whole, so that a hit copies nothing.

use super::owners::OwnerId;
use crate::base::Value;
use lru::LruCache;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// A blob file's id, and an offset in it.
pub(crate) type ValueId = (u64, u64);

/// Each value has a map of its own, which is unmapped outside the lock.
#[derive(Default)]
pub(super) struct Values {
    state: Mutex<State>,
    /// Changed only under the lock, as is each shelf's.
    bytes: AtomicUsize,
}

#[derive(Default)]
struct State {
    shelves: BTreeMap<OwnerId, Shelf>,
    uses: u64,
    /// What pages have asked for and not yet been given.
    owed: usize,
}

/// One database's values.
struct Shelf {
    entries: LruCache<ValueId, Entry>,
    bytes: Arc<AtomicUsize>,
}

struct Entry {
    value: Value,
    last_use: u64,
}

/// How many bytes of values there may be, in all and of one database.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub all: usize,
    pub own: usize,
}

impl Values {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Returns the count of its bytes.
    pub fn add_shelf(&self, owner: OwnerId) -> Arc<AtomicUsize> {
        let bytes = Arc::<AtomicUsize>::default();
        self.state
            .lock()
            .shelves
            .insert(owner, Shelf { entries: LruCache::unbounded(), bytes: bytes.clone() });
        bytes
    }

    /// Lets go of a database's values, and takes no more of them.
    pub fn remove_shelf(&self, owner: OwnerId) {
        let (shelf, mut state);
        state = self.state.lock();
        shelf = state.shelves.remove(&owner);
        self.bytes.fetch_sub(shelf.as_ref().map_or(0, |shelf| shelf.bytes.swap(0, Relaxed)), Relaxed);
    }

    pub fn get(&self, owner: OwnerId, id: ValueId) -> Option<Value> {
        let state = &mut *self.state.lock();
        let entry = state.shelves.get_mut(&owner)?.entries.get_mut(&id)?;
        state.uses += 1;
        entry.last_use = state.uses;
        Some(entry.value.clone())
    }

    pub fn insert(&self, owner: OwnerId, id: ValueId, value: &Value, room: Room) {
        let (mut evicted, mut state) = (Vec::new(), self.state.lock());
        state.uses += 1;
        let entry = Entry { value: value.clone(), last_use: state.uses };
        let Some(shelf) = state.shelves.get_mut(&owner) else { return };
        let replaced = shelf.entries.put(id, entry);
        evicted.extend(self.release(shelf, replaced));
        shelf.bytes.fetch_add(resident_bytes(value), Relaxed);
        self.bytes.fetch_add(resident_bytes(value), Relaxed);
        while shelf.bytes.load(Relaxed) > room.own {
            evicted.extend(self.evict(shelf));
        }
        drop(state);
        self.trim(room.all);
    }

    /// Evicts the oldest values, whoever's they are, until there are no more than `room` bytes.
    pub fn trim(&self, room: usize) {
        while self.bytes() > room {
            let _evicted = self.state.lock().oldest_shelf().and_then(|shelf| self.evict(shelf));
        }
    }

    /// Evicts the oldest value, of `owner` or else of anyone, once this much has been asked for as it takes.
    pub fn give_way(&self, owner: Option<OwnerId>, bytes: usize) {
        let (_evicted, mut state);
        state = self.state.lock();
        let owed = state.owed.saturating_add(bytes);
        let shelf = match owner {
            Some(owner) => state.shelves.get_mut(&owner),
            None => state.oldest_shelf(),
        };
        let Some((oldest, shelf)) =
            shelf.and_then(|shelf| Some((resident_bytes(&shelf.oldest()?.value), shelf)))
        else {
            return;
        };
        if oldest <= owed {
            _evicted = self.evict(shelf);
        }
        state.owed = if oldest <= owed { 0 } else { owed };
    }

    /// Takes a file's values out.
    pub fn forget(&self, owner: OwnerId, file: u64) -> Vec<Value> {
        let mut state = self.state.lock();
        let Some(shelf) = state.shelves.get_mut(&owner) else { return Vec::new() };
        let ids: Vec<ValueId> = shelf.entries.iter().map(|(&id, _)| id).filter(|id| id.0 == file).collect();
        let take = |id| {
            let entry = shelf.entries.pop(id);
            self.release(shelf, entry)
        };
        ids.iter().filter_map(take).collect()
    }

    fn evict(&self, shelf: &mut Shelf) -> Option<Value> {
        let oldest = shelf.entries.pop_lru().map(|(_, entry)| entry);
        self.release(shelf, oldest)
    }

    fn release(&self, shelf: &Shelf, entry: Option<Entry>) -> Option<Value> {
        let value = entry?.value;
        shelf.bytes.fetch_sub(resident_bytes(&value), Relaxed);
        self.bytes.fetch_sub(resident_bytes(&value), Relaxed);
        Some(value)
    }
}

impl State {
    fn oldest_shelf(&mut self) -> Option<&mut Shelf> {
        let stocked = self.shelves.values_mut().filter_map(|shelf| Some((shelf.oldest()?.last_use, shelf)));
        stocked.min_by_key(|&(last_use, _)| last_use).map(|(_, shelf)| shelf)
    }
}

impl Shelf {
    fn oldest(&self) -> Option<&Entry> {
        self.entries.peek_lru().map(|(_, entry)| entry)
    }
}

fn resident_bytes(value: &Value) -> usize {
    value.len().next_multiple_of(rustix::param::page_size())
}

#[cfg(test)]
mod tests {
    use super::{super::owners::SlotOwners, *};

    const LEN: usize = 64 << 10;

    fn value(number: u64) -> Value {
        Value::from(vec![number as u8; LEN])
    }

    #[test]
    fn keeps_to_its_limit_and_keeps_what_is_used() {
        let (values, owner) = (Values::default(), SlotOwners::default().add_owner());
        values.add_shelf(owner);
        for number in 0..100 {
            values.insert(
                owner,
                (1 + number % 2, number),
                &value(number),
                Room { all: 20 * LEN, own: usize::MAX },
            );
            assert!(values.get(owner, (1, 0)) == Some(value(0)));
        }
        assert_eq!(values.bytes(), 20 * LEN);

        values.give_way(None, LEN / 2);
        assert_eq!(values.bytes(), 20 * LEN);
        values.give_way(None, LEN / 2);
        assert!(values.get(owner, (2, 81)).is_none() && values.get(owner, (1, 82)).is_some());

        assert_eq!((values.forget(owner, 1).len(), values.bytes()), (10, 9 * LEN));
    }

    #[test]
    fn a_database_at_its_cap_evicts_its_own_and_any_other_the_oldest() {
        let (values, mut owners) = (Values::default(), SlotOwners::default());
        let owners = [(); 3].map(|()| owners.add_owner());
        let bytes = owners.map(|owner| values.add_shelf(owner));
        for (owner, (count, cap)) in owners.into_iter().zip([(10, 20), (50, 5), (9, 20)]) {
            let room = Room { all: 20 * LEN, own: cap * LEN };
            (0..count).for_each(|number| values.insert(owner, (1, number), &value(number), room));
        }
        assert_eq!(bytes.map(|bytes| bytes.load(Relaxed) / LEN), [6, 5, 9]);
    }
}
