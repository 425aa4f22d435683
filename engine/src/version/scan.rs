//! A merging iterator over a read state's memtables and layers.
//!
//! A scan goes span by span. A span lies within one vnode of the version and of each generation, and has one
//! cursor for each source. When a source's row is the next of all and a newer range tombstone hides it, that
//! cursor skips to the tombstone's far edge. So a small tombstone costs about a row, and the rows under a
//! large one are not read.

use super::{
    ReadState,
    cover::{Cover, Holder, Tombstones},
    source::{Clearance, Cursor, Source},
};
use crate::{
    base::{AsOf, Direction, KeyRange, Result, Seq, Timestamp, Value, after, common_prefix, head},
    cache::Priority,
    format::row::{Kind, Row},
    io::Lane,
    memtable::MemtableCursor,
    run::RunCursor,
};
use smallvec::SmallVec;
use std::{borrow::Cow, cmp::Ordering, sync::Arc};

/// Work is counted in ticks. Choosing between sources for a row takes one, and compacting a row this many.
const ROW: u64 = 16;
/// Seeking in one more run.
const SEEK: u64 = 8 * ROW;
/// Stepping over a dead row or a range tombstone.
const SKIP: u64 = ROW / 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Gives live rows, and fills the cache.
    Read,
    /// Gives tombstones and expired rows too, and leaves the cache as it is.
    Compaction,
}

/// A source that is on a row.
#[derive(Clone, Copy, Default)]
struct Candidate {
    /// Sixteen bytes of the row's key, as a number that ascends in the direction of the scan.
    head: u128,
    source: usize,
    /// The row is a put with its value in place and no deadline, and no range tombstone hides it.
    is_plain: bool,
}

pub(crate) struct Scan {
    /// Newest first.
    sources: Vec<Source>,
    /// In the order of their rows; of equal keys, the newest first. The first is on the current row.
    candidates: SmallVec<[Candidate; 4]>,
    span: KeyRange,
    /// The keys beyond the current span.
    remaining: KeyRange,
    direction: Direction,
    /// How many bytes the keys of the current span share. Heads begin after them.
    shared: usize,
    read_state: Arc<ReadState>,
    seq: Seq,
    time: Timestamp,
    purpose: Purpose,
    vnode: usize,
    /// Not yet reported: work that a compaction would spare, in ticks.
    wasted: u64,
    /// Not yet reported: dead rows stepped over, by generation.
    skipped: SmallVec<[u64; 2]>,
}

impl Scan {
    /// A scan with no rows until it is told to [`seek`](Self::seek).
    pub fn new(read_state: Arc<ReadState>, (seq, time): (Seq, Timestamp), purpose: Purpose) -> Self {
        Self {
            sources: Vec::new(),
            candidates: SmallVec::new(),
            span: KeyRange::default(),
            remaining: KeyRange::default(),
            direction: Direction::Forward,
            shared: 0,
            skipped: SmallVec::from_elem(0, read_state.generations.len()),
            read_state,
            seq,
            time,
            purpose,
            vnode: 0,
            wasted: 0,
        }
    }

    /// Another scan of the same moment.
    pub fn fork(&self) -> Self {
        Self::new(self.read_state.clone(), (self.seq, self.time), self.purpose)
    }

    pub fn pin(&self) -> (&Arc<ReadState>, AsOf) {
        (&self.read_state, AsOf { seq: self.seq, time: Some(self.time) })
    }

    /// Starts over, before the first row of `range`. This also recovers from an error.
    pub fn seek(&mut self, range: KeyRange, direction: Direction) {
        self.candidates.clear();
        (self.remaining, self.direction) = (range, direction);
    }

    /// The current row as it is stored: with any deadline, and for a large value only a reference.
    #[inline]
    pub fn row(&self) -> Row<'_> {
        self.row_of(self.candidates[0])
    }

    #[inline]
    fn row_of(&self, candidate: Candidate) -> Row<'_> {
        self.sources[candidate.source].row(self.seq).expect("a candidate is on a row")
    }

    /// The current row's value, if that is in a blob file.
    pub async fn read_blob(&self, lane: &Lane) -> Result<Option<Value>> {
        let Some(blob) = self.row().blob() else { return Ok(None) };
        let run = self.sources[self.candidates[0].source].run().expect("only runs refer to blobs");
        run.read_blob(lane, blob, self.priority()).await.map(Some)
    }

    /// The current row's value, wherever it is.
    pub async fn value(&self, lane: &Lane) -> Result<Cow<'_, [u8]>> {
        Ok(self
            .read_blob(lane)
            .await?
            .map_or(Cow::Borrowed(self.row().plain().value), |blob| Cow::Owned(blob.into())))
    }

    fn priority(&self) -> Priority {
        if self.purpose == Purpose::Read { Priority::Normal } else { Priority::None }
    }

    /// Moves to the next row if that is a plain value which takes no loading and no breaking of ties, as most are.
    #[inline]
    pub fn next_in_block(&mut self) -> bool {
        let candidates = &mut *self.candidates;
        let Some((&mut first, others)) = candidates.split_first_mut() else { return false };
        let Source { cursor: Cursor::Run(cursor), clearance, .. } = &mut self.sources[first.source] else {
            return false;
        };
        let Some(row) = cursor.row_ahead(1) else { return false };
        if row.kind != Kind::Put || !clearance.reaches(row.key, self.direction) {
            return false;
        }
        if let Some(second) = others.first() {
            let head = head_of(row.key, self.shared, self.direction);
            let place = others.iter().take_while(|other| other.head < head).count();
            let is_tied =
                second.head == first.head || others.get(place).is_some_and(|other| other.head == head);
            if is_tied || (place > 0 && !second.is_plain) {
                return false;
            }
            for at in 0..place {
                candidates[at] = candidates[at + 1];
            }
            candidates[place] = Candidate { head, is_plain: true, ..first };
            self.wasted += 1;
        }
        cursor.advance();
        true
    }

    /// Moves to the next row, and says whether there is one.
    pub async fn next(&mut self, lane: &Lane) -> Result<bool> {
        loop {
            if !self.candidates.is_empty() {
                // Older rows of the current key go first, while the key is still at hand.
                while self.candidates.len() > 1 && self.compare_keys(0, 1).is_eq() {
                    self.wasted += SKIP;
                    self.sources[self.candidates[1].source].advance();
                    while !self.place(1) {
                        self.sources[self.candidates[1].source].load(lane).await?;
                    }
                }
                self.sources[self.candidates[0].source].advance();
                while !self.place(0) {
                    self.sources[self.candidates[0].source].load(lane).await?;
                }
            }
            // Until the first candidate is on a row that no range tombstone hides.
            loop {
                if self.candidates.is_empty() {
                    if self.remaining.is_empty() {
                        return Ok(false);
                    }
                    self.open_span();
                    for source in 0..self.sources.len() {
                        self.candidates.insert(0, Candidate { source, ..Candidate::default() });
                        while !self.place(0) {
                            self.sources[source].load(lane).await?;
                        }
                    }
                } else if !self.candidates[0].is_plain && self.skip_if_range_deleted() {
                    while !self.place(0) {
                        self.sources[self.candidates[0].source].load(lane).await?;
                    }
                } else {
                    break;
                }
            }
            debug_assert!(self.span.contains(self.row().key));
            debug_assert!((1..self.candidates.len()).all(|at| self.compare_keys(at - 1, at).is_le()));
            if self.purpose == Purpose::Compaction
                || self.candidates[0].is_plain
                || !self.row().is_dead(|| self.time)
            {
                self.wasted += u64::from(self.candidates.len() > 1);
                return Ok(true);
            }
            self.count_skip(self.sources[self.candidates[0].source].holder);
        }
    }

    /// If a range tombstone hides the first candidate's row, moves its source on and returns true. That
    /// tombstone hides the key in all older sources too, which find that out themselves.
    fn skip_if_range_deleted(&mut self) -> bool {
        let (first, direction) = (self.candidates[0].source, self.direction);
        let holder = self.sources[first].holder;
        let key = self.row().key;
        if !self.sources[first].clearance.reaches(key, direction) {
            let rest = match direction {
                Direction::Forward => KeyRange::new(key, &self.span.end),
                Direction::Backward => KeyRange::new(&self.span.start, &after(key)),
            };
            match self.tombstones().cover(holder, &rest, direction) {
                Cover::Hidden { span, by } => {
                    self.sources[first].skip_to(span.far_edge(direction));
                    self.count_skip(by);
                    return true;
                }
                Cover::Clear { span, deleted } => {
                    self.sources[first].clearance = Clearance::of(&span, deleted, &self.span, direction);
                }
            }
        }
        // Later entries may lie among those that their own generation hides, so each is stepped over.
        let is_deleted = self.sources[first].is_on_deleted_entry(self.seq);
        if is_deleted {
            self.sources[first].advance();
            self.count_skip(holder);
        }
        is_deleted
    }

    fn tombstones(&self) -> Tombstones<'_> {
        Tombstones { read_state: &self.read_state, vnode: self.vnode, seq: self.seq }
    }

    /// Puts a candidate whose source has moved in its new place among those after it, or drops it if the
    /// source has ended. Returns false if the source has to be loaded first.
    #[inline]
    fn place(&mut self, mut at: usize) -> bool {
        let source = self.candidates[at].source;
        self.candidates[at] = loop {
            if let Some(row) = self.sources[source].row(self.seq) {
                let head = head_of(row.key, self.shared, self.direction);
                let is_plain =
                    row.kind == Kind::Put && self.sources[source].clearance.shows(row.key, self.direction);
                break Candidate { head, source, is_plain };
            } else if self.sources[source].needs_load() {
                return false;
            } else if !self.sources[source].is_on_key() {
                self.candidates.remove(at);
                return true;
            }
            self.count_skip(self.sources[source].holder);
            self.sources[source].advance();
        };
        while let Some(next) = self.candidates.get(at + 1)
            && self.compare_keys(at, at + 1).then(source.cmp(&next.source)).is_gt()
        {
            self.candidates.swap(at, at + 1);
            at += 1;
        }
        true
    }

    /// Compares two candidates' keys in the direction of the scan.
    #[inline]
    fn compare_keys(&self, a: usize, b: usize) -> Ordering {
        let (a, b) = (self.candidates[a], self.candidates[b]);
        a.head.cmp(&b.head).then_with(|| {
            let order = self.row_of(a).key.cmp(self.row_of(b).key);
            if self.direction == Direction::Forward { order } else { order.reverse() }
        })
    }

    fn open_span(&mut self) {
        self.report();
        let (ReadState { generations, version, .. }, direction) = (&*self.read_state, self.direction);
        self.span = self.remaining.clone();
        self.vnode = version.ring.narrow(&mut self.span, direction);
        let owners: SmallVec<[_; 2]> = generations
            .iter()
            .map(|generation| generation.ring.owner(generation.ring.narrow(&mut self.span, direction)))
            .collect();
        self.remaining.skip_to(self.span.far_edge(direction), direction);
        self.shared = common_prefix(&self.span.start, &self.span.end);

        self.sources.clear();
        let has_tombstones = !self.tombstones().are_absent();
        let start = |scan: &Self, holder, range| match has_tombstones {
            true => scan.first_visible(holder, range),
            false => Some((range, Clearance::default())),
        };
        for (position, (generation, owner)) in generations.iter().zip(owners).enumerate() {
            let holder = Holder::Generation(position);
            if let Some((range, clearance)) = start(self, holder, self.span.clone()) {
                let cursor = MemtableCursor::new(generation.memtable(owner).clone(), range, direction);
                self.sources.push(Source { cursor: Cursor::Memtable(cursor), holder, clearance });
            }
        }
        let memtables = self.sources.len();
        for (height, layer) in version.vnodes[self.vnode].layers.iter().enumerate().rev() {
            let holder = Holder::Layer(height);
            if let Some(slice) = layer.slice()
                && let Some(range) = slice.part.range.intersection(&self.span)
                && let Some((range, clearance)) = start(self, holder, range)
            {
                let cursor = RunCursor::new(slice.run.clone(), range, direction, self.priority());
                self.sources.push(Source { cursor: Cursor::Run(cursor), holder, clearance });
            }
        }
        self.wasted += SEEK * (self.sources.len() - memtables).saturating_sub(1) as u64;
    }

    /// What is left of a source's range past any range tombstone at its edge, so that no cursor opens under one.
    fn first_visible(&self, holder: Holder, mut range: KeyRange) -> Option<(KeyRange, Clearance)> {
        let clearance = match self.tombstones().cover(holder, &range, self.direction) {
            Cover::Clear { span, deleted } => Clearance::of(&span, deleted, &range, self.direction),
            Cover::Hidden { span, .. } => {
                range.skip_to(span.far_edge(self.direction), self.direction);
                Clearance::ending_at(range.edge(self.direction))
            }
        };
        (!range.is_empty()).then_some((range, clearance))
    }

    /// Counts a dead row or a range tombstone that has been stepped over.
    fn count_skip(&mut self, holder: Holder) {
        match holder {
            Holder::Generation(position) => self.skipped[position] += 1,
            Holder::Layer(_) => self.wasted += SKIP,
        }
    }

    /// Tells the engine what this scan has had to wade through, so that it can clear the way.
    fn report(&mut self) {
        let wasted = std::mem::take(&mut self.wasted) / ROW;
        if wasted > 0 && self.purpose == Purpose::Read {
            self.read_state.note_waste(&self.read_state.version.vnodes[self.vnode], wasted);
        }
        for (generation, skipped) in self.read_state.generations.iter().zip(&mut self.skipped) {
            if *skipped > 0 {
                self.read_state.note_skipped(generation, std::mem::take(skipped));
            }
        }
    }
}

#[inline]
fn head_of(key: &[u8], shared: usize, direction: Direction) -> u128 {
    let head = u128::from(head(key, shared)) << 64 | u128::from(head(key, shared + 8));
    if direction == Direction::Forward { head } else { !head }
}

impl Drop for Scan {
    fn drop(&mut self) {
        self.report();
    }
}
