use crate::base::{Direction, KeyRange};
use std::sync::Arc;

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
        let rest = &self.0[self.0.partition_point(|deleted| deleted.end <= range.start)..];
        &rest[..rest.partition_point(|deleted| deleted.start < range.end)]
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.0
            .get(self.0.partition_point(|deleted| *deleted.end <= *key))
            .is_some_and(|deleted| deleted.contains(key))
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|range| self.overlapping(range).first().is_some_and(|own| own.covers(range)))
    }

    /// The part inside `range`, unless that is nothing.
    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let inside = self.overlapping(range);
        (!inside.is_empty())
            .then(|| Self(inside.iter().filter_map(|deleted| deleted.intersection(range)).collect()))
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
