//! Memory that many writers fill at once, each in a place that it has reserved.
//!
//! Reserving only moves a [`Mark`]. The writer then copies its rows in, and stores one *entry* for each, which says
//! where the row is and what it is routed to. An entry is zero until then, so it also says that the bytes are there.
//! Whoever needs a commit that is still being filled waits for it. Filling takes no lock and makes no system call.

use crate::{
    base::sync::{AtomicU64, wait_until},
    format::row::{Kind, Row},
};
use std::{
    mem::ManuallyDrop,
    ops::{Add, Range},
    ptr, slice,
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Relaxed, Release},
    },
};

/// A place in a slab, or an amount of one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    pub bytes: u32,
    /// One for each row, commit rows included.
    pub entries: u32,
    pub commits: u32,
}

impl Add for Mark {
    type Output = Self;

    #[inline]
    fn add(self, more: Self) -> Self {
        Self {
            bytes: self.bytes + more.bytes,
            entries: self.entries + more.entries,
            commits: self.commits + more.commits,
        }
    }
}

/// What a row is routed to: one of the caller's, numbered from zero.
pub(super) type Target = usize;

/// A row's offset in the upper half, and in the lower one of the tags below or a target.
#[derive(Clone, Copy)]
struct Entry(u64);

/// The tags of a commit row say how far [`Commit::save_once`] has got.
const UNSAVED: u32 = 1;
const SAVING: u32 = 2;
const SAVED: u32 = 3;
/// Its writer panicked.
const ABANDONED: u32 = 4;
const FIRST_TARGET: u32 = 5;

const COMMIT_ROW_LEN: usize = 2;

impl Entry {
    #[inline]
    fn new(offset: usize, tag: u32) -> Self {
        Self((offset as u64) << u32::BITS | u64::from(tag))
    }

    #[inline]
    fn offset(self) -> usize {
        (self.0 >> u32::BITS) as usize
    }

    #[inline]
    fn tag(self) -> u32 {
        self.0 as u32
    }

    /// `None` for a commit row.
    #[inline]
    fn target(self) -> Option<Target> {
        self.tag().checked_sub(FIRST_TARGET).map(|target| target as Target)
    }

    #[inline]
    fn once_stored(slot: &AtomicU64) -> Self {
        Self(wait_until(|| Some(slot.load(Acquire)).filter(|&entry| entry != 0)))
    }
}

/// The alignment keeps its fields, which are only read, off the cache line of its reference count.
#[repr(align(64))]
pub(super) struct Slab<C> {
    pub context: C,
    pub capacity: Mark,
    /// Owns the memory, which is reached only through `start`.
    memory: Vec<u8>,
    start: *mut u8,
    entries: Box<[AtomicU64]>,
}

// SAFETY: `start` points into `memory`. Each byte is written by one reservation, and read only after its entries.
unsafe impl<C: Send> Send for Slab<C> {}
// SAFETY: as above.
unsafe impl<C: Sync> Sync for Slab<C> {}

/// The one right to reserve in a slab. Dropping it waits until every reservation has been filled.
#[repr(C)]
pub(super) struct Owner<C> {
    slab: Arc<Slab<C>>,
    end: Mark,
}

/// A writer's place, which it must fill.
#[must_use]
pub(super) struct Reservation<C> {
    /// Not counted, which spares the writers a cache line that they would all have to write.
    slab: ManuallyDrop<Arc<Slab<C>>>,
    start: Mark,
    end: Mark,
}

/// A slab's commits up to a mark.
pub(super) struct Prefix<C> {
    pub slab: Arc<Slab<C>>,
    end: Mark,
}

/// Whole commits that have been filled.
pub(super) struct Filled<'a> {
    /// How many of the slab's commits come before them.
    skipped: u32,
    offset: usize,
    bytes: &'a [u8],
    entries: &'a [AtomicU64],
    /// Bit `target % 64` is set if any row has that target.
    targets: u64,
}

/// A row with its place in the order.
pub(super) struct Routed<'a> {
    pub row: Row<'a>,
    /// The slab's first commit is 1.
    pub commit: u32,
    pub offset: u32,
}

pub(super) struct Commit<'a> {
    /// The slab's first is 1.
    pub number: u32,
    pub offset: usize,
    pub bytes: &'a [u8],
    entry: &'a AtomicU64,
}

impl<C> Slab<C> {
    /// Otherwise `memory` has only capacity.
    #[inline]
    fn is_adopted(&self) -> bool {
        !self.memory.is_empty()
    }

    /// How many of the rows that it has adopted have no entry yet. Their one writer stores those in order.
    pub fn rows_to_route(&self) -> usize {
        let entries = if self.is_adopted() { &self.entries[..] } else { &[] };
        entries.len() - entries.partition_point(|slot| slot.load(Relaxed) != 0)
    }

    /// # Safety
    /// Every byte in `range` must have been written, and that must happen before this.
    #[inline]
    unsafe fn bytes(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: the bytes are within `memory`, and nobody writes them again.
        unsafe { slice::from_raw_parts(self.start.add(range.start), range.len()) }
    }
}

impl<C> Owner<C> {
    pub fn with_capacity(capacity: Mark, context: C) -> Self {
        Self::of(Vec::with_capacity(capacity.bytes as usize), capacity, context)
    }

    /// A slab of just these rows, which need not be copied. The reservation has only to route them.
    pub fn adopt(rows: Vec<u8>, size: Mark, context: C) -> (Self, Reservation<C>) {
        assert_eq!(rows.len(), size.bytes as usize);
        let mut owner = Self::of(rows, size, context);
        let reservation = owner.reserve(size).expect("the slab is of that size");
        (owner, reservation)
    }

    fn of(mut memory: Vec<u8>, capacity: Mark, context: C) -> Self {
        // A long list comes from the kernel untouched, so this takes no time for each row.
        // SAFETY: zeros are a valid atomic.
        let entries = unsafe { Box::new_zeroed_slice(capacity.entries as usize).assume_init() };
        let slab = Slab { context, capacity, start: memory.as_mut_ptr(), memory, entries };
        Self { slab: Arc::new(slab), end: Mark::default() }
    }

    #[inline]
    pub fn context(&self) -> &C {
        &self.slab.context
    }

    #[inline]
    pub fn end(&self) -> Mark {
        self.end
    }

    #[inline]
    pub fn reserve(&mut self, size: Mark) -> Option<Reservation<C>> {
        let (start, capacity) = (self.end, self.slab.capacity);
        let fits = size.bytes <= capacity.bytes - start.bytes
            && (1..=capacity.entries - start.entries).contains(&size.entries)
            && size.commits <= capacity.commits - start.commits;
        if !fits {
            return None;
        }
        self.end = start + size;
        // SAFETY: the copy is never dropped. It is last used to store the reservation's last entry, and this owner
        // keeps its own count until it has seen that.
        let slab = ManuallyDrop::new(unsafe { ptr::read(&self.slab) });
        Some(Reservation { slab, start, end: self.end })
    }

    pub fn prefix(&self) -> Prefix<C> {
        Prefix { slab: self.slab.clone(), end: self.end }
    }

    pub fn rows_to_route(&self) -> usize {
        self.slab.rows_to_route()
    }

    /// All of its rows. Those that were adopted are there before they have been routed.
    pub fn bytes(&self) -> &[u8] {
        if self.slab.is_adopted() { &self.slab.memory } else { self.after(0).bytes }
    }

    /// As [`Prefix::after`].
    pub fn after(&self, skipped: u32) -> Filled<'_> {
        Filled::of(&self.slab, skipped, self.end)
    }
}

impl<C> Drop for Owner<C> {
    fn drop(&mut self) {
        self.slab.entries[..self.end.entries as usize].iter().for_each(|slot| _ = Entry::once_stored(slot));
    }
}

impl<C> Reservation<C> {
    #[inline]
    pub fn context(&self) -> &C {
        &self.slab.context
    }

    pub fn is_adopted(&self) -> bool {
        self.slab.is_adopted()
    }

    /// Up to its own last commit.
    #[inline]
    pub fn prefix(&self) -> Prefix<C> {
        Prefix { slab: Arc::clone(&self.slab), end: self.end }
    }

    /// Copies in the rows that it was reserved for, unless they were adopted, and routes them.
    #[inline]
    pub fn fill(mut self, rows: &[u8], route: impl Fn(&C, Row<'_>) -> Target) {
        let slab = &**self.slab;
        let range = self.start.bytes as usize..self.end.bytes as usize;
        if !slab.is_adopted() {
            assert_eq!(rows.len(), range.len());
            // SAFETY: the range is within the capacity, and is this reservation's alone. Nobody reads it yet.
            unsafe { ptr::copy_nonoverlapping(rows.as_ptr(), slab.start.add(range.start), rows.len()) };
        }
        // SAFETY: they were adopted, or have just been copied.
        let mut rest = unsafe { slab.bytes(range.clone()) };
        let slots = &slab.entries[self.start.entries as usize..self.end.entries as usize];
        for (position, slot) in slots.iter().enumerate() {
            let offset = range.end - rest.len();
            #[cfg(all(test, loom))]
            crate::base::sync::note_write(rest.as_ptr());
            let row = Row::take(&mut rest).expect("rows are checked when they are read from disk");
            let is_commit = row.kind == Kind::Commit;
            assert!(position + 1 < slots.len() || (is_commit && rest.is_empty()), "the sizes were counted");
            let tag = if is_commit { UNSAVED } else { FIRST_TARGET + route(&slab.context, row) as u32 };
            self.start.entries += 1;
            slot.store(Entry::new(offset, tag).0, Release);
        }
    }
}

impl<C> Drop for Reservation<C> {
    /// Nobody is left waiting for a writer that has panicked.
    #[inline]
    fn drop(&mut self) {
        for position in self.start.entries..self.end.entries {
            self.slab.entries[position as usize].store(Entry::new(0, ABANDONED).0, Release);
        }
    }
}

impl<C> Prefix<C> {
    pub fn commits(&self) -> u32 {
        self.end.commits
    }

    /// Waits for the commits that follow the slab's first `skipped`.
    #[inline]
    pub fn after(&self, skipped: u32) -> Filled<'_> {
        Filled::of(&self.slab, skipped, self.end)
    }
}

impl<'a> Filled<'a> {
    /// Goes back from the end, so that its cost does not depend on how much is skipped.
    #[inline]
    fn of<C>(slab: &'a Slab<C>, skipped: u32, end: Mark) -> Self {
        let entries = &slab.entries[..end.entries as usize];
        let (mut first, mut offset, mut targets) = (entries.len(), end.bytes as usize, 0);
        let mut commits_left = end.commits.saturating_sub(skipped);
        while first > 0 {
            let entry = Entry::once_stored(&entries[first - 1]);
            assert!(entry.tag() != ABANDONED, "a writer panicked before it had filled its place");
            match entry.target() {
                Some(target) => targets |= 1 << (target % u64::BITS as usize),
                None if commits_left == 0 => break,
                None => commits_left -= 1,
            }
            (first, offset) = (first - 1, entry.offset());
        }
        // SAFETY: each of these bytes is in a row whose entry has been loaded, and was written before that was stored.
        let bytes = unsafe { slab.bytes(offset..end.bytes as usize) };
        Self { skipped, offset, bytes, entries: &entries[first..], targets }
    }

    /// Those below `count` that may have rows.
    #[inline]
    pub fn targets(&self, count: usize) -> impl Iterator<Item = Target> + use<> {
        let mut bits = self.targets;
        let next_bit = move || {
            let bit = (bits != 0).then(|| bits.trailing_zeros() as Target)?;
            bits &= bits - 1;
            Some(bit)
        };
        std::iter::from_fn(next_bit).flat_map(move |bit| (bit..count).step_by(u64::BITS as usize))
    }

    #[inline]
    pub fn rows_for(&self, target: Target) -> impl Iterator<Item = Routed<'a>> {
        self.rows_where(move |entry| entry.target() == Some(target))
    }

    /// Commit rows included.
    pub fn rows(&self) -> impl Iterator<Item = Routed<'a>> {
        self.rows_where(|_| true)
    }

    #[inline]
    fn rows_where(&self, is_wanted: impl Fn(Entry) -> bool) -> impl Iterator<Item = Routed<'a>> {
        let mut next_commit = self.skipped + 1;
        self.entries.iter().filter_map(move |slot| {
            let (entry, commit) = (Entry(slot.load(Relaxed)), next_commit);
            next_commit += u32::from(entry.target().is_none());
            is_wanted(entry).then(|| {
                #[cfg(all(test, loom))]
                crate::base::sync::note_read(&self.bytes[entry.offset() - self.offset]);
                let row = Row::at(self.bytes, entry.offset() - self.offset);
                Routed { row, commit, offset: entry.offset() as u32 }
            })
        })
    }

    #[inline]
    pub fn commits(&self) -> impl Iterator<Item = Commit<'a>> {
        let (mut number, mut start) = (self.skipped, self.offset);
        self.entries.iter().filter_map(move |slot| {
            let entry = Some(Entry(slot.load(Relaxed))).filter(|entry| entry.target().is_none())?;
            let offset = std::mem::replace(&mut start, entry.offset() + COMMIT_ROW_LEN);
            number += 1;
            Some(Commit {
                number,
                offset,
                bytes: &self.bytes[offset - self.offset..start - self.offset],
                entry: slot,
            })
        })
    }
}

impl Commit<'_> {
    /// Runs `save` unless some thread has done so with success, and waits for one that is at it.
    /// Says whether the commit has been saved.
    #[inline]
    pub fn save_once(&self, save: impl FnOnce() -> bool) -> bool {
        let offset = self.offset + self.bytes.len() - COMMIT_ROW_LEN;
        let [unsaved, saving, saved] = [UNSAVED, SAVING, SAVED].map(|tag| Entry::new(offset, tag).0);
        let is_ours = wait_until(|| match self.entry.load(Acquire) {
            entry if entry == saved => Some(false),
            entry if entry == saving => None,
            _ => self.entry.compare_exchange(unsaved, saving, Acquire, Relaxed).ok().map(|_| true),
        });
        if !is_ours {
            return true;
        }
        let is_saved = save();
        self.entry.store(if is_saved { saved } else { unsaved }, Release);
        is_saved
    }
}

#[cfg(all(test, loom))]
mod models;
#[cfg(all(test, not(loom)))]
mod tests;
