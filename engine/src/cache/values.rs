//! Long values, unpacked and whole, so that a hit copies nothing.

use super::owners::OwnerId;
use crate::base::Value;
use lru::LruCache;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    iter,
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
    /// Whose each value is, by its last use.
    ages: BTreeMap<u64, OwnerId>,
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
        let (mut evicted, mut state) = (Vec::new(), self.state.lock());
        evicted.extend(iter::from_fn(|| self.evict(&mut state, owner)));
        state.shelves.remove(&owner);
    }

    pub fn get(&self, owner: OwnerId, id: ValueId) -> Option<Value> {
        let State { shelves, ages, uses, .. } = &mut *self.state.lock();
        let entry = shelves.get_mut(&owner)?.entries.get_mut(&id)?;
        *uses += 1;
        ages.remove(&std::mem::replace(&mut entry.last_use, *uses));
        ages.insert(*uses, owner);
        Some(entry.value.clone())
    }

    pub fn insert(&self, owner: OwnerId, id: ValueId, value: &Value, room: Room) {
        let (mut evicted, mut state) = (Vec::new(), self.state.lock());
        evicted.extend(self.remove(&mut state, owner, id));
        let State { shelves, ages, uses, .. } = &mut *state;
        let Some(shelf) = shelves.get_mut(&owner) else { return };
        *uses += 1;
        ages.insert(*uses, owner);
        shelf.entries.put(id, Entry { value: value.clone(), last_use: *uses });
        let own_bytes = shelf.bytes.clone();
        own_bytes.fetch_add(resident_bytes(value), Relaxed);
        self.bytes.fetch_add(resident_bytes(value), Relaxed);
        while own_bytes.load(Relaxed) > room.own {
            evicted.extend(self.evict(&mut state, owner));
        }
        drop(state);
        self.trim(room.all);
    }

    /// Evicts the oldest values, whoever's they are, until there are no more than `room` bytes.
    pub fn trim(&self, room: usize) {
        while self.bytes() > room {
            let (_evicted, mut state);
            state = self.state.lock();
            _evicted = state.owner_of_oldest().and_then(|owner| self.evict(&mut state, owner));
        }
    }

    /// Evicts the oldest value, of `owner` or else of anyone, once this much has been asked for as it takes.
    pub fn give_way(&self, owner: Option<OwnerId>, bytes: usize) {
        let (_evicted, mut state);
        state = self.state.lock();
        let Some(owner) = owner.or(state.owner_of_oldest()) else { return };
        let Some(oldest) = state.oldest_of(owner).map(|(_, entry)| resident_bytes(&entry.value)) else {
            return;
        };
        state.owed = state.owed.saturating_add(bytes);
        if oldest <= state.owed {
            state.owed = 0;
            _evicted = self.evict(&mut state, owner);
        }
    }

    /// Takes a file's values out.
    pub fn forget(&self, owner: OwnerId, file: u64) -> Vec<Value> {
        let mut state = self.state.lock();
        let Some(shelf) = state.shelves.get(&owner) else { return Vec::new() };
        let ids: Vec<ValueId> = shelf.entries.iter().map(|(&id, _)| id).filter(|id| id.0 == file).collect();
        ids.into_iter().filter_map(|id| self.remove(&mut state, owner, id)).collect()
    }

    fn evict(&self, state: &mut State, owner: OwnerId) -> Option<Value> {
        let (&oldest, _) = state.oldest_of(owner)?;
        self.remove(state, owner, oldest)
    }

    fn remove(&self, state: &mut State, owner: OwnerId, id: ValueId) -> Option<Value> {
        let shelf = state.shelves.get_mut(&owner)?;
        let Entry { value, last_use } = shelf.entries.pop(&id)?;
        state.ages.remove(&last_use);
        shelf.bytes.fetch_sub(resident_bytes(&value), Relaxed);
        self.bytes.fetch_sub(resident_bytes(&value), Relaxed);
        Some(value)
    }
}

impl State {
    fn owner_of_oldest(&self) -> Option<OwnerId> {
        self.ages.first_key_value().map(|(_, &owner)| owner)
    }

    fn oldest_of(&self, owner: OwnerId) -> Option<(&ValueId, &Entry)> {
        self.shelves.get(&owner)?.entries.peek_lru()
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
