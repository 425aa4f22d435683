use super::interval_tree::IntervalTree;
use crate::{base::KeyRange, version::RangeSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The first few sets are searched one by one, which for so few is quicker than indexing their ranges.
const MOST_UNINDEXED_SETS: usize = 8;
/// So is a set of more ranges than this, since indexing it would hold up admission.
const MOST_INDEXED_RANGES: usize = 1024;

/// Sets of key ranges, each with an id. The cost of finding those that a write touches barely grows with the others.
pub(super) struct RangeIndex<Id> {
    unindexed: BTreeMap<Id, RangeSet>,
    indexed: BTreeMap<Id, RangeSet>,
    ranges: IntervalTree<Id>,
}

impl<Id> Default for RangeIndex<Id> {
    fn default() -> Self {
        Self { unindexed: BTreeMap::new(), indexed: BTreeMap::new(), ranges: IntervalTree::default() }
    }
}

impl<Id: Copy + Ord> RangeIndex<Id> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.unindexed.is_empty() && self.indexed.is_empty()
    }

    pub fn contains(&self, id: Id) -> bool {
        self.unindexed.contains_key(&id) || self.indexed.contains_key(&id)
    }

    /// Replaces any set that has this id.
    pub fn insert(&mut self, id: Id, set: RangeSet) {
        self.remove(id);
        if self.unindexed.len() < MOST_UNINDEXED_SETS || set.ranges().len() > MOST_INDEXED_RANGES {
            self.unindexed.insert(id, set);
        } else {
            set.ranges().iter().for_each(|range| self.ranges.insert(range, id));
            self.indexed.insert(id, set);
        }
    }

    pub fn remove(&mut self, id: Id) -> Option<RangeSet> {
        let Some(set) = self.indexed.remove(&id) else { return self.unindexed.remove(&id) };
        set.ranges().iter().for_each(|range| self.ranges.remove(range, id));
        Some(set)
    }

    /// The ids of the sets that overlap `range`, ascending.
    pub fn overlapping(&self, range: &KeyRange) -> SmallVec<[Id; 4]> {
        let unindexed = self.unindexed.iter().filter(|(_, set)| !set.overlapping(range).is_empty());
        let mut ids: SmallVec<_> = unindexed.map(|(&id, _)| id).collect();
        self.ranges.find(range, &mut ids);
        ids.sort_unstable();
        ids.dedup();
        ids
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
        fn it_finds_what_a_walk_would(steps in vec((0..30u8, vec(range(), 0..9), range()), 1..80)) {
            let (mut index, mut model) = (RangeIndex::default(), BTreeMap::new());
            for (id, ranges, probe) in steps {
                let set: RangeSet = ranges.into_iter().collect();
                index.insert(id, set.clone());
                model.insert(id, set);
                let walked = model.iter().filter(|(_, set)| !set.overlapping(&probe).is_empty());
                prop_assert_eq!(index.overlapping(&probe).to_vec(), Vec::from_iter(walked.map(|(&id, _)| id)));
            }
            prop_assert!(model.keys().all(|&id| index.remove(id).is_some()));
            prop_assert!(index.is_empty() && index.overlapping(&KeyRange::all()).is_empty());
        }
    }
}
