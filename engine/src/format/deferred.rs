//! The deferred file: copies of commits that were made visible before the log had them.
//!
//! It is a header in its first block, and then *extents*, each on a boundary of 512 bytes. An extent is records of
//! consecutive commits, with no gaps between them.
//!
//! ```text
//! | seq ^ salt: u64 | length: u32 | low half of the XXH3 of the rows, seeded with the first field: u32 | rows |
//! ```
//!
//! The rows end with a commit row. An extent is used again once its commits are durable, and the file is never
//! synced. So it holds old records and torn ones, and after a power cut anything at all. None of that is damage.

use super::{
    DatabaseId, agrees,
    document::Document,
    field,
    row::{count_commits, rows_in},
};
use crate::{
    base::{Result, Seq},
    memory::BLOCK,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) const RECORD_HEADER: usize = 16;
pub(crate) const EXTENT_ALIGNMENT: usize = 512;
pub(crate) const FIRST_EXTENT: usize = BLOCK;

const LENGTH_AT: usize = 8;
const CHECKSUM_AT: usize = 12;
/// No commit in a file is this far past the first, even across a jump in the numbers. So other bytes seldom cost a checksum.
pub(crate) const MOST_COMMITS: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct DeferredHeader {
    pub database: DatabaseId,
    /// Random, so that neither a value nor what an earlier file left in these blocks passes for a record.
    pub salt: u64,
    /// The last commit that was durable when the file was made.
    pub after: Seq,
}

impl Document for DeferredHeader {
    const MAGIC: &[u8; 8] = b"RINGWDEF";
    const WRITTEN_AS: u32 = 2;
}

impl DeferredHeader {
    #[inline]
    pub fn record_header(&self, seq: Seq, rows: &[u8]) -> [u8; RECORD_HEADER] {
        let (salted, mut header) = (u64::from(seq) ^ self.salt, [0; RECORD_HEADER]);
        header[..LENGTH_AT].copy_from_slice(&salted.to_le_bytes());
        header[LENGTH_AT..CHECKSUM_AT].copy_from_slice(&(rows.len() as u32).to_le_bytes());
        header[CHECKSUM_AT..].copy_from_slice(&checksum(salted, rows).to_le_bytes());
        header
    }

    /// The record at the start of `bytes`, if an intact one is there.
    fn record<'a>(&self, bytes: &'a [u8]) -> Option<(Seq, &'a [u8])> {
        let (header, rest) = bytes.split_first_chunk::<RECORD_HEADER>()?;
        let salted = u64::from_le_bytes(field(header, 0));
        let seq = salted ^ self.salt;
        seq.checked_sub(self.after.into()).filter(|&commits| commits < MOST_COMMITS)?;
        let rows = rest.get(..u32::from_le_bytes(field(header, LENGTH_AT)) as usize)?;
        (agrees(field(header, CHECKSUM_AT), checksum(salted, rows)) && is_one_commit(rows))
            .then(|| (seq.into(), rows))
    }
}

#[inline]
fn checksum(salted: u64, rows: &[u8]) -> u32 {
    xxh3_64_with_seed(rows, salted) as u32
}

/// Only the log names values.
fn is_one_commit(rows: &[u8]) -> bool {
    count_commits(rows) == Ok(1) && rows_in(rows).all(|row| row.blob().is_none())
}

/// All the intact records of a file.
pub(crate) struct Records {
    pub header: DeferredHeader,
    pub commits: BTreeMap<Seq, Vec<u8>>,
}

/// The commits that directly follow the log's last.
#[derive(Default)]
pub(crate) struct Unlogged {
    after: Seq,
    /// The rows of each, which have been checked.
    pub commits: Vec<Vec<u8>>,
}

impl Records {
    /// `None` if it has no intact header. The error is a format that this release cannot read.
    pub fn read(file: &[u8], path: &Path) -> Result<Option<Self>> {
        let Ok(header) = DeferredHeader::try_decode(file, path)? else { return Ok(None) };
        let (mut commits, mut offset) = (BTreeMap::new(), FIRST_EXTENT);
        while offset < file.len() {
            offset = match header.record(&file[offset..]) {
                Some((seq, rows)) => {
                    commits.insert(seq, rows.to_vec());
                    offset + RECORD_HEADER + rows.len()
                }
                None => (offset + 1).next_multiple_of(EXTENT_ALIGNMENT),
            };
        }
        Ok(Some(Self { header, commits }))
    }

    /// Stops at the first commit that is missing, since no write after that one has returned.
    pub fn after(&self, last: Seq) -> Unlogged {
        let later = self.commits.range(last..).skip_while(|&(&seq, _)| seq == last);
        let in_sequence = later.zip(1..).take_while(|&((&seq, _), distance)| seq == last.plus(distance));
        Unlogged { after: last, commits: in_sequence.map(|((_, rows), _)| rows.clone()).collect() }
    }
}

impl Unlogged {
    pub fn commit(&self, seq: Seq) -> Option<&[u8]> {
        let position = u64::from(seq).checked_sub(self.after.plus(1).into())?;
        self.commits.get(position as usize).map(Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::row::{Kind, Row},
        *,
    };

    fn header() -> DeferredHeader {
        DeferredHeader { database: DatabaseId([7; 16]), salt: 0x1234_5678_9abc_def0, after: Seq::default() }
    }

    fn record(header: DeferredHeader, seq: u64, value: &[u8]) -> Vec<u8> {
        let mut rows = Vec::new();
        Row { kind: Kind::Put, key: b"k", value }.encode(&mut rows);
        Row::COMMIT.encode(&mut rows);
        [&header.record_header(seq.into(), &rows)[..], &rows].concat()
    }

    /// How many commits follow commit 4 in a file of these extents.
    fn found_in(extents: &[Vec<u8>]) -> usize {
        let mut file = header().encode();
        file.resize(FIRST_EXTENT, 0);
        for extent in extents {
            file.extend(extent);
            file.resize(file.len().next_multiple_of(EXTENT_ALIGNMENT), 0);
        }
        Records::read(&file, Path::new("")).unwrap().unwrap().after(4.into()).commits.len()
    }

    #[test]
    fn commits_are_taken_from_any_extent_until_one_is_missing() {
        let extent = |seqs: &[u64]| seqs.iter().flat_map(|&seq| record(header(), seq, &[1; 300])).collect();
        assert_eq!(found_in(&[extent(&[7, 8]), extent(&[1]), extent(&[3, 4, 5, 6])]), 4);
        assert_eq!(found_in(&[extent(&[5, 6]), extent(&[8, 9])]), 2);
        assert_eq!(found_in(&[extent(&[6])]), 0);
    }

    #[test]
    fn a_torn_or_foreign_record_is_not_taken() {
        let whole = record(header(), 5, b"value");
        assert_eq!(found_in(std::slice::from_ref(&whole)), 1);
        for at in 0..whole.len() {
            let mut torn = whole.clone();
            torn[at] ^= 1;
            assert_eq!(found_in(&[torn]), 0, "{at}");
        }
        assert_eq!(found_in(&[record(DeferredHeader { salt: 99, ..header() }, 5, b"value")]), 0);
    }
}
