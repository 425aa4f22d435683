//! A block of a run. On disk it is just sorted rows in an envelope. Unpacking puts two indexes in front
//! of them, which cost nothing to store and let a point read touch two cache lines:
//!
//! ```text
//! | hash buckets: 2 × rows × u16 | row offsets: rows × u16 | rows |
//! ```

use super::{Damage, field, row::Row};
use crate::{
    base::{Key, KeyRange, head, key_hash},
    memory::prefetch,
};

/// The most that an unpacked block or section index takes, unless it is one very long row.
pub(crate) const PAGE: usize = 8192;

const INDEX_PER_ROW: usize = 6;
/// A bucket holds a row's offset, under three bits of its key's hash.
const OFFSET_MASK: u16 = PAGE as u16 - 1;
const EMPTY: u16 = u16::MAX;

/// How a block will be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// This saves hashing the keys.
    ByPosition,
    ByKey,
}

/// The size of an unpacked block, whose rows begin at `unpacked_len(rows, 0)`.
pub(crate) fn unpacked_len(rows: usize, row_bytes: usize) -> usize {
    rows * INDEX_PER_ROW + row_bytes
}

/// Checks the `rows` rows that are in place in `page`, and builds the indexes before them.
pub(crate) fn index(page: &mut [u8], rows: usize, lookup: Lookup) -> Result<(), Damage> {
    let (indexes, body) = page.split_at_mut(unpacked_len(rows, 0));
    let (buckets, offsets) = indexes.as_chunks_mut::<2>().0.split_at_mut(2 * rows);
    buckets.fill(EMPTY.to_le_bytes());
    let mut rest = &*body;
    for slot in offsets {
        let offset = u16::try_from(body.len() - rest.len()).ok().filter(|&offset| offset < OFFSET_MASK);
        let offset = offset.ok_or(Damage::MALFORMED)?;
        let row = Row::take(&mut rest)?;
        row.check_stored()?;
        *slot = offset.to_le_bytes();
        if lookup == Lookup::ByKey {
            let hash = key_hash(row.key);
            let mut bucket = first_bucket(hash, rows);
            while buckets[bucket] != EMPTY.to_le_bytes() {
                bucket = next_bucket(bucket, rows);
            }
            buckets[bucket] = (tag(hash) | offset).to_le_bytes();
        }
    }
    if rows > 0 && rest.is_empty() { Ok(()) } else { Err(Damage::MALFORMED) }
}

/// Looks for a key in rows that have no indexes, and checks those that it needs.
pub(crate) fn search<'a>(mut rows: &'a [u8], key: &[u8]) -> Result<Option<Row<'a>>, Damage> {
    let wanted = head(key, 0);
    while !rows.is_empty() {
        let row = Row::take(&mut rows)?;
        if head(row.key, 0) >= wanted && row.key >= key {
            return row.check_stored().map(|()| Some(row).filter(|row| row.key == key));
        }
    }
    Ok(None)
}

/// Checks the stored rows of a block in full. They must ascend from after `last`, which moves to their end.
pub(crate) fn check_rows(body: &[u8], last: &mut Key) -> Result<(), Damage> {
    let (mut rest, mut before) = (body, &**last);
    loop {
        let offset = body.len() - rest.len();
        let row = Row::take(&mut rest)?;
        row.check_stored()?;
        if offset >= OFFSET_MASK.into() || row.key >= KeyRange::END {
            return Err(Damage::MALFORMED);
        } else if row.key <= before {
            return Err(Damage("the keys are out of order"));
        } else if rest.is_empty() {
            *last = row.key.into();
            return Ok(());
        }
        before = row.key;
    }
}

fn first_bucket(hash: u64, rows: usize) -> usize {
    (hash as u16 as usize * 2 * rows) >> 16
}

fn next_bucket(bucket: usize, rows: usize) -> usize {
    if bucket + 1 < 2 * rows { bucket + 1 } else { 0 }
}

fn tag(hash: u64) -> u16 {
    (hash >> 16) as u16 & !OFFSET_MASK
}

/// An unpacked block.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub page: &'a [u8],
    pub rows: usize,
}

impl<'a> Block<'a> {
    /// Where in the page a lookup of this hash begins.
    #[inline]
    pub fn first_probe(hash: u64, rows: usize) -> usize {
        2 * first_bucket(hash, rows)
    }

    #[inline]
    pub fn row(&self, position: usize) -> Row<'a> {
        let offset = u16::from_le_bytes(field(self.page, 4 * self.rows + 2 * position));
        Row::at(self.page, unpacked_len(self.rows, offset.into()))
    }

    /// Needs a block indexed for [`Lookup::ByKey`].
    #[inline]
    pub fn find(&self, key: &[u8], hash: u64) -> Option<Row<'a>> {
        let mut bucket = first_bucket(hash, self.rows);
        loop {
            let entry = u16::from_le_bytes(field(self.page, 2 * bucket));
            if entry == EMPTY {
                return None;
            }
            if entry & !OFFSET_MASK == tag(hash) {
                let offset = unpacked_len(self.rows, (entry & OFFSET_MASK).into());
                // Its length is not known until it has come, but is likely to be the usual one.
                prefetch(self.page[offset..].as_ptr(), (self.page.len() / self.rows + 64).min(2048));
                let row = Row::at(self.page, offset);
                if row.key == key {
                    return Some(row);
                }
            }
            bucket = next_bucket(bucket, self.rows);
        }
    }

    /// How many rows are before `key`.
    pub fn rows_before(&self, key: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.rows);
        while low < high {
            let middle = low.midpoint(high);
            if self.row(middle).key < key { low = middle + 1 } else { high = middle }
        }
        low
    }
}
