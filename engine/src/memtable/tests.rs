use super::{Generation, Memtable, MemtableCursor, ROW_OVERHEAD, SpareArena, WriteOrder};
use crate::{
    base::{Direction, KeyRange, Seq},
    format::row::{Kind, Row},
    memory::MemoryAccount,
    ring::Ring,
    testing::seeded,
};
use proptest::{collection::vec, prelude::*};
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

fn put(key: &[u8], seq: u64) -> (Row<'_>, WriteOrder) {
    (Row { kind: Kind::Put, key, value: &[] }, WriteOrder { seq: seq.into(), step: 0 })
}

/// Each key in the range that has an entry at `seq`, with that entry's commit.
fn scan(memtable: &Arc<Memtable>, range: KeyRange, direction: Direction, seq: Seq) -> Vec<(Vec<u8>, u64)> {
    let (mut cursor, mut rows) = (MemtableCursor::new(memtable.clone(), range, direction), Vec::new());
    while let Some(entry) = cursor.entry() {
        rows.extend(entry.as_of(seq).map(|entry| (entry.row.key.to_vec(), entry.order.seq.into())));
        cursor.advance();
    }
    if direction == Direction::Backward {
        rows.reverse();
    }
    rows
}

proptest! {
    #![proptest_config(seeded(48))]

    /// Long keys over two letters tie in their heads and share long prefixes.
    #[test]
    fn matches_a_btree_map(mut keys in vec(vec(0..2u8, 0..24), 0..3000), ends in vec(vec(0..2u8, 0..24), 2), order in 0..3, seq in 0..3000u64) {
        match order {
            0 => keys.sort(),
            1 => keys.sort_by(|a, b| b.cmp(a)),
            _ => {}
        }
        let capacity = keys.iter().map(|key| key.len() + ROW_OVERHEAD).sum();
        let memtable = Arc::new(Memtable::new(capacity, &SpareArena::new(&MemoryAccount::new())).unwrap());
        memtable.secure(capacity).unwrap();
        memtable.insert(keys.iter().zip(0..).map(|(key, seq)| put(key, seq)));

        let model: BTreeMap<Vec<u8>, u64> = keys.iter().cloned().zip(0..=seq).collect();
        for key in keys.iter().chain(&ends) {
            let found = memtable.get(key).and_then(|entry| entry.as_of(seq.into()));
            prop_assert_eq!(found.map(|entry| u64::from(entry.order.seq)), model.get(key).copied());
        }
        let range = KeyRange::new(&ends[0], &ends[1]);
        let expected: Vec<_> = model.into_iter().filter(|(key, _)| range.contains(key)).collect();
        for direction in [Direction::Forward, Direction::Backward] {
            prop_assert_eq!(&scan(&memtable, range.clone(), direction, seq.into()), &expected);
        }
    }
}

#[test]
fn readers_miss_nothing_and_see_nothing_twice_while_nodes_split() {
    let key = |number: u64| (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1).to_be_bytes();
    for _ in 0..300 {
        let memtable = Arc::new(Memtable::new(1 << 20, &SpareArena::new(&MemoryAccount::new())).unwrap());
        memtable.secure(1 << 20).unwrap();
        let published = AtomicU64::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for seq in 1..=1500 {
                    memtable.insert([put(&key(seq), seq)].into_iter());
                    published.store(seq, SeqCst);
                }
            });
            for direction in [Direction::Forward, Direction::Backward].into_iter().cycle() {
                let seq = published.load(SeqCst);
                let rows = scan(&memtable, KeyRange::all(), direction, seq.into());
                assert!(rows.is_sorted_by(|a, b| a.0 < b.0));
                assert_eq!(rows.len() as u64, seq);
                assert!((1..=seq).rev().take(50).all(|number| memtable.get(&key(number)).is_some()));
                if seq == 1500 {
                    break;
                }
            }
        });
    }
}

#[test]
fn a_generation_names_the_vnodes_of_a_later_ring_that_it_writes() {
    let ring = |starts: &[&[u8]]| {
        let owners = (0..starts.len()).map(|vnode| vnode % 2).collect();
        Ring::new(starts.iter().map(|&start| start.into()).collect(), owners)
    };
    let spares = [(); 2].map(|()| SpareArena::new(&MemoryAccount::new()));
    let generation =
        Generation::new(Arc::new(ring(&[b"", b"e"])), 1 << 16, &spares, &MemoryAccount::new()).unwrap();
    for (key, seq) in [b"c1", b"c2", b"d1", b"f1", b"x1"].into_iter().zip(1..) {
        let memtable = generation.memtable(generation.owner(key));
        memtable.secure(1 << 10).unwrap();
        memtable.insert([put(key, seq)].into_iter());
    }
    let later = ring(&[b"", b"c", b"d1", b"g", b"m", b"x1"]);
    assert_eq!(Vec::from_iter(generation.vnodes_written(&later)), [1, 2, 5]);
}

#[cfg(loom)]
mod models;
