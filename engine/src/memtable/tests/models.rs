//! A reader races the writer through every place that a row can take in small trees of every shape.
//!
//! The reader stores nothing. So with the writer run first, the older values that loom offers each of the
//! reader's loads stand for all the schedules, and no preemption is needed.

use super::{put, scan};
use crate::{
    base::{
        Direction, KeyRange, Seq,
        sync::{AtomicU64, check, prepare_zeroed, spawn},
    },
    memory::MemoryAccount,
    memtable::{Memtable, SpareArena},
};
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Release},
    },
};

/// With three slots in a node, the tenth of these splits the root, and the last a branch below it.
const DESCENDING: [u8; 14] = [28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2];
/// These leave full nodes behind them, and the last splits the root.
const ASCENDING: [u8; 13] = [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26];

/// Each key that a reader at some number must find, and the number of its commit.
type Rows = BTreeMap<Vec<u8>, u64>;

trait Read: Fn(&Arc<Memtable>, Seq, Rows) + Copy + Send + Sync + 'static {}
impl<F: Fn(&Arc<Memtable>, Seq, Rows) + Copy + Send + Sync + 'static> Read for F {}

fn empty() -> Arc<Memtable> {
    Arc::new(Memtable::new(4096, &SpareArena::new(&MemoryAccount::new())).unwrap())
}

/// `read` runs while the writer adds `racing` to a tree of `earlier`. Commits count from one.
fn race(earlier: &[u8], racing: &[u8], read: impl Read) {
    let (keys, earlier) = (Arc::new([earlier, racing].concat()), earlier.len());
    check(0, move || {
        let memtable = empty();
        let write = |at: usize| memtable.insert([put(&keys[at..=at], at as u64 + 1)].into_iter());
        (0..earlier).for_each(write);
        let visible = Arc::new(AtomicU64::new(earlier as u64));
        prepare_zeroed(48);
        let reader = spawn(&memtable, {
            let (keys, visible) = (keys.clone(), visible.clone());
            move |memtable| {
                let seq = visible.load(Acquire);
                read(memtable, seq.into(), keys.iter().map(|&key| vec![key]).zip(1..=seq).collect());
            }
        });
        for at in earlier..keys.len() {
            write(at);
            visible.store(at as u64 + 1, Release);
        }
        reader.join().unwrap();
    });
}

/// In each tree on the way, replaces each row and inserts one in each gap.
fn race_each_write(read: impl Read) {
    for keys in [&DESCENDING[..], &ASCENDING] {
        for earlier in (0..=keys.len()).map(|len| &keys[..len]) {
            let racing = earlier.iter().flat_map(|&key| [key, key + 1]).chain([1]);
            racing.for_each(|key| race(earlier, &[key], read));
        }
    }
}

fn get_each(memtable: &Arc<Memtable>, seq: Seq, rows: Rows) {
    for (key, written) in rows {
        let found = memtable.get(&key).and_then(|entry| entry.as_of(seq));
        assert_eq!(found.map(|entry| (entry.row.key, entry.order.seq)), Some((&key[..], written.into())));
    }
}

fn scan_in(ends: [u8; 2], direction: Direction) -> impl Read {
    move |memtable: &Arc<Memtable>, seq, rows: Rows| {
        let range = KeyRange::new(&ends[..1], &ends[1..]);
        let expected: Vec<_> = rows.into_iter().filter(|(key, _)| range.contains(key)).collect();
        assert_eq!(scan(memtable, range, direction, seq), expected);
    }
}

#[test]
fn the_keys_reach_splits_of_branches() {
    check(0, || {
        let height_and_keys_of_root = |keys: &[u8]| {
            let memtable = empty();
            memtable.insert(keys.chunks(1).zip(1..).map(|(key, seq)| put(key, seq)));
            let root = memtable.arena.node(memtable.root());
            (root.height(), root.order().len())
        };
        let trees = [&DESCENDING[..9], &DESCENDING[..10], &DESCENDING, &ASCENDING];
        assert_eq!(trees.map(height_and_keys_of_root), [(1, 3), (2, 1), (2, 2), (2, 1)]);
    });
}

#[test]
fn a_get_finds_each_visible_row() {
    race_each_write(get_each);
}

#[test]
fn a_forward_cursor_finds_each_visible_row_once() {
    race_each_write(scan_in([0, 99], Direction::Forward));
}

#[test]
fn a_backward_cursor_finds_each_visible_row_once() {
    race_each_write(scan_in([0, 99], Direction::Backward));
}

#[test]
fn a_cursor_that_begins_in_a_splitting_node_keeps_to_its_range() {
    for earlier in [&ASCENDING[..3], &DESCENDING[..13]] {
        for key in [1, 5, 7] {
            for edge in 1..=16 {
                race(earlier, &[key], scan_in([edge, 99], Direction::Forward));
                race(earlier, &[key], scan_in([0, edge], Direction::Backward));
            }
        }
    }
}

#[test]
fn a_reader_outlasts_a_split_and_a_write_to_the_new_halves() {
    // The first write splits a leaf, the root, or a branch below the root.
    for (earlier, first) in [(&ASCENDING[..3], 3), (&DESCENDING[..9], 13), (&DESCENDING[..13], 5)] {
        for racing in (first - 2..=first + 4).map(|second| [first, second]) {
            race(earlier, &racing, get_each);
            race(earlier, &racing, scan_in([0, 99], Direction::Forward));
            race(earlier, &racing, scan_in([0, 99], Direction::Backward));
        }
    }
}
