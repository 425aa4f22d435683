use crate::{
    base::{Key, KeyRange},
    version::RangeSet,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::{Excluded, Included, Unbounded},
};

/// A set of more ranges than this is searched as it is, since cutting the index at each would hold up admission.
const MOST_INDEXED_RANGES: usize = 16;

/// Sets of key ranges, each with an id. Finding those that a write touches does not visit the others.
pub(super) struct RangeIndex<Id> {
    sets: BTreeMap<Id, RangeSet>,
    /// From each key up to the next, the sets that cover it. No two neighbours are equal.
    segments: BTreeMap<Key, BTreeSet<Id>>,
    unindexed: BTreeSet<Id>,
}

impl<Id> Default for RangeIndex<Id> {
    fn default() -> Self {
        Self { sets: BTreeMap::new(), segments: BTreeMap::new(), unindexed: BTreeSet::new() }
    }
}

impl<Id: Copy + Ord> RangeIndex<Id> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    pub fn contains(&self, id: Id) -> bool {
        self.sets.contains_key(&id)
    }

    /// Replaces any set that has this id.
    pub fn insert(&mut self, id: Id, set: RangeSet) {
        self.remove(id);
        if set.ranges().len() > MOST_INDEXED_RANGES {
            self.unindexed.insert(id);
        } else {
            set.ranges().iter().for_each(|range| self.change(range, |ids| ids.insert(id)));
        }
        self.sets.insert(id, set);
    }

    pub fn remove(&mut self, id: Id) -> Option<RangeSet> {
        let set = self.sets.remove(&id)?;
        if !self.unindexed.remove(&id) {
            set.ranges().iter().for_each(|range| self.change(range, |ids| ids.remove(&id)));
        }
        Some(set)
    }

    /// The least id that `accept` takes, among the sets that overlap `range`.
    pub fn first_overlapping(&self, range: &KeyRange, accept: impl Fn(Id) -> bool) -> Option<Id> {
        let inside = self.segments.range::<[u8], _>((Excluded(&*range.start), Excluded(&*range.end)));
        let segments = self.covering(&range.start).into_iter().chain(inside.map(|(_, ids)| ids));
        let indexed = segments.filter_map(|ids| ids.iter().copied().find(|&id| accept(id)));
        let overlaps = |id: Id| !self.sets[&id].overlapping(range).is_empty();
        let unindexed = self.unindexed.iter().copied().find(|&id| accept(id) && overlaps(id));
        indexed.chain(unindexed).min()
    }

    fn covering(&self, key: &[u8]) -> Option<&BTreeSet<Id>> {
        self.segments.range::<[u8], _>((Unbounded, Included(key))).next_back().map(|(_, ids)| ids)
    }

    fn change(&mut self, range: &KeyRange, change: impl Fn(&mut BTreeSet<Id>) -> bool) {
        for edge in [&range.start, &range.end] {
            if !self.segments.contains_key(edge) {
                self.segments.insert(edge.clone(), self.covering(edge).cloned().unwrap_or_default());
            }
        }
        for (_, ids) in self.segments.range_mut::<Key, _>(&range.start..&range.end) {
            let has_changed = change(ids);
            assert!(has_changed, "the ranges of a set do not overlap");
        }
        for edge in [&range.start, &range.end] {
            let (ids, before) = (&self.segments[edge], self.segments.range::<Key, _>(..edge).next_back());
            if before.map_or(ids.is_empty(), |(_, before)| before == ids) {
                self.segments.remove(edge);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::{collection::vec, prelude::*};

    fn range() -> impl Strategy<Value = KeyRange> {
        (0..100u8, 1..4u8).prop_map(|(start, len)| KeyRange::new(&[start], &[start + len * len]))
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn it_finds_what_a_walk_would(steps in vec((0..8u8, vec(range(), 0..30), range()), 1..30)) {
            let (mut index, mut model) = (RangeIndex::default(), BTreeMap::new());
            for (id, ranges, probe) in steps {
                let set: RangeSet = ranges.into_iter().collect();
                index.insert(id, set.clone());
                model.insert(id, set);
                let walked = model.iter().find(|(id, set)| *id % 3 > 0 && !set.overlapping(&probe).is_empty());
                prop_assert_eq!(index.first_overlapping(&probe, |id| id % 3 > 0), walked.map(|(id, _)| *id));
            }
            prop_assert!(model.keys().all(|&id| index.remove(id).is_some()));
            prop_assert!(index.is_empty() && index.segments.is_empty());
        }
    }
}
