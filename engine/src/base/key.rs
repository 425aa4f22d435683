//! Stored keys. All tables share one byte-ordered key space, each under its own prefix.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// An owned stored key, table prefix included.
pub(crate) type Key = SmallVec<[u8; 32]>;

/// A table's number, never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TableId(pub u32);

impl TableId {
    /// Prefixes sort like their ids, and none begins with another or with `0xff`.
    pub fn prefix(self) -> Key {
        let bytes = self.0.to_be_bytes();
        match self.0 {
            0..0x80 => Key::from_slice(&bytes[3..]),
            0x80..0x4000 => Key::from_slice(&[0x80 | bytes[2], bytes[3]]),
            _ => [0xc0].into_iter().chain(bytes).collect(),
        }
    }

    /// The table whose [`prefix`](Self::prefix) a key begins with.
    pub fn of(key: &[u8]) -> Option<Self> {
        match *key {
            [id @ ..0x80, ..] => Some(id.into()),
            [high @ ..0xc0, low, ..] => {
                Some(u32::from_be_bytes([0, 0, high & 0x7f, low])).filter(|&id| id >= 0x80)
            }
            [0xc0, a, b, c, d, ..] => Some(u32::from_be_bytes([a, b, c, d])).filter(|&id| id >= 0x4000),
            _ => None,
        }
        .map(Self)
    }

    pub fn range(self) -> KeyRange {
        KeyRange::of_prefix(&self.prefix())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// The stored keys from `start` up to but not including `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub start: Key,
    pub end: Key,
}

impl KeyRange {
    /// Sorts after every stored key.
    pub const END: &[u8] = &[0xff];

    pub fn new(start: &[u8], end: &[u8]) -> Self {
        Self { start: Key::from_slice(start), end: Key::from_slice(end) }
    }

    /// The range that holds only `key`.
    pub fn of_key(key: &[u8]) -> Self {
        Self { start: key.into(), end: after(key) }
    }

    pub fn all() -> Self {
        Self::new(&[], Self::END)
    }

    /// The keys that begin with `prefix`, which itself begins with a table's prefix.
    pub fn of_prefix(prefix: &[u8]) -> Self {
        Self {
            start: Key::from_slice(prefix),
            end: successor(prefix).expect("no table prefix begins with 0xff"),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && *key < *self.end
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn raise_start(&mut self, start: &[u8]) {
        if *start > *self.start {
            self.start = Key::from_slice(start);
        }
    }

    pub fn lower_end(&mut self, end: &[u8]) {
        if *end < *self.end {
            self.end = Key::from_slice(end);
        }
    }

    /// If `cut` is strictly inside, keeps only the side on which a scan in `direction` begins.
    pub fn stop_at(&mut self, cut: &[u8], direction: Direction) {
        if *self.start < *cut && *cut < *self.end {
            match direction {
                Direction::Forward => self.end = Key::from_slice(cut),
                Direction::Backward => self.start = Key::from_slice(cut),
            }
        }
    }

    /// Shrinks until this range is wholly inside `other` or wholly outside.
    pub fn stop_at_edges(&mut self, other: &Self, direction: Direction) {
        self.stop_at(&other.start, direction);
        self.stop_at(&other.end, direction);
    }

    /// The keys in both ranges, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let start = (&self.start).max(&other.start);
        let end = (&self.end).min(&other.end);
        (start < end).then(|| Self::new(start, end))
    }

    /// The bound at which a scan in `direction` begins.
    pub fn edge(&self, direction: Direction) -> &[u8] {
        match direction {
            Direction::Forward => &self.start,
            Direction::Backward => &self.end,
        }
    }

    /// The bound at which a scan in `direction` ends.
    pub fn far_edge(&self, direction: Direction) -> &[u8] {
        match direction {
            Direction::Forward => &self.end,
            Direction::Backward => &self.start,
        }
    }

    /// Leaves out the keys that a scan in `direction` meets before `edge`.
    pub fn skip_to(&mut self, edge: &[u8], direction: Direction) {
        match direction {
            Direction::Forward => self.raise_start(edge),
            Direction::Backward => self.lower_end(edge),
        }
    }
}

/// The first key after `key`.
pub(crate) fn after(key: &[u8]) -> Key {
    let mut next = Key::from_slice(key);
    next.push(0);
    next
}

/// The first key after all that begin with `prefix`, if there is one.
pub(crate) fn successor(prefix: &[u8]) -> Option<Key> {
    let last = prefix.iter().rposition(|&byte| byte != 0xff)?;
    let mut next = Key::from_slice(&prefix[..=last]);
    next[last] += 1;
    Some(next)
}

/// Ends [`escaped`] bytes, and sorts before any way that they could go on.
pub(crate) const TERMINATOR: [u8; 2] = [0, 1];

/// The bytes with `ff` after each zero. They sort as before, and hold no [`TERMINATOR`].
pub(crate) fn escaped(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|&byte| [byte].into_iter().chain((byte == 0).then_some(0xff)))
}

pub(crate) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The shortest key that is after `before` and not after `key`.
pub(crate) fn separator<'a>(before: &[u8], key: &'a [u8]) -> &'a [u8] {
    &key[..key.len().min(common_prefix(before, key) + 1)]
}

/// The eight bytes after the first `skip`, as a number. Keys that share those first bytes and whose
/// heads differ sort like their heads, so most comparisons never touch the keys.
#[inline]
pub(crate) fn head(key: &[u8], skip: usize) -> u64 {
    let rest = key.get(skip..).unwrap_or_default();
    match (rest.first_chunk(), key.last_chunk()) {
        (Some(&bytes), _) => u64::from_be_bytes(bytes),
        (_, Some(&bytes)) => u64::from_be_bytes(bytes).unbounded_shl(64 - 8 * rest.len() as u32),
        _ => rest.iter().enumerate().fold(0, |head, (at, &byte)| head | u64::from(byte) << (56 - 8 * at)),
    }
}

/// Part of the file format: stored filters depend on it.
#[inline]
pub(crate) fn key_hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_have_ordered_disjoint_ranges() {
        let ids = [0, 1, 0x7f, 0x80, 0xff, 0x100, 0x3fff, 0x4000, 0xffff, u32::MAX].map(TableId);
        for pair in ids.windows(2) {
            assert!(pair[0].range().end <= pair[1].range().start, "{pair:?}");
        }
        assert!(ids.iter().all(|id| KeyRange::all().covers(&id.range())));
        assert!(ids.iter().all(|&id| TableId::of(&after(&id.prefix())) == Some(id)));
    }

    #[test]
    fn a_number_spelled_at_too_great_a_length_is_no_table() {
        for key in
            [&[][..], &[0x80], &[0x80, 0x7f], &[0xc0, 0, 0, 0x3f, 0xff], &[0xc1, 1, 1, 1, 1], KeyRange::END]
        {
            assert_eq!(TableId::of(key), None, "{key:?}");
        }
    }
}
