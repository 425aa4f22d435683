use super::{
    arena::WriteOrder,
    fragments::{Fragments, RangeTombstone},
};
use crate::{
    base::{Direction, KeyRange, Seq},
    memory::{Charge, MemoryAccount, MemoryUse},
};
use std::sync::{Arc, OnceLock};

/// What a range tombstone takes in memory beyond its keys: its record, and its two edges in the index.
pub(crate) const RANGE_TOMBSTONE_OVERHEAD: usize = 256;

/// The range tombstones of a generation or a transaction, as a reader at any commit sees them.
///
/// Most have none, and then this allocates nothing.
#[derive(Default)]
pub(crate) struct RangeTombstones(OnceLock<Box<Fragments>>);

impl RangeTombstones {
    /// Adds one that is newer than the rest. Readers may run meanwhile, but no other `push`.
    pub fn push(&self, tombstone: RangeTombstone) {
        self.0.get_or_init(|| Box::new(Fragments::new())).push(tombstone);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    /// Those that a reader at `seq` sees, oldest first.
    pub fn as_of(&self, seq: Seq) -> impl Iterator<Item = &RangeTombstone> {
        let fragments = self.0.get().into_iter();
        fragments.flat_map(move |all| (0..all.epoch_at(seq)).map(|position| all.tombstone(position)))
    }

    /// Counts their memory as held by snapshots.
    pub fn charge(&self, memory: &Arc<MemoryAccount>) -> Charge {
        let bytes = |tombstone: &RangeTombstone| {
            RANGE_TOMBSTONE_OVERHEAD + tombstone.range.start.len() + tombstone.range.end.len()
        };
        memory.charge(MemoryUse::Snapshots, self.as_of(Seq::MAX).map(bytes).sum())
    }

    /// All that readers up to `seq` need, in at most twice the memory of what they see. It is `None` if they see none.
    pub fn for_readers_up_to(self: &Arc<Self>, seq: Seq) -> Option<Arc<Self>> {
        let all = self.0.get()?;
        let seen = all.epoch_at(seq);
        if seen == 0 {
            return None;
        }
        if seen >= all.epoch_at(Seq::MAX).div_ceil(2) {
            return Some(self.clone());
        }
        let copy = Self::default();
        for tombstone in self.as_of(seq) {
            copy.push(tombstone.clone());
        }
        Some(Arc::new(copy))
    }

    /// The keys that they cover for a reader at `seq`, as ascending ranges that do not overlap.
    pub fn deleted(&self, seq: Seq) -> impl Iterator<Item = KeyRange> {
        let fragments =
            self.0.get().into_iter().flat_map(move |all| all.ascending_from(&[], all.epoch_at(seq)));
        fragments
            .filter(|fragment| fragment.deleted.is_some())
            .map(|fragment| KeyRange::new(fragment.start, fragment.end))
    }

    /// The newest over `key` that a reader at `seq` sees.
    #[inline]
    pub fn covering(&self, key: &[u8], seq: Seq) -> Option<WriteOrder> {
        let all = self.0.get()?;
        all.covering(key, all.epoch_at(seq))
    }

    /// Whether one from a commit after `seq` overlaps `range`.
    pub fn any_after(&self, range: &KeyRange, seq: Seq) -> bool {
        let Some(all) = self.0.get() else { return false };
        let latest = all.epoch_at(Seq::MAX);
        all.epoch_at(seq) < latest
            && all
                .ascending_from(&range.start, latest)
                .take_while(|fragment| *fragment.start < *range.end)
                .any(|fragment| fragment.deleted.is_some_and(|order| order.seq > seq))
    }

    /// Cuts `span` back until [`covering`](Self::covering) is the same for all of it, and returns that.
    pub fn narrow(&self, span: &mut KeyRange, direction: Direction, seq: Seq) -> Option<WriteOrder> {
        let all = self.0.get()?;
        let fragment = all.find(span.edge(direction), direction, all.epoch_at(seq));
        span.stop_at(if direction == Direction::Forward { fragment.end } else { fragment.start }, direction);
        fragment.deleted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::{collection::vec, prelude::*};

    fn order(seq: u64) -> WriteOrder {
        WriteOrder { seq: seq.into(), step: 0 }
    }

    /// The nth range is deleted by commit n, from 1.
    fn deleting(ranges: impl IntoIterator<Item = KeyRange>) -> RangeTombstones {
        let tombstones = RangeTombstones::default();
        for (range, seq) in ranges.into_iter().zip(1..) {
            tombstones.push(RangeTombstone { range, order: order(seq) });
        }
        tombstones
    }

    proptest! {
        #![proptest_config(seeded(32))]

        /// With the longer prefix, all keys tie in their heads.
        #[test]
        fn every_commit_reads_as_a_list_would(
            drawn in vec((0..60u8, prop_oneof![4 => 1..4u8, 1 => 1..60u8]), 0..80),
            prefix in prop_oneof![Just(0usize), Just(20)],
        ) {
            let key = |byte: u8| [vec![7; prefix], vec![byte]].concat();
            let range = |start: u8, end: u8| KeyRange::new(&key(start), &key(end));
            let ranges: Vec<_> = drawn.iter().map(|&(start, len)| range(start, start + len)).collect();
            let tombstones = deleting(ranges.clone());
            for seen in 0..=ranges.len() {
                let seq = Seq::from(seen as u64);
                let newest = |byte: u8| {
                    let position = ranges[..seen].iter().rposition(|range| range.contains(&key(byte)))?;
                    Some(order(position as u64 + 1))
                };
                let newest: Vec<_> = (0..70).map(newest).collect();
                let deleted: Vec<_> = tombstones.deleted(seq).collect();
                prop_assert_eq!(tombstones.as_of(seq).count(), seen);
                for byte in 0..64u8 {
                    let expected = newest[usize::from(byte)];
                    prop_assert_eq!(tombstones.covering(&key(byte), seq), expected);
                    prop_assert_eq!(deleted.iter().any(|range| range.contains(&key(byte))), expected.is_some());
                    let whole = range(byte, byte + 5);
                    let is_changed = ranges[seen..].iter().any(|later| later.overlaps(&whole));
                    prop_assert_eq!(tombstones.any_after(&whole, seq), is_changed);
                    for direction in [Direction::Forward, Direction::Backward] {
                        let mut span = whole.clone();
                        let found = tombstones.narrow(&mut span, direction, seq);
                        prop_assert!(!span.is_empty() && span.edge(direction) == whole.edge(direction));
                        let mut inside = (byte..byte + 5).filter(|&byte| span.contains(&key(byte)));
                        prop_assert!(inside.all(|byte| newest[usize::from(byte)] == found));
                    }
                }
            }
        }
    }

    #[test]
    fn early_readers_do_not_keep_many_later_tombstones() {
        let all = Arc::new(deleting((0..10).map(|start| KeyRange::new(&[start], &[start + 2]))));
        assert!(all.for_readers_up_to(0.into()).is_none());
        for seq in 1..=10u64 {
            let kept = all.for_readers_up_to(seq.into()).unwrap();
            assert_eq!(Arc::ptr_eq(&kept, &all), seq >= 5);
            assert!(kept.as_of(Seq::MAX).count() as u64 <= 2 * seq);
            for earlier in (0..=seq).map(Seq::from) {
                assert!((0..12).all(|key| kept.covering(&[key], earlier) == all.covering(&[key], earlier)));
            }
        }
    }

    #[test]
    fn the_overhead_that_is_charged_is_enough_however_they_overlap() {
        const COUNT: u32 = 5000;
        let scattered = |number: u32| number.wrapping_mul(0x9e37_79b9) >> 2;
        let shapes: [&dyn Fn(u32) -> [u32; 2]; 5] = [
            &|number| [number, number + 1],
            &|number| [scattered(number), scattered(number) + 1],
            &|number| [0, number + 1],
            &|number| [number, 2 * COUNT - number],
            &|number| [scattered(number), scattered(number) + scattered(number + COUNT) / 1000 + 1],
        ];
        for (case, shape) in shapes.into_iter().enumerate() {
            let ranges = (0..COUNT)
                .map(shape)
                .map(|[start, end]| KeyRange::new(&start.to_be_bytes(), &end.to_be_bytes()));
            let each = deleting(ranges).0.get().unwrap().size() / COUNT as usize;
            assert!(each <= RANGE_TOMBSTONE_OVERHEAD, "{each} bytes each in case {case}");
        }
    }

    #[test]
    fn a_reader_sees_its_own_commit_while_later_ones_are_added() {
        let key = |number: u64| number.to_be_bytes();
        let tombstones = RangeTombstones::default();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for seq in 1..=20_000 {
                    tombstones
                        .push(RangeTombstone { range: KeyRange::new(&key(0), &key(seq)), order: order(seq) });
                }
            });
            while !writer.is_finished() {
                let Some(newest) = tombstones.covering(&key(0), Seq::MAX) else { continue };
                for seq in [1, u64::from(newest.seq).div_ceil(2), newest.seq.into()] {
                    assert_eq!(tombstones.covering(&key(seq - 1), seq.into()), Some(order(seq)));
                    assert_eq!(tombstones.covering(&key(seq), seq.into()), None);
                }
            }
        });
    }
}
