use crate::{
    base::{Key, KeyRange, Timestamp},
    version::RangeSet,
};
use smallvec::SmallVec;

/// The stored keys that a transaction has read, present or not.
#[derive(Default)]
pub(crate) struct ReadSet {
    pub keys: SmallVec<[Key; 2]>,
    pub ranges: Vec<KeyRange>,
    /// When the first of the rows that it found expires, which changes it as a delete would.
    pub deadline: Option<Timestamp>,
}

impl ReadSet {
    pub fn note_deadline(&mut self, deadline: Option<Timestamp>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// The ranges that its iterators have passed over.
    pub fn scanned(&self) -> impl Iterator<Item = KeyRange> {
        self.ranges.iter().filter(|range| !range.is_empty()).cloned()
    }

    pub fn to_ranges(&self) -> RangeSet {
        self.keys.iter().map(|key| KeyRange::of_key(key)).chain(self.scanned()).collect()
    }
}
