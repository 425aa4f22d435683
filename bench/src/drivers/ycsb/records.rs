//! Numbers the records that clients insert.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

pub struct Records {
    next: AtomicU64,
    readable: AtomicU64,
    /// Inserts that were acknowledged before an earlier one.
    early: Mutex<BTreeSet<u64>>,
}

impl Records {
    pub fn new(loaded: u64) -> Self {
        Self { next: loaded.into(), readable: loaded.into(), early: Mutex::default() }
    }

    /// Every record below this has been acknowledged, so a read must find it.
    pub fn readable(&self) -> u64 {
        self.readable.load(Ordering::Acquire)
    }

    pub fn begin_insert(&self) -> u64 {
        self.next.fetch_add(1, Ordering::Relaxed)
    }

    pub fn acknowledge(&self, record: u64) {
        let mut early = self.early.lock().unwrap_or_else(PoisonError::into_inner);
        early.insert(record);
        let mut readable = self.readable();
        while early.remove(&readable) {
            readable += 1;
        }
        self.readable.store(readable, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_readable_only_once_all_before_it_are() {
        let records = Records::new(10);
        assert_eq!([(); 3].map(|()| records.begin_insert()), [10, 11, 12]);
        let readable = [11, 10, 12].map(|record| {
            records.acknowledge(record);
            records.readable()
        });
        assert_eq!(readable, [10, 12, 13]);
    }
}
