use crate::{
    base::{Direction, KeyRange, Seq},
    format::manifest::{Expiry, Part},
    run::Run,
};
use std::sync::Arc;

/// One step in a vnode's history. It hides what older layers say of its keys.
#[derive(Clone)]
pub(crate) struct Layer {
    /// The last commit of the newest generation that went into it.
    pub age: Seq,
    pub content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Rows(Slice),
    /// Range deletes live here and not in runs, so they cost the same however many rows they cover.
    Erased(RangeSet),
}

impl Layer {
    pub fn slice(&self) -> Option<&Slice> {
        if let Content::Rows(slice) = &self.content { Some(slice) } else { None }
    }

    pub fn erased(&self) -> Option<&RangeSet> {
        if let Content::Erased(erased) = &self.content { Some(erased) } else { None }
    }

    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let content = match &self.content {
            Content::Rows(slice) => Content::Rows(slice.within(range)?),
            Content::Erased(erased) => Content::Erased(erased.within(range)?),
        };
        Some(Self { age: self.age, content })
    }
}

/// The rows of a run in a key range. Vnodes share runs this way, and split without rewriting them.
#[derive(Clone)]
pub(crate) struct Slice {
    pub run: Arc<Run>,
    pub part: Part,
}

impl Slice {
    /// The bytes of keys and values, before compression.
    pub fn weight(&self) -> u64 {
        self.part.span.end - self.part.span.start
    }

    /// The fraction of the run's weight that is in this slice.
    pub fn share(&self) -> f64 {
        self.weight() as f64 / self.run.weight.max(1) as f64
    }

    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let Part { range: whole, span, rows, tombstones, dead_marks, expiry } = &self.part;
        let range = whole.intersection(range)?;
        let cut = |key: &[u8], edge: &[u8], unmoved| {
            if key == edge { unmoved } else { self.run.weight_before(key, span) }
        };
        let start = cut(&range.start, &whole.start, span.start);
        let span = start..cut(&range.end, &whole.end, span.end).max(start);
        // Rounding up keeps a slice that may hold a tombstone from passing for one that does not.
        let fraction = (span.end - span.start).max(1) as f64 / self.weight().max(1) as f64;
        let scaled = |count: u64| (count as f64 * fraction).ceil() as u64;
        let (rows, tombstones) = (scaled(*rows), scaled(*tombstones));
        let expiry = expiry.map(|expiry| Expiry { rows: scaled(expiry.rows), ..expiry });
        let is_inside = |&mark: &u32| range.contains(&self.run.marks[mark as usize].key);
        let dead_marks = dead_marks.iter().copied().filter(is_inside).collect();
        Some(Self { run: self.run.clone(), part: Part { range, span, rows, tombstones, dead_marks, expiry } })
    }
}

/// Ascending key ranges, no two of which touch.
#[derive(Clone, Default)]
pub(crate) struct RangeSet(Arc<[KeyRange]>);

impl FromIterator<KeyRange> for RangeSet {
    fn from_iter<I: IntoIterator<Item = KeyRange>>(ranges: I) -> Self {
        let mut ranges: Vec<KeyRange> = ranges.into_iter().collect();
        ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches && next.end > kept.end {
                kept.end = std::mem::take(&mut next.end);
            }
            touches
        });
        Self(ranges.into())
    }
}

impl RangeSet {
    pub fn all() -> Self {
        Self([KeyRange::all()].into())
    }

    pub fn ranges(&self) -> &[KeyRange] {
        &self.0
    }

    pub fn overlapping(&self, range: &KeyRange) -> &[KeyRange] {
        let rest = &self.0[self.0.partition_point(|erased| erased.end <= range.start)..];
        &rest[..rest.partition_point(|erased| erased.start < range.end)]
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.0
            .get(self.0.partition_point(|erased| *erased.end <= *key))
            .is_some_and(|erased| erased.contains(key))
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|range| self.overlapping(range).first().is_some_and(|own| own.covers(range)))
    }

    /// The part inside `range`, unless that is nothing.
    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let inside = self.overlapping(range);
        (!inside.is_empty())
            .then(|| Self(inside.iter().filter_map(|erased| erased.intersection(range)).collect()))
    }

    /// Cuts `span` back until it is wholly erased or not at all, and says which.
    pub fn narrow(&self, span: &mut KeyRange, direction: Direction) -> bool {
        let inside = self.overlapping(span);
        let Some(nearest) = (if direction == Direction::Forward { inside.first() } else { inside.last() })
        else {
            return false;
        };
        span.stop_at_edges(nearest, direction);
        nearest.covers(span)
    }

    /// What is left of `range` once its erased ends are cut off. It may be empty.
    pub fn trim(&self, range: &KeyRange) -> KeyRange {
        let (inside, mut left) = (self.overlapping(range), range.clone());
        if let Some(first) = inside.first().filter(|first| first.start <= range.start) {
            left.raise_start(&first.end);
        }
        if let Some(last) = inside.last().filter(|last| last.end >= range.end) {
            left.lower_end(&last.start);
        }
        left
    }
}
