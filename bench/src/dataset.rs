//! The rows that every benchmark writes.
//!
//! A key is a function of its row's number and a value is a function of its key, so any row that is
//! read can be checked without keeping a copy. Both take a few nanoseconds.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

pub const KEY_LEN: usize = 16;
/// The value length that the targets are stated for.
pub const VALUE_LEN: usize = 100;
pub const LONGEST_VALUE: usize = 16 << 20;
/// Each half of a value this long has room for a version and for a word that depends on the key alone.
pub const SHORTEST_VERSIONED_VALUE: usize = 32;
/// The rows whose keys ascend with their numbers.
pub const SEQUENTIAL_ROWS: Range<u64> = 1 << 61..1 << 62;
/// Far from the measured rows, so that those are all new keys.
pub const FIRST_WARM_UP_ROW: u64 = 1 << 62;
/// No benchmark writes a row with this number or a higher one.
pub const FIRST_ABSENT: u64 = 1 << 63;

pub type Key = [u8; KEY_LEN];

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output function. It is a bijection, so two rows never share a key.
pub fn scramble(number: u64) -> u64 {
    let mut bits = number.wrapping_add(GOLDEN_RATIO);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The key of a row. Consecutive rows land uniformly over the key space, but for [`SEQUENTIAL_ROWS`].
pub fn key(row: u64) -> Key {
    if SEQUENTIAL_ROWS.contains(&row) {
        return u128::from(row).to_be_bytes();
    }
    key_starting(scramble(row).to_be_bytes())
}

/// The whole of a key that is not sequential, from its first half.
pub fn key_starting(start: [u8; 8]) -> Key {
    let high = u64::from_be_bytes(start);
    (u128::from(high) << 64 | u128::from(scramble(high))).to_be_bytes()
}

/// Fills `resized` with the key's first half, which decides its order, and then as a value is filled.
pub fn resize_key(key: &Key, resized: &mut [u8]) {
    let (start, rest) = resized.split_at_mut(KEY_LEN / 2);
    start.copy_from_slice(&key[..KEY_LEN / 2]);
    fill_value(key, rest);
}

/// Endless numbers spread uniformly over `0..bound`, the same ones for the same seed.
pub fn random_below(bound: u64, seed: u64) -> impl Iterator<Item = u64> {
    let origin = scramble(seed);
    (0..=u64::MAX).map(move |step| {
        let draw = scramble(origin.wrapping_add(step));
        ((u128::from(draw) * u128::from(bound)) >> 64) as u64
    })
}

/// Eight bytes of the incompressible half of a key's value.
fn noise(key: &Key, position: usize) -> [u8; 8] {
    let key = u128::from_le_bytes(*key);
    let state = (key as u64 ^ (key >> 64) as u64).wrapping_add(GOLDEN_RATIO.wrapping_mul(position as u64));
    let product = u128::from(state) * u128::from(state ^ 0xe703_7ed1_a0b4_28db);
    (product as u64 ^ (product >> 64) as u64).to_le_bytes()
}

fn fill_noise(key: &Key, bytes: &mut [u8]) {
    let (words, tail) = bytes.as_chunks_mut::<8>();
    for (position, word) in words.iter_mut().enumerate() {
        *word = noise(key, position);
    }
    tail.iter_mut().zip(noise(key, words.len())).for_each(|(byte, noise)| *byte = noise);
}

/// Noise followed by a copy of itself, which compresses to half, like the values of RocksDB's `db_bench`.
pub fn fill_value(key: &Key, value: &mut [u8]) {
    let (front, back) = value.split_at_mut(value.len().div_ceil(2));
    fill_noise(key, front);
    back.copy_from_slice(&front[..back.len()]);
}

/// Whether the value is the key's, ignoring the first `skipped` words of its noise.
fn is_value_of(key: &Key, value: &[u8], skipped: usize) -> bool {
    let (front, back) = value.split_at(value.len().div_ceil(2));
    let (words, tail) = front.as_chunks::<8>();
    words.iter().enumerate().skip(skipped).all(|(position, word)| *word == noise(key, position))
        && tail.iter().zip(noise(key, words.len())).all(|(byte, noise)| *byte == noise)
        && *back == front[..back.len()]
}

/// Fails unless every byte of `value` is what was written under `key`.
pub fn check(key: &Key, value: &[u8], value_len: usize) -> Result<()> {
    ensure!(value.len() == value_len && is_value_of(key, value, 0), "wrong value under key {key:02x?}");
    Ok(())
}

/// As [`check`], for a value that may have come from [`Rows::fill_version`]. Others are version 0.
pub fn version_of(key: &Key, value: &[u8], value_len: usize) -> Result<u64> {
    let first_word = value.first_chunk().filter(|_| value.len() == value_len && is_value_of(key, value, 1));
    let first_word = first_word.with_context(|| format!("wrong value under key {key:02x?}"))?;
    Ok(u64::from_le_bytes(*first_word) ^ u64::from_le_bytes(noise(key, 0)))
}

/// A reusable buffer of generated rows.
pub struct Rows {
    bytes: Vec<u8>,
    key_len: usize,
    row_len: usize,
}

impl Rows {
    pub fn new(value_len: usize) -> Self {
        Self { bytes: Vec::new(), key_len: KEY_LEN, row_len: KEY_LEN + value_len }
    }

    /// Replaces the contents by the rows with these numbers.
    pub fn fill(&mut self, numbers: impl IntoIterator<Item = u64>) -> &Self {
        self.fill_with(numbers, fill_value)
    }

    /// As [`fill`](Self::fill), with values that do not compress, and that differ from one `version` to the next.
    pub fn fill_incompressible(&mut self, numbers: impl IntoIterator<Item = u64>, version: u64) -> &Self {
        self.fill_with(numbers, |key, value| {
            fill_noise(&(u128::from_le_bytes(*key) ^ u128::from(scramble(version))).to_le_bytes(), value);
        })
    }

    fn fill_with(
        &mut self,
        numbers: impl IntoIterator<Item = u64>,
        fill_value: impl Fn(&Key, &mut [u8]),
    ) -> &Self {
        let mut end = 0;
        for number in numbers {
            let start = end;
            end += self.row_len;
            if self.bytes.len() < end {
                self.bytes.resize(end, 0);
            }
            let key = key(number);
            self.bytes[start..start + KEY_LEN].copy_from_slice(&key);
            fill_value(&key, &mut self.bytes[start + KEY_LEN..end]);
        }
        self.bytes.truncate(end);
        self
    }

    /// Replaces the contents by one row, with `version` mixed into the start of both halves of its value.
    pub fn fill_version(&mut self, number: u64, version: u64) -> &Self {
        self.fill([number]);
        let value = &mut self.bytes[KEY_LEN..];
        for half in value.chunks_mut(value.len().div_ceil(2)) {
            half.iter_mut().zip(version.to_le_bytes()).for_each(|(byte, version)| *byte ^= version);
        }
        self
    }

    /// A copy to write, not to fill again, with each key put through [`resize_key`].
    pub fn with_key_len(&self, key_len: usize) -> Self {
        let row_len = key_len + self.row_len - KEY_LEN;
        let mut bytes = vec![0; self.iter().len() * row_len];
        for (row, (key, value)) in bytes.chunks_exact_mut(row_len).zip(self.iter()) {
            resize_key(key.try_into().expect("keys are resized once"), &mut row[..key_len]);
            row[key_len..].copy_from_slice(value);
        }
        Self { bytes, key_len, row_len }
    }

    /// Each row's key and value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        self.bytes.chunks_exact(self.row_len).map(|row| row.split_at(self.key_len))
    }

    /// The key and value, if there is exactly one row.
    pub fn single(&self) -> Option<(&[u8], &[u8])> {
        (self.bytes.len() == self.row_len).then(|| self.bytes.split_at(self.key_len))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_notices_any_wrong_byte_length_or_key() {
        for value_len in [9, 16, VALUE_LEN, 101] {
            let mut rows = Rows::new(value_len);
            let (_, value) = rows.fill([7]).single().unwrap();
            check(&key(7), value, value_len).unwrap();
            assert!(check(&key(8), value, value_len).is_err());
            assert!(check(&key(7), &value[..value_len - 1], value_len).is_err());
            for position in 0..value_len {
                let mut damaged = value.to_vec();
                damaged[position] ^= 1;
                assert!(check(&key(7), &damaged, value_len).is_err(), "byte {position} of {value_len}");
            }
        }
    }

    #[test]
    fn a_version_is_read_back_only_from_a_whole_value() {
        for value_len in [SHORTEST_VERSIONED_VALUE, 101] {
            let mut rows = Rows::new(value_len);
            let (_, value) = rows.fill_version(7, 1 << 60 | 5).single().unwrap();
            assert_eq!(version_of(&key(7), value, value_len).unwrap(), 1 << 60 | 5);
            assert!(version_of(&key(8), value, value_len).is_err());
            for position in 0..value_len {
                let mut damaged = value.to_vec();
                damaged[position] ^= 1;
                assert!(version_of(&key(7), &damaged, value_len).is_err(), "byte {position} of {value_len}");
            }
        }
    }

    #[test]
    fn incompressible_values_repeat_no_word_in_any_row_or_version() {
        let (mut rows, mut words) = (Rows::new(1024), std::collections::HashSet::new());
        for version in 0..2 {
            for (_, value) in rows.fill_incompressible(0..16, version).iter() {
                assert!(value.as_chunks::<8>().0.iter().all(|word| words.insert(*word)));
            }
        }
    }

    #[test]
    fn sequential_rows_have_ascending_keys() {
        assert!(SEQUENTIAL_ROWS.take(1000).map(key).is_sorted_by(|earlier, later| earlier < later));
    }

    #[test]
    fn keys_and_draws_spread_evenly() {
        let (mut keys, mut draws) = ([0_u32; 16], [0_u32; 16]);
        (0..16_000).for_each(|row| keys[usize::from(key(row)[0] >> 4)] += 1);
        random_below(16, 1).take(16_000).for_each(|draw| draws[draw as usize] += 1);
        assert!(keys.iter().chain(&draws).all(|count| (850..1150).contains(count)), "{keys:?} {draws:?}");
    }
}
