//! Long values, unpacked and whole, so that a hit copies nothing.

use crate::base::Value;
use lru::LruCache;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A blob file's number, and an offset in it.
pub(crate) type ValueId = (u64, u64);

/// Each value has a map of its own, which is unmapped outside the lock.
pub(super) struct Values {
    shelf: Mutex<Shelf>,
    /// Changed only under the lock.
    bytes: AtomicUsize,
    limit: usize,
}

struct Shelf {
    entries: LruCache<ValueId, Value>,
    /// What pages have asked for and not yet been given.
    owed: usize,
    is_closed: bool,
}

impl Values {
    pub fn new(limit: usize) -> Self {
        Self {
            shelf: Mutex::new(Shelf { entries: LruCache::unbounded(), owed: 0, is_closed: false }),
            bytes: 0.into(),
            limit,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// One value must not sweep the cache.
    pub fn could_hold(&self, len: usize) -> bool {
        len <= self.limit / 8
    }

    pub fn has_room(&self, len: usize) -> bool {
        self.bytes() + len <= self.limit
    }

    pub fn get(&self, id: ValueId) -> Option<Value> {
        self.shelf.lock().entries.get(&id).cloned()
    }

    pub fn insert(&self, id: ValueId, value: &Value) {
        let (mut evicted, mut shelf) = (Vec::new(), self.shelf.lock());
        if shelf.is_closed {
            return;
        }
        evicted.extend(self.release(shelf.entries.put(id, value.clone())));
        self.bytes.fetch_add(logical_bytes(value), Relaxed);
        while !self.has_room(0) {
            evicted.extend(self.evict(&mut shelf));
        }
    }

    /// Evicts the oldest value once this much has been asked for as it takes.
    pub fn give_way(&self, bytes: usize) {
        if self.bytes() == 0 {
            return;
        }
        let (_evicted, mut shelf);
        shelf = self.shelf.lock();
        shelf.owed = shelf.owed.saturating_add(bytes);
        if shelf.entries.peek_lru().is_some_and(|(_, oldest)| logical_bytes(oldest) <= shelf.owed) {
            shelf.owed = 0;
            _evicted = self.evict(&mut shelf);
        }
    }

    /// Takes a file's values out.
    pub fn forget(&self, file: u64) -> Vec<Value> {
        let entries = &mut self.shelf.lock().entries;
        let ids: Vec<ValueId> = entries.iter().map(|(&id, _)| id).filter(|id| id.0 == file).collect();
        ids.iter().filter_map(|id| self.release(entries.pop(id))).collect()
    }

    /// Lets go of all values, and takes no more.
    pub fn close(&self) {
        let (_evicted, mut shelf);
        shelf = self.shelf.lock();
        _evicted = std::mem::replace(&mut shelf.entries, LruCache::unbounded());
        shelf.is_closed = true;
        self.bytes.store(0, Relaxed);
    }

    fn evict(&self, shelf: &mut Shelf) -> Option<Value> {
        self.release(shelf.entries.pop_lru().map(|(_, value)| value))
    }

    fn release(&self, value: Option<Value>) -> Option<Value> {
        value.inspect(|value| _ = self.bytes.fetch_sub(logical_bytes(value), Relaxed))
    }
}

fn logical_bytes(value: &Value) -> usize {
    value.len().next_multiple_of(rustix::param::page_size())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 64 << 10;

    #[test]
    fn keeps_to_its_limit_and_keeps_what_is_used() {
        let (values, value) = (Values::new(20 * LEN), |number: u64| Value::from(vec![number as u8; LEN]));
        for number in 0..100 {
            values.insert((1 + number % 2, number), &value(number));
            assert!(values.get((1, 0)) == Some(value(0)));
        }
        assert_eq!(values.bytes(), 20 * LEN);

        values.give_way(LEN / 2);
        assert_eq!(values.bytes(), 20 * LEN);
        values.give_way(LEN / 2);
        assert!(values.get((2, 81)).is_none() && values.get((1, 82)).is_some());

        assert_eq!((values.forget(1).len(), values.bytes()), (10, 9 * LEN));
    }
}
