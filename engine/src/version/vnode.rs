use super::{
    Content, Horizon, Layer, RangeSet, Slice,
    layers::{Layers, slices},
};
use crate::{
    base::{AsOf, Key, KeyRange, Result, Seq},
    io::Lane,
    run::{Found, Run},
};
use std::sync::{Arc, atomic::AtomicU64};

/// No compaction is worth it to readers until they have [wasted](Vnode::wasted) this much.
pub(crate) const LEAST_WASTE: u64 = 1024;

/// Tombstones are dense if their range holds no more than this many rows for each, themselves included.
const ROWS_PER_DENSE_TOMBSTONE: u64 = 4;

/// A key range and all that is stored for it. It is the unit of compaction and of ownership.
#[derive(Clone)]
pub(crate) struct Vnode {
    pub range: KeyRange,
    pub layers: Layers,
    /// Dead logical bytes that sampled keys do not show, such as rows that were kept for snapshots. It is at
    /// least one whenever a run may hold dead rows for this vnode that nothing else accounts for.
    pub stale: u64,
    /// The logical bytes that range tombstones hide inside slices, or `None` until they have been applied.
    pub range_deleted_bytes: Option<u64>,
    /// The logical bytes flushed into it, halved at each flush.
    pub written: u64,
    /// The work that reads would have been spared by a full compaction, counted in rows compacted.
    pub wasted: Arc<AtomicU64>,
}

/// How much garbage a vnode may keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tolerance {
    /// A third of its bytes.
    UnderLoad,
    /// A sixth.
    AtRest,
}

/// The outcome of looking through a vnode's layers for a key.
pub(crate) struct Lookup<'a> {
    pub found: Option<(Found, &'a Run)>,
    pub runs_asked: u64,
}

/// A key at which a vnode could be split.
struct SplitPoint<'a> {
    key: &'a Key,
    /// An estimate of the vnode's logical bytes before it.
    bytes_before: u64,
}

impl Vnode {
    /// `layers` has the oldest first.
    pub fn new(range: KeyRange, layers: Vec<Layer>) -> Self {
        let layers = layers.into();
        Self { range, layers, stale: 0, range_deleted_bytes: None, written: 0, wasted: Arc::default() }
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        slices(&self.layers)
    }

    pub fn logical_bytes(&self) -> u64 {
        self.layers.summary().logical_bytes
    }

    pub fn rows(&self) -> u64 {
        self.layers.summary().rows
    }

    pub fn tombstones(&self) -> u64 {
        self.layers.summary().tombstones
    }

    fn mean_row_bytes(&self) -> u64 {
        (self.logical_bytes() / self.rows().max(1)).max(1)
    }

    /// Looks for a key in the layers whose last commit is `oldest` or later.
    #[inline]
    pub async fn find(
        &self,
        lane: &Lane,
        key: &[u8],
        hash: u64,
        at: AsOf,
        oldest: Seq,
    ) -> Result<Lookup<'_>> {
        let mut runs_asked = 0;
        for (height, layer) in self.layers.iter().enumerate().rev() {
            match &layer.content {
                _ if layer.last_commit < oldest => break,
                Content::Rows(Slice { run, part }) if part.range.contains(key) => {
                    runs_asked += 1;
                    if let Some(found) = run.get(lane, (key, hash), at, height == 0).await? {
                        return Ok(Lookup { found: Some((found, run)), runs_asked });
                    }
                }
                Content::RangeTombstones(deleted) if deleted.contains(key) => break,
                _ => {}
            }
        }
        Ok(Lookup { found: None, runs_asked })
    }

    /// An estimate of the logical bytes that a full compaction would drop.
    pub fn garbage(&self) -> u64 {
        let sampled = self.layers.summary().dead_bytes + self.range_deleted_bytes.unwrap_or(0);
        // A small vnode has few sampled keys. Half a row for each tombstone is the backstop.
        self.stale + sampled.max(self.tombstones() * self.mean_row_bytes().div_ceil(2))
    }

    pub fn expired_bytes(&self, horizon: &Horizon) -> u64 {
        self.slices().map(|slice| slice.expired_bytes(horizon)).sum()
    }

    /// Whether a full compaction is due for the space that it would free, `expired` bytes included.
    pub fn has_too_much_garbage(&self, tolerance: Tolerance, expired: u64) -> bool {
        let tolerated = match tolerance {
            Tolerance::UnderLoad => self.logical_bytes() / 3,
            Tolerance::AtRest => self.logical_bytes() / 6,
        };
        self.garbage() + expired > tolerated
    }

    /// If it has too many small range tombstones: the first input of a compaction that expands them.
    pub fn first_to_expand(&self) -> Option<usize> {
        self.layers.summary().first_to_expand
    }

    /// A small part of the vnode in which most rows have been deleted, as at the head of a queue. Cut off and
    /// compacted alone, it costs next to nothing. `slack` is the error in estimates of logical bytes.
    pub(super) fn dense_tombstones(&self, slack: u64) -> Option<&KeyRange> {
        let dense = self.layers.summary().dense_tombstones.as_ref()?;
        let most_bytes = ROWS_PER_DENSE_TOMBSTONE * dense.tombstones * self.mean_row_bytes() + slack;
        let is_small_part = dense.logical_bytes < self.logical_bytes() / 3;
        (dense.logical_bytes <= most_bytes && is_small_part).then_some(&dense.range)
    }

    /// Applies range tombstones as far as that takes no I/O, and forgets those with nothing left to hide.
    pub fn apply_range_tombstones(&mut self) {
        if self.range_deleted_bytes.is_some() {
            return;
        }
        let mut hidden_bytes = 0;
        if self.layers.iter().any(|layer| layer.deleted().is_some()) {
            let mut kept = Vec::<Layer>::with_capacity(self.layers.len());
            for layer in self.layers.iter() {
                let Some(deleted) = layer.deleted() else {
                    kept.push(layer.clone());
                    continue;
                };
                if trim_slices(&mut kept, deleted) {
                    self.stale = self.stale.max(1);
                }
                hidden_bytes += slices(&kept).map(|slice| bytes_hidden(slice, deleted)).sum::<u64>();
                let needed =
                    deleted.filter(|range| slices(&kept).any(|slice| slice.part.range.overlaps(range)));
                if !needed.ranges().is_empty() {
                    kept.push(Layer {
                        last_commit: layer.last_commit,
                        content: Content::RangeTombstones(needed),
                    });
                }
            }
            debug_assert!(slices(&kept).map(Slice::logical_bytes).sum::<u64>() <= self.logical_bytes());
            self.layers = kept.into();
        }
        self.range_deleted_bytes = Some(hidden_bytes);
        self.stale = if self.layers.is_empty() { 0 } else { self.stale.min(self.logical_bytes().max(1)) };
    }

    /// Cuts the vnode's range into at most `pieces` of about equal logical bytes.
    pub fn even_ranges(&self, pieces: u64) -> Vec<KeyRange> {
        let total = u128::from(self.logical_bytes().max(1));
        let mut ranges = Vec::new();
        let (mut start, mut current_piece) = (&self.range.start, 0);
        for SplitPoint { key, bytes_before } in self.split_points() {
            let piece = u128::from(bytes_before) * u128::from(pieces) / total;
            if current_piece < piece && piece < pieces.into() {
                ranges.push(KeyRange::new(start, key));
                (start, current_piece) = (key, piece);
            }
        }
        ranges.push(KeyRange::new(start, &self.range.end));
        debug_assert!(ranges.iter().all(|range| !range.is_empty()));
        ranges
    }

    /// Ascending, with no key twice.
    fn split_points(&self) -> Vec<SplitPoint<'_>> {
        // Each key, with the logical bytes from it up to its slice's next sampled key.
        let mut steps: Vec<(&Key, u64)> = Vec::new();
        for slice in self.slices() {
            let part = &slice.part;
            let (mut key, mut bytes_before) = (&part.range.start, part.span.start);
            for sample in slice.samples_in(&part.range).iter().filter(|sample| sample.key > part.range.start)
            {
                let step_end = sample.bytes_before.clamp(bytes_before, part.span.end);
                steps.push((key, step_end - bytes_before));
                (key, bytes_before) = (&sample.key, step_end);
            }
            steps.push((key, part.span.end - bytes_before));
        }
        steps.sort();

        let mut points = Vec::with_capacity(steps.len());
        let mut bytes_before = 0;
        for (key, bytes) in steps {
            points.push(SplitPoint { key, bytes_before });
            bytes_before += bytes;
        }
        points.dedup_by_key(|point| point.key);
        points
    }

    /// The part of the vnode that is in `range`.
    pub fn piece(&self, range: KeyRange) -> Self {
        let layers = self.layers.iter().filter_map(|layer| layer.within(&range)).collect();
        let mut piece = Self::new(range, layers);
        let share = piece.logical_bytes().max(1) as f64 / self.logical_bytes().max(1) as f64;
        // Rounding up keeps a piece that may hold dead rows from passing for clean.
        piece.stale = (self.stale as f64 * share).ceil() as u64;
        piece.written = if piece.logical_bytes() == 0 { 0 } else { (self.written as f64 * share) as u64 };
        piece.apply_range_tombstones();
        piece
    }

    /// Takes in the vnode that follows it.
    pub(super) fn join(&mut self, next: Self) {
        debug_assert_eq!(self.range.end, next.range.start);
        self.range.end = next.range.end;
        self.stale += next.stale;
        self.written += next.written;
        self.range_deleted_bytes =
            self.range_deleted_bytes.zip(next.range_deleted_bytes).map(|(own, more)| own + more);

        // Layers keep to their own keys, so those of the two vnodes cannot affect each other in any order.
        let mut layers = [&self.layers[..], &next.layers[..]].concat();
        layers.sort_by_key(|layer| layer.last_commit);
        layers.dedup_by(|later, earlier| match (&mut earlier.content, &later.content) {
            (Content::Rows(earlier), Content::Rows(later)) => earlier.rejoin(later),
            _ => false,
        });
        self.layers = layers.into();
    }

    /// Whether the layers keep to the vnode's keys.
    pub(super) fn is_sound(&self) -> bool {
        let is_inside = |range: &KeyRange| !range.is_empty() && self.range.covers(range);
        let keeps_inside = |layer: &Layer| match &layer.content {
            Content::Rows(slice) => is_inside(&slice.part.range),
            Content::RangeTombstones(deleted) => deleted.bounds().is_none_or(|bounds| is_inside(&bounds)),
        };
        !self.range.is_empty() && self.layers.iter().all(keeps_inside)
    }
}

/// Drops the slices that `deleted` covers, and cuts the covered ends off the others. Says whether it cut any,
/// which leaves dead rows in a run that is still in use.
fn trim_slices(layers: &mut Vec<Layer>, deleted: &RangeSet) -> bool {
    let mut has_cut = false;
    layers.retain_mut(|layer| {
        let Content::Rows(slice) = &mut layer.content else { return true };
        let Some(trimmed) = slice.within(&deleted.trim(&slice.part.range)) else { return false };
        has_cut |= trimmed.part.range != slice.part.range;
        *slice = trimmed;
        true
    });
    has_cut
}

fn bytes_hidden(slice: &Slice, deleted: &RangeSet) -> u64 {
    let hidden = slice.samples_in(&slice.part.range).iter().filter(|sample| deleted.contains(&sample.key));
    hidden.map(|sample| sample.stands_for).sum()
}
