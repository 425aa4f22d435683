//! Merging a view's memtables and layers into one sorted stream.
//!
//! A scan goes span by span. A span lies within one vnode and crosses the edge of no range delete, so
//! each source counts for all of it or for none: erased rows are left out without being read.

use super::{Content, ReadState, source::Source};
use crate::{
    base::{AsOf, Direction, KeyRange, Result, Seq, Timestamp, Value, common_prefix, head},
    cache::Claim,
    format::row::{Kind, Row},
    io::Lane,
    memtable::MemtableCursor,
    run::RunCursor,
};
use smallvec::SmallVec;
use std::{borrow::Cow, cmp::Ordering, sync::Arc};

/// Work is counted in ticks. Choosing between sources for a row takes one, and merging a row this many.
const ROW: u64 = 16;
/// Seeking in one more run.
const SEEK: u64 = 8 * ROW;
/// Stepping over a dead row.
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
struct Contender {
    /// Sixteen bytes of the row's key, as a number that ascends in the direction of the scan.
    head: u128,
    source: usize,
    /// The row is a put with its value in place and no deadline.
    is_plain: bool,
}

pub(crate) struct Scan {
    /// Newest first.
    sources: Vec<Source>,
    /// In the order of their rows; of equal keys, the newest first. The first is on the current row.
    contenders: SmallVec<[Contender; 4]>,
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
    /// Not yet reported: work that a merge would spare, in ticks.
    wasted: u64,
    /// Not yet reported: dead rows stepped over, by generation.
    skipped: SmallVec<[u64; 2]>,
}

impl Scan {
    /// A scan with no rows until it is told to [`seek`](Self::seek).
    pub fn new(read_state: Arc<ReadState>, (seq, time): (Seq, Timestamp), purpose: Purpose) -> Self {
        Self {
            sources: Vec::new(),
            contenders: SmallVec::new(),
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
        self.contenders.clear();
        (self.remaining, self.direction) = (range, direction);
    }

    /// The current row as it is stored: with any deadline, and for a large value only a reference.
    #[inline]
    pub fn row(&self) -> Row<'_> {
        self.row_of(self.contenders[0])
    }

    #[inline]
    fn row_of(&self, contender: Contender) -> Row<'_> {
        self.sources[contender.source].row(self.seq).expect("a contender is on a row")
    }

    /// The current row's value, if that is in a blob file.
    pub async fn read_blob(&self, lane: &Lane) -> Result<Option<Value>> {
        let Some(blob) = self.row().blob() else { return Ok(None) };
        let run = self.sources[self.contenders[0].source].run().expect("only runs refer to blobs");
        run.read_blob(lane, blob, self.claim()).await.map(Some)
    }

    /// The current row's value, wherever it is.
    pub async fn value(&self, lane: &Lane) -> Result<Cow<'_, [u8]>> {
        Ok(self
            .read_blob(lane)
            .await?
            .map_or(Cow::Borrowed(self.row().plain().value), |blob| Cow::Owned(blob.into())))
    }

    fn claim(&self) -> Claim {
        if self.purpose == Purpose::Read { Claim::Normal } else { Claim::None }
    }

    /// Moves to the next row if that is a plain value which takes no loading and no breaking of ties, as most are.
    #[inline]
    pub fn next_in_block(&mut self) -> bool {
        let contenders = &mut *self.contenders;
        let Some((&mut first, others)) = contenders.split_first_mut() else { return false };
        let Source::Run(cursor) = &mut self.sources[first.source] else { return false };
        let Some(row) = cursor.row_ahead(1).filter(|row| row.kind == Kind::Put) else { return false };
        if let Some(second) = others.first() {
            let head = head_of(row.key, self.shared, self.direction);
            let place = others.iter().take_while(|other| other.head < head).count();
            let is_tied =
                second.head == first.head || others.get(place).is_some_and(|other| other.head == head);
            if is_tied || (place > 0 && !second.is_plain) {
                return false;
            }
            (0..place).for_each(|at| contenders[at] = contenders[at + 1]);
            contenders[place] = Contender { head, is_plain: true, ..first };
            self.wasted += 1;
        }
        cursor.advance();
        true
    }

    /// Moves to the next row, and says whether there is one.
    pub async fn next(&mut self, lane: &Lane) -> Result<bool> {
        loop {
            if !self.contenders.is_empty() {
                // Older rows of the current key go first, while the key is still at hand.
                while self.contenders.len() > 1 && self.compare_keys(0, 1).is_eq() {
                    self.wasted += SKIP;
                    self.sources[self.contenders[1].source].advance();
                    while !self.place(1) {
                        self.sources[self.contenders[1].source].load(lane).await?;
                    }
                }
                self.sources[self.contenders[0].source].advance();
                while !self.place(0) {
                    self.sources[self.contenders[0].source].load(lane).await?;
                }
            }
            while self.contenders.is_empty() {
                if self.remaining.is_empty() {
                    return Ok(false);
                }
                self.open_span();
                for source in 0..self.sources.len() {
                    self.contenders.insert(0, Contender { source, ..Contender::default() });
                    while !self.place(0) {
                        self.sources[source].load(lane).await?;
                    }
                }
            }
            if self.purpose == Purpose::Compaction
                || self.contenders[0].is_plain
                || !self.row().is_dead(|| self.time)
            {
                self.wasted += u64::from(self.contenders.len() > 1);
                return Ok(true);
            }
            self.count_dead_row(self.contenders[0].source);
        }
    }

    /// Puts a contender whose source has moved in its new place among those after it, or drops it if the
    /// source has ended. Returns false if the source has to be loaded first.
    #[inline]
    fn place(&mut self, mut at: usize) -> bool {
        let source = self.contenders[at].source;
        self.contenders[at] = loop {
            if let Some(row) = self.sources[source].row(self.seq) {
                let head = head_of(row.key, self.shared, self.direction);
                break Contender { head, source, is_plain: row.kind == Kind::Put };
            } else if self.sources[source].needs_load() {
                return false;
            } else if !self.sources[source].is_on_key() {
                self.contenders.remove(at);
                return true;
            }
            self.count_dead_row(source);
            self.sources[source].advance();
        };
        while let Some(next) = self.contenders.get(at + 1)
            && self.compare_keys(at, at + 1).then(source.cmp(&next.source)).is_gt()
        {
            self.contenders.swap(at, at + 1);
            at += 1;
        }
        true
    }

    /// Compares two contenders' keys in the direction of the scan.
    #[inline]
    fn compare_keys(&self, a: usize, b: usize) -> Ordering {
        let (a, b) = (self.contenders[a], self.contenders[b]);
        a.head.cmp(&b.head).then_with(|| {
            let order = self.row_of(a).key.cmp(self.row_of(b).key);
            if self.direction == Direction::Forward { order } else { order.reverse() }
        })
    }

    fn open_span(&mut self) {
        self.report();
        self.sources.clear();
        let (read_state, direction, mut span) = (&*self.read_state, self.direction, self.remaining.clone());
        self.vnode = read_state.version.ring.narrow(&mut span, direction);

        // From the newest down, until something erases all that is older.
        let mut memtables = SmallVec::<[_; 2]>::new();
        let mut layers = &read_state.version.vnodes[self.vnode].layers[..];
        for generation in &read_state.generations {
            let owner = generation.ring.owner(generation.ring.narrow(&mut span, direction));
            let deleted = generation
                .range_tombstones()
                .as_ref()
                .and_then(|range_tombstones| range_tombstones.narrow(&mut span, direction, self.seq));
            memtables.push((generation.memtable(owner), deleted));
            if deleted.is_some() {
                layers = &[];
                break;
            }
        }
        let hidden = layers
            .iter()
            .rposition(|layer| layer.deleted().is_some_and(|deleted| deleted.narrow(&mut span, direction)));

        for (generation, (memtable, deleted)) in memtables.into_iter().enumerate() {
            let cursor = MemtableCursor::new(memtable.clone(), span.clone(), direction);
            self.sources.push(Source::Memtable { cursor, generation, deleted });
        }
        let (memtables, claim) = (self.sources.len(), self.claim());
        for layer in layers[hidden.unwrap_or(0)..].iter().rev() {
            if let Content::Rows(slice) = &layer.content
                && let Some(range) = slice.part.range.intersection(&span)
            {
                self.sources.push(Source::Run(RunCursor::new(slice.run.clone(), range, direction, claim)));
            }
        }
        self.wasted += SEEK * (self.sources.len() - memtables).saturating_sub(1) as u64;
        self.shared = common_prefix(&span.start, &span.end);
        match direction {
            Direction::Forward => self.remaining.start = span.end,
            Direction::Backward => self.remaining.end = span.start,
        }
    }

    fn count_dead_row(&mut self, source: usize) {
        match self.sources[source] {
            Source::Memtable { generation, .. } => self.skipped[generation] += 1,
            Source::Run(_) => self.wasted += SKIP,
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
