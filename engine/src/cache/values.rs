//! Values from blob files, unpacked and whole, so that a hit copies nothing.

use crate::base::Value;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

const STRIPES: usize = 16;
/// A value's share of the map, and its headers.
const OVERHEAD: usize = 160;
/// How many values that have been used again one eviction may pass over.
const LONGEST_SWEEP: usize = 32;

/// A blob file's number, and an offset in it.
pub(crate) type ValueId = (u64, u64);

pub(super) struct Values {
    stripes: [Mutex<Stripe>; STRIPES],
    bytes: AtomicUsize,
    limit: usize,
    evictions: AtomicUsize,
}

/// A clock whose hand goes round the ids. In that order a file's values are also quick to forget.
#[derive(Default)]
#[repr(align(64))]
struct Stripe {
    entries: BTreeMap<ValueId, Entry>,
    hand: ValueId,
}

struct Entry {
    value: Value,
    is_used: bool,
}

impl Values {
    pub fn new(limit: usize) -> Self {
        Self { stripes: Default::default(), bytes: 0.into(), limit, evictions: 0.into() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn stripe(&self, (_, offset): ValueId) -> &Mutex<Stripe> {
        &self.stripes[(offset.wrapping_mul(super::SCRAMBLE) >> 32) as usize % STRIPES]
    }

    pub fn get(&self, id: ValueId) -> Option<Value> {
        let mut stripe = self.stripe(id).lock();
        let entry = stripe.entries.get_mut(&id)?;
        entry.is_used = true;
        Some(entry.value.clone())
    }

    /// One value must not sweep the cache, so a very long one is not kept.
    pub fn insert(&self, id: ValueId, value: &Value) {
        if value.len() > self.limit / 8 {
            return;
        }
        self.bytes.fetch_add(value.len() + OVERHEAD, Relaxed);
        let mut empty_stripes = 0;
        while self.bytes() > self.limit && empty_stripes < STRIPES {
            let evicted = self.stripes[self.evictions.fetch_add(1, Relaxed) % STRIPES].lock().evict();
            empty_stripes = if evicted.is_some() { 0 } else { empty_stripes + 1 };
            self.release(evicted);
        }
        let replaced =
            self.stripe(id).lock().entries.insert(id, Entry { value: value.clone(), is_used: false });
        self.release(replaced);
    }

    /// Drops some of a file's values, and says whether there were any.
    pub fn forget_some(&self, file: u64) -> bool {
        let some_of = |stripe: &Mutex<Stripe>| {
            let entries = &mut stripe.lock().entries;
            let of_file = entries.extract_if((file, 0)..=(file, u64::MAX), |_, _| true);
            of_file.take(16).map(|(_, entry)| entry).collect::<Vec<_>>()
        };
        self.stripes.iter().flat_map(some_of).map(|entry| self.release(Some(entry))).count() > 0
    }

    fn release(&self, entry: Option<Entry>) {
        self.bytes.fetch_sub(entry.map_or(0, |entry| entry.value.len() + OVERHEAD), Relaxed);
    }
}

impl Stripe {
    fn evict(&mut self) -> Option<Entry> {
        for _ in 0..LONGEST_SWEEP {
            let mut ahead = self.entries.range((self.hand.0, self.hand.1 + 1)..).map(|(&id, _)| id);
            self.hand = ahead.next().or_else(|| self.entries.keys().next().copied())?;
            if !std::mem::take(&mut self.entries.get_mut(&self.hand)?.is_used) {
                break;
            }
        }
        self.entries.remove(&self.hand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(number: u64) -> Value {
        Value::shared(vec![number as u8; 1000])
    }

    #[test]
    fn keeps_to_its_limit_and_keeps_what_is_used() {
        let values = Values::new(200 * (1000 + OVERHEAD));
        for number in 0..5000 {
            values.insert((1 + number % 2, number), &value(number));
            assert_eq!(values.get((1, 0)), Some(value(0)));
            assert!(values.bytes() <= values.limit);
        }
        let kept = |file| (0..5000).filter(|&number| values.get((file, number)).is_some()).count();
        let of_second = kept(2);
        assert_eq!(kept(1) + of_second, 200);

        while values.forget_some(1) {}
        assert_eq!((kept(1), kept(2), values.bytes()), (0, of_second, of_second * (1000 + OVERHEAD)));
    }
}
