//! Telling, in bounded memory, whether a table has a key while rows are still on their way into it.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};

use ringwood::Table;
use xxhash_rust::xxh3::xxh3_128;

/// 16 MiB, which spares 98% of the lookups at 10 million keys. More keys only cost more lookups.
const FILTER_WORDS: usize = 2 << 20;
const FILTER_BITS_PER_KEY: usize = 4;
/// The keys on their way are forgotten in groups of this many, whose set stays in the CPU's cache.
const GROUP_KEYS: usize = 4096;

/// A key's hash, wide enough to stand for the key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(key: &[u8]) -> Self {
        Self(xxh3_128(key))
    }
}

/// The keys of a table and of the rows that one writer is adding to it.
pub struct KnownKeys {
    table: Table,
    /// A Bloom filter of every added key. `None` if the table had rows already, which it would not cover.
    filter: Option<Vec<u64>>,
    /// The added keys that the table may not show yet, oldest first, `GROUP_KEYS` rows to a group.
    groups: VecDeque<HashSet<Fingerprint, BuildHasherDefault<LowBits>>>,
    added: u64,
    forgotten: u64,
}

impl KnownKeys {
    pub fn new(table: Table) -> ringwood::Result<Self> {
        let is_empty = table.iter().next().transpose()?.is_none();
        let filter = is_empty.then(|| vec![0; FILTER_WORDS]);
        Ok(Self { table, filter, groups: VecDeque::new(), added: 0, forgotten: 0 })
    }

    pub fn contains(&self, key: &[u8], fingerprint: Fingerprint) -> ringwood::Result<bool> {
        let (word, bits) = place_in_filter(fingerprint);
        if self.filter.as_ref().is_some_and(|filter| filter[word] & bits != bits) {
            return Ok(false);
        }
        if self.groups.iter().rev().any(|group| group.contains(&fingerprint)) {
            return Ok(true);
        }
        Ok(self.table.get_with(key, |_| ())?.is_some())
    }

    /// Adds a row's key. The table shows the first `stored` of the rows that have been added.
    pub fn add(&mut self, fingerprint: Fingerprint, stored: u64) {
        if let Some(filter) = &mut self.filter {
            let (word, bits) = place_in_filter(fingerprint);
            filter[word] |= bits;
        }
        if self.added.is_multiple_of(GROUP_KEYS as u64) {
            while self.forgotten + GROUP_KEYS as u64 <= stored {
                self.groups.pop_front();
                self.forgotten += GROUP_KEYS as u64;
            }
            self.groups.push_back(HashSet::with_capacity_and_hasher(GROUP_KEYS, Default::default()));
        }
        if let Some(group) = self.groups.back_mut() {
            group.insert(fingerprint);
        }
        self.added += 1;
    }
}

/// All of a key's bits are in one word, so that it costs one cache miss.
fn place_in_filter(Fingerprint(hash): Fingerprint) -> (usize, u64) {
    let word = (hash >> u64::BITS) as usize % FILTER_WORDS;
    let bits = hash.to_be_bytes()[..FILTER_BITS_PER_KEY].iter().fold(0, |bits, byte| bits | 1 << (byte % 64));
    (word, bits)
}

/// A fingerprint is a hash already.
#[derive(Default)]
struct LowBits(u64);

impl Hasher for LowBits {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |low| u64::from_ne_bytes(*low));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
