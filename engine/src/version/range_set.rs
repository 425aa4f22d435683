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

    /// From the start of the first range to the end of the last, if there are any.
    pub fn bounds(&self) -> Option<KeyRange> {
        Some(KeyRange::new(&self.0.first()?.start, &self.0.last()?.end))
    }

    /// The ranges that `keeps` picks. If that is all of them, the two sets share their memory.
    pub fn filter(&self, keeps: impl Fn(&KeyRange) -> bool) -> Self {
        let kept: Vec<&KeyRange> = self.0.iter().filter(|range| keeps(range)).collect();
        if kept.len() == self.0.len() { self.clone() } else { Self(kept.into_iter().cloned().collect()) }
    }

    /// All the keys that are not in it.
    pub fn gaps(&self) -> Self {
        let starts = [&[][..]].into_iter().chain(self.0.iter().map(|range| &*range.end));
        let ends = self.0.iter().map(|range| &*range.start).chain([KeyRange::END]);
        let gaps = starts.zip(ends).map(|(start, end)| KeyRange::new(start, end));
        Self(gaps.filter(|gap| !gap.is_empty()).collect())
    }

    pub fn overlapping(&self, range: &KeyRange) -> &[KeyRange] {
        let rest = &self.0[self.0.partition_point(|own| own.end <= range.start)..];
        &rest[..rest.partition_point(|own| own.start < range.end)]
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.0.get(self.0.partition_point(|own| *own.end <= *key)).is_some_and(|own| own.contains(key))
    }

    /// The part inside `range`, unless that is nothing.
    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let inside = self.overlapping(range);
        (!inside.is_empty()).then(|| Self(inside.iter().filter_map(|own| own.intersection(range)).collect()))
    }

    /// Cuts `span` back until it is wholly in the set or wholly outside, and says which.
    pub fn narrow(&self, span: &mut KeyRange, direction: Direction) -> bool {
        let inside = self.overlapping(span);
        let Some(nearest) = (if direction == Direction::Forward { inside.first() } else { inside.last() })
        else {
            return false;
        };
        span.stop_at_edges(nearest, direction);
        nearest.covers(span)
    }

    /// What is left of `range` once the ends that are in the set are cut off. It may be empty.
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
