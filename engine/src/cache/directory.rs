//! Which slot probably holds a page. The slot itself has the last word, so a race here costs a miss at most.

use super::PageId;
use crate::{
    base::{Result, sync::AtomicU64},
    memory::{Paging, Region, SMALLEST_STEP},
};
use std::ptr;
use std::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};

/// The table takes memory in up to this many pieces, each when the first entry is put in it.
const PIECES: usize = 256;

/// The table grows with the slots that are in use, so that few entries are not spread over many pages.
const FIRST_BUCKETS: usize = 1024;
const GROWTH: usize = 4;
const SLOTS_PER_BUCKET: usize = 2;

/// One cache line of entries, each a fingerprint above a slot's number.
type Bucket = [AtomicU64; 8];

/// No page's fingerprint is zero.
const EMPTY: u64 = 0;

fn entry_of(fingerprint: u64, slot: usize) -> u64 {
    fingerprint << u32::BITS | slot as u64
}

#[inline]
fn fingerprint_in(entry: u64) -> u64 {
    entry >> u32::BITS
}

#[inline]
fn slot_in(entry: u64) -> usize {
    entry as u32 as usize
}

pub(super) struct Directory {
    map: Region,
    /// Those in use: a power of two, and at most `most_buckets`.
    buckets: AtomicUsize,
    most_buckets: usize,
    is_writable: Box<[AtomicBool; PIECES]>,
}

impl Directory {
    /// Bytes for each slot, on average.
    pub const OVERHEAD: usize = size_of::<Bucket>();

    pub fn new(slots: usize) -> Result<Self> {
        let most_buckets = (slots / SLOTS_PER_BUCKET).next_power_of_two();
        let map = Region::reserve(most_buckets * size_of::<Bucket>(), Paging::Small)?;
        map.allow_reads()?;
        let is_writable = Box::new([const { AtomicBool::new(false) }; PIECES]);
        Ok(Self { map, buckets: FIRST_BUCKETS.min(most_buckets).into(), most_buckets, is_writable })
    }

    /// Makes the table large enough for `slots`. Each of the `entries` can be found throughout.
    pub fn grow_for(&self, slots: usize, entries: impl Iterator<Item = (PageId, usize)> + Clone) {
        let before = self.buckets.load(Relaxed);
        let after = (before * GROWTH).min(self.most_buckets);
        if slots <= before * SLOTS_PER_BUCKET || after == before {
            return;
        }
        let moves = |&(id, _): &(PageId, usize)| {
            !ptr::eq(self.locate_among(before, id).0, self.locate_among(after, id).0)
        };
        let moving = entries.filter(moves);
        moving.clone().for_each(|(id, slot)| self.insert_among(after, id, slot));
        self.buckets.store(after, Relaxed);
        moving.for_each(|(id, slot)| self.remove_among(before, id, slot));
    }

    #[inline]
    fn buckets(&self) -> usize {
        self.buckets.load(Relaxed)
    }

    /// Neighbouring pages share a bucket and take neighbouring buckets, so a file touches little of the table.
    #[inline]
    fn locate_among(&self, buckets: usize, id: PageId) -> (&Bucket, u64) {
        const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;
        let start = id.file().wrapping_mul(SCRAMBLE) >> 32;
        let bucket = (start + id.page() / 2) as usize & (buckets - 1);
        // SAFETY: the map holds `most_buckets` aligned buckets, and no more are ever in use. They are valid when zeroed and all atomics.
        let bucket = unsafe { &*self.map.start().cast::<Bucket>().add(bucket) };
        (bucket, id.0.wrapping_mul(SCRAMBLE) >> 32 | 1)
    }

    #[inline]
    pub fn find(&self, id: PageId) -> Option<usize> {
        let (bucket, fingerprint) = self.locate_among(self.buckets(), id);
        let mut entries = bucket.iter().map(|entry| entry.load(Relaxed));
        entries.find(|entry| fingerprint_in(*entry) == fingerprint).map(slot_in)
    }

    /// Makes a bucket writable, and says whether there was the memory.
    fn secure(&self, bucket: &Bucket) -> bool {
        let piece_len = (self.map.len() / PIECES).max(SMALLEST_STEP);
        let piece = (bucket.as_ptr().addr() - self.map.start().addr()) / piece_len;
        if !self.is_writable[piece].load(Acquire) {
            if self.map.allow_writes(piece * piece_len..(piece + 1) * piece_len).is_err() {
                return false;
            }
            self.is_writable[piece].store(true, Release);
        }
        true
    }

    /// An entry is lost if its bucket is full or there is no memory for it. The clock reclaims its slot in time.
    pub fn insert(&self, id: PageId, slot: usize) {
        self.insert_among(self.buckets(), id, slot);
    }

    fn insert_among(&self, buckets: usize, id: PageId, slot: usize) {
        let (bucket, fingerprint) = self.locate_among(buckets, id);
        if !self.secure(bucket) {
            return;
        }
        let holding = |wanted| bucket.iter().find(|entry| fingerprint_in(entry.load(Relaxed)) == wanted);
        let entry = holding(fingerprint)
            .or_else(|| holding(fingerprint_in(EMPTY)))
            .unwrap_or(&bucket[slot % bucket.len()]);
        entry.store(entry_of(fingerprint, slot), Relaxed);
    }

    pub fn remove(&self, id: PageId, slot: usize) {
        self.remove_among(self.buckets(), id, slot);
    }

    fn remove_among(&self, buckets: usize, id: PageId, slot: usize) {
        let (bucket, fingerprint) = self.locate_among(buckets, id);
        if let Some(entry) = bucket.iter().find(|entry| entry.load(Relaxed) == entry_of(fingerprint, slot)) {
            entry.store(EMPTY, Relaxed);
        }
    }

    pub fn clear(&self) {
        // SAFETY: the entries are atomics, and any of them may be lost at any time.
        unsafe { self.map.discard(0..self.map.len()) };
    }
}
