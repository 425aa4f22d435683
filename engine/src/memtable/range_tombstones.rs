use super::WriteOrder;
use crate::base::{Direction, Key, KeyRange, Seq};
use std::{collections::BTreeMap, ops::Bound, sync::Arc};

/// A range delete.
#[derive(Debug)]
pub(crate) struct RangeTombstone {
    pub range: KeyRange,
    pub order: WriteOrder,
}

/// A generation's range deletes. They are few, so writers copy the whole set and readers take no lock.
#[derive(Clone, Default)]
pub(crate) struct RangeTombstones {
    /// Oldest first.
    all: Vec<Arc<RangeTombstone>>,
    /// From each key up to the next, the newest erasure's stamp.
    newest: BTreeMap<Key, Option<WriteOrder>>,
}

impl RangeTombstones {
    /// Adds an erasure that is newer than the rest.
    pub fn push(&mut self, tombstone: RangeTombstone) {
        let KeyRange { start, end } = &tombstone.range;
        let beyond = self.newest_at(end);
        self.newest.extract_if(start..end, |_, _| true).for_each(drop);
        self.newest.insert(start.clone(), Some(tombstone.order));
        self.newest.insert(end.clone(), beyond);
        self.all.push(Arc::new(tombstone));
    }

    fn newest_at(&self, key: &[u8]) -> Option<WriteOrder> {
        *self.newest.range::<[u8], _>((Bound::Unbounded, Bound::Included(key))).next_back()?.1
    }

    /// The erasures that a reader at `seq` sees, oldest first.
    pub fn as_of(&self, seq: Seq) -> &[Arc<RangeTombstone>] {
        &self.all[..self.all.partition_point(|tombstone| tombstone.order.seq <= seq)]
    }

    pub fn after(&self, seq: Seq) -> &[Arc<RangeTombstone>] {
        &self.all[self.as_of(seq).len()..]
    }

    /// The stamp of the newest erasure of `key` that a reader at `seq` sees.
    #[inline]
    pub fn covering(&self, key: &[u8], seq: Seq) -> Option<WriteOrder> {
        let newest = self.newest_at(key)?;
        if newest.seq <= seq {
            return Some(newest);
        }
        self.as_of(seq)
            .iter()
            .rfind(|tombstone| tombstone.range.contains(key))
            .map(|tombstone| tombstone.order)
    }

    /// Cuts `span` back until [`covering`](Self::covering) is the same for all of it, and returns that.
    pub fn narrow(&self, span: &mut KeyRange, direction: Direction, seq: Seq) -> Option<WriteOrder> {
        if self.all.last()?.order.seq <= seq {
            let inside = (Bound::Excluded(&*span.start), Bound::Excluded(&*span.end));
            let mut cuts = self.newest.range::<[u8], _>(inside).map(|(cut, _)| cut);
            if let Some(cut) = if direction == Direction::Forward { cuts.next() } else { cuts.next_back() } {
                span.stop_at(cut, direction);
            }
        } else {
            self.as_of(seq).iter().for_each(|tombstone| span.stop_at_edges(&tombstone.range, direction));
        }
        self.covering(&span.start, seq)
    }
}
