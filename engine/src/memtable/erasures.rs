use super::Stamp;
use crate::base::{Direction, Key, KeyRange, Seq};
use std::{collections::BTreeMap, ops::Bound, sync::Arc};

/// A range delete.
#[derive(Debug)]
pub(crate) struct Erasure {
    pub range: KeyRange,
    pub stamp: Stamp,
}

/// A generation's range deletes. They are few, so writers copy the whole set and readers take no lock.
#[derive(Clone, Default)]
pub(crate) struct Erasures {
    /// Oldest first.
    all: Vec<Arc<Erasure>>,
    /// From each key up to the next, the newest erasure's stamp.
    newest: BTreeMap<Key, Option<Stamp>>,
}

impl Erasures {
    /// Adds an erasure that is newer than the rest.
    pub fn push(&mut self, erasure: Erasure) {
        let KeyRange { start, end } = &erasure.range;
        let beyond = self.newest_at(end);
        self.newest.extract_if(start..end, |_, _| true).for_each(drop);
        self.newest.insert(start.clone(), Some(erasure.stamp));
        self.newest.insert(end.clone(), beyond);
        self.all.push(Arc::new(erasure));
    }

    fn newest_at(&self, key: &[u8]) -> Option<Stamp> {
        *self.newest.range::<[u8], _>((Bound::Unbounded, Bound::Included(key))).next_back()?.1
    }

    /// The erasures that a reader at `seq` sees, oldest first.
    pub fn as_of(&self, seq: Seq) -> &[Arc<Erasure>] {
        &self.all[..self.all.partition_point(|erasure| erasure.stamp.seq <= seq)]
    }

    pub fn after(&self, seq: Seq) -> &[Arc<Erasure>] {
        &self.all[self.as_of(seq).len()..]
    }

    /// The stamp of the newest erasure of `key` that a reader at `seq` sees.
    #[inline]
    pub fn covering(&self, key: &[u8], seq: Seq) -> Option<Stamp> {
        let newest = self.newest_at(key)?;
        if newest.seq <= seq {
            return Some(newest);
        }
        self.as_of(seq).iter().rfind(|erasure| erasure.range.contains(key)).map(|erasure| erasure.stamp)
    }

    /// Cuts `span` back until [`covering`](Self::covering) is the same for all of it, and returns that.
    pub fn narrow(&self, span: &mut KeyRange, direction: Direction, seq: Seq) -> Option<Stamp> {
        if self.all.last()?.stamp.seq <= seq {
            let inside = (Bound::Excluded(&*span.start), Bound::Excluded(&*span.end));
            let mut cuts = self.newest.range::<[u8], _>(inside).map(|(cut, _)| cut);
            if let Some(cut) = if direction == Direction::Forward { cuts.next() } else { cuts.next_back() } {
                span.stop_at(cut, direction);
            }
        } else {
            self.as_of(seq).iter().for_each(|erasure| span.stop_at_edges(&erasure.range, direction));
        }
        self.covering(&span.start, seq)
    }
}
