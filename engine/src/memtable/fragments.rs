//! An index of range tombstones that can be searched as it was after any number of them.
//!
//! The tombstones' edges cut the key space into *fragments*, each with at most one newest tombstone over it.
//! The edges are a skip list. A new tombstone links in its own two and unlinks those between them:
//!
//! ```text
//! epoch 1   ──a━━━━1━━━━d───────────────
//! epoch 2   ──a━━━━1━━━━d────f━━2━━h────
//! epoch 3   ──a━1━b━━━━━━3━━━━━━g━2h────     d and f are unlinked, but not at epochs 1 and 2
//! ```
//!
//! Links remember where they pointed, so a reader at an older epoch follows the list of that time. A tombstone
//! changes few links however many others it covers, so it takes constant memory. Its time is logarithmic
//! when amortised: it steps over the edges that it unlinks, and each is unlinked once.

use super::{
    arena::WriteOrder,
    link::{Epoch, Link, LinkHistory},
};
use crate::base::{Direction, KeyRange, Seq, head, key_hash};
use append_only_vec::AppendOnlyVec;
use std::{
    cmp::Ordering,
    sync::atomic::{
        AtomicU32,
        Ordering::{Acquire, Release},
    },
};

/// Each level has a quarter of the edges of the one below, so this is enough for a million.
const LEVELS: usize = 10;
/// The target of the last link of a level. No link leads to this cell, which begins the lowest level.
const END_OF_LEVEL: u32 = 0;

/// What a range delete leaves.
#[derive(Clone, Debug)]
pub(crate) struct RangeTombstone {
    pub range: KeyRange,
    pub order: WriteOrder,
}

/// Keys that all have the same newest tombstone over them, or none.
pub(super) struct Fragment<'a> {
    pub start: &'a [u8],
    pub end: &'a [u8],
    pub deleted: Option<WriteOrder>,
}

/// It has one writer, and readers take no lock.
pub(super) struct Fragments {
    /// Oldest first.
    records: AppendOnlyVec<Record>,
    /// An edge has a cell for each of its levels, in a row from the lowest. The first cells begin the levels.
    cells: AppendOnlyVec<Cell>,
    history: LinkHistory,
    /// How many tombstones are wholly linked in.
    epoch: AtomicU32,
}

struct Record {
    tombstone: RangeTombstone,
    /// The position of the tombstone over the fragment that begins at this one's end.
    beyond: Option<u32>,
}

struct Cell {
    head: Head,
    edge: Edge,
    next: Link,
}

/// The start or the end of the tombstone at a position.
#[derive(Clone, Copy)]
struct Edge(u32);

impl Edge {
    fn start_of(position: u32) -> Self {
        Self(2 * position)
    }

    fn end_of(position: u32) -> Self {
        Self(2 * position + 1)
    }

    fn position(self) -> u32 {
        self.0 / 2
    }

    fn is_start(self) -> bool {
        self.0.is_multiple_of(2)
    }

    fn levels(self) -> usize {
        (1 + key_hash(&self.0.to_le_bytes()).trailing_zeros() as usize / 2).min(LEVELS)
    }
}

/// The first sixteen bytes of a key, which decide most comparisons. A `u128` would pad a cell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head(u64, u64);

impl Head {
    fn of(key: &[u8]) -> Self {
        Self(head(key, 0), head(key, 8))
    }
}

impl Fragments {
    pub fn new() -> Self {
        let cells = AppendOnlyVec::new();
        for _ in 0..LEVELS {
            // Their keys are never looked at.
            cells.push(Cell { head: Head(0, 0), edge: Edge(0), next: Link::new(END_OF_LEVEL, 0) });
        }
        Self { records: AppendOnlyVec::new(), cells, history: LinkHistory::default(), epoch: 0.into() }
    }

    /// How many tombstones a reader at `seq` sees.
    #[inline]
    pub fn epoch_at(&self, seq: Seq) -> Epoch {
        let is_seen = |position| self.tombstone(position).order.seq <= seq;
        let (mut low, mut high) = (0, self.epoch.load(Acquire));
        if high == 0 || is_seen(high - 1) {
            return high;
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_seen(middle) { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub fn tombstone(&self, position: u32) -> &RangeTombstone {
        &self.records[position as usize].tombstone
    }

    /// Adds a tombstone that is newer than the rest.
    pub fn push(&self, tombstone: RangeTombstone) {
        let position = self.epoch.load(Acquire);
        let (old_epoch, new_epoch) = (position, position + 1);
        let KeyRange { start, end } = &tombstone.range;
        debug_assert!(start < end);
        debug_assert!(position == 0 || self.tombstone(position - 1).order < tombstone.order);

        // On each level, the cells after `before` and up to `through` are unlinked.
        let before = self.search(start, Ordering::is_lt, old_epoch);
        let end_head = Head::of(end);
        let through = before.map(|cell| self.walk(cell, end, end_head, Ordering::is_le, old_epoch));
        let mut next = through.map(|cell| self.next(cell, old_epoch));
        let beyond = self.tombstone_from(through[0]);
        self.records.push(Record { tombstone, beyond });

        for edge in [Edge::end_of(position), Edge::start_of(position)] {
            let head = Head::of(self.key(edge));
            for next in &mut next[..edge.levels()] {
                *next = self.cells.push(Cell { head, edge, next: Link::new(*next, new_epoch) }) as u32;
            }
        }
        for (cell, next) in before.into_iter().zip(next) {
            self.cell(cell).next.set(next, new_epoch, &self.history);
        }
        self.epoch.store(new_epoch, Release);
    }

    /// The newest tombstone over `key`.
    #[inline]
    pub fn covering(&self, key: &[u8], epoch: Epoch) -> Option<WriteOrder> {
        let position = self.tombstone_from(self.search(key, Ordering::is_le, epoch)[0])?;
        Some(self.tombstone(position).order)
    }

    /// The fragment in which a scan from `key` begins. Going forward, that is the key's own.
    pub fn find(&self, key: &[u8], direction: Direction, epoch: Epoch) -> Fragment<'_> {
        let path = match direction {
            Direction::Forward => self.search(key, Ordering::is_le, epoch),
            Direction::Backward => self.search(key, Ordering::is_lt, epoch),
        };
        self.fragment(path[0], epoch)
    }

    /// The fragments in ascending order, from the one that holds `key`.
    pub fn ascending_from(&self, key: &[u8], epoch: Epoch) -> impl Iterator<Item = Fragment<'_>> + use<'_> {
        let first = self.search(key, Ordering::is_le, epoch)[0];
        let following = move |&cell: &u32| Some(self.next(cell, epoch)).filter(|&next| next != END_OF_LEVEL);
        std::iter::successors(Some(first), following).map(move |cell| self.fragment(cell, epoch))
    }

    /// On each level, the last cell whose key `passes` when it is compared with `key`.
    #[inline]
    fn search(&self, key: &[u8], passes: impl Fn(Ordering) -> bool, epoch: Epoch) -> [u32; LEVELS] {
        let head = Head::of(key);
        let mut path = [0; LEVELS];
        let mut above = LEVELS as u32;
        for level in (0..LEVELS).rev() {
            path[level] = self.walk(above - 1, key, head, &passes, epoch);
            above = path[level];
        }
        path
    }

    /// As [`search`](Self::search), along the level of `cell`.
    #[inline]
    fn walk(
        &self,
        mut cell: u32,
        key: &[u8],
        head: Head,
        passes: impl Fn(Ordering) -> bool,
        epoch: Epoch,
    ) -> u32 {
        loop {
            let next = self.next(cell, epoch);
            if next == END_OF_LEVEL {
                return cell;
            }
            let candidate = self.cell(next);
            if !passes(candidate.head.cmp(&head).then_with(|| self.key(candidate.edge).cmp(key))) {
                return cell;
            }
            cell = next;
        }
    }

    /// The fragment that begins at a cell of the lowest level.
    #[inline]
    fn fragment(&self, cell: u32, epoch: Epoch) -> Fragment<'_> {
        let key = |cell| self.edge(cell).map(|edge| self.key(edge));
        Fragment {
            start: key(cell).unwrap_or_default(),
            end: key(self.next(cell, epoch)).unwrap_or(KeyRange::END),
            deleted: self.tombstone_from(cell).map(|position| self.tombstone(position).order),
        }
    }

    /// The position of the tombstone over the fragment that begins at a cell.
    fn tombstone_from(&self, cell: u32) -> Option<u32> {
        let edge = self.edge(cell)?;
        if edge.is_start() { Some(edge.position()) } else { self.records[edge.position() as usize].beyond }
    }

    /// The cells that begin the levels have none.
    fn edge(&self, cell: u32) -> Option<Edge> {
        (cell as usize >= LEVELS).then(|| self.cell(cell).edge)
    }

    fn key(&self, edge: Edge) -> &[u8] {
        let range = &self.tombstone(edge.position()).range;
        if edge.is_start() { &range.start } else { &range.end }
    }

    #[inline]
    fn cell(&self, cell: u32) -> &Cell {
        &self.cells[cell as usize]
    }

    #[inline]
    fn next(&self, cell: u32, epoch: Epoch) -> u32 {
        self.cell(cell).next.get(epoch, &self.history)
    }

    #[cfg(test)]
    pub fn size(&self) -> usize {
        self.records.len() * size_of::<Record>() + self.cells.len() * size_of::<Cell>() + self.history.size()
    }
}
