//! The commit log. A segment is a header in its first block, and then frames, each on a block boundary.
//!
//! ```text
//! | crc32 of the place and the rest: u32 | length: u32 | seq: u64 | flags: u8 | payload: length | zeros |
//! ```
//!
//! The payloads from a `FIRST` frame to a `LAST` frame are one group: rows, with a commit row after each
//! batch. `seq` is the last commit before the group. A group with no rows is a seal.
//!
//! A frame is written only once the frame before it is durable, so any intact frame vouches for all
//! earlier ones. That is how rot is told from a torn tail.

use super::{DatabaseId, Origin, Place, agrees, document::Document, field};
use crate::{base::Seq, memory::BLOCK};
use serde::{Deserialize, Serialize};

pub(crate) const HEADER: usize = 17;
/// The longest frame, header included.
pub(crate) const MAX_FRAME: usize = 1 << 20;

const FIRST: u8 = 1;
const LAST: u8 = 2;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentHeader {
    pub database: DatabaseId,
    pub segment: u64,
    pub size: u64,
}

impl SegmentHeader {
    /// Whether a segment can have this size.
    pub fn is_sound(&self) -> bool {
        self.size >= 2 * BLOCK as u64 && self.size.is_multiple_of(BLOCK as u64)
    }
}

impl Document for SegmentHeader {
    const MAGIC: &[u8; 8] = b"RINGWSEG";
}

/// A place in the log. Later places compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub segment: u64,
    pub offset: u64,
}

impl Position {
    pub fn start_of(segment: u64) -> Self {
        Self { segment, offset: BLOCK as u64 }
    }

    /// Where the next frame goes after one of `len` bytes here, in a segment of `size` bytes.
    pub fn after_frame(self, len: usize, size: u64) -> Self {
        let offset = self.offset + len.next_multiple_of(BLOCK) as u64;
        if offset < size { Self { offset, ..self } } else { Self::start_of(self.segment + 1) }
    }

    pub fn place(self, database: DatabaseId) -> Place {
        Place { origin: Origin(database.0), file: self.segment, offset: self.offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame<'a> {
    pub after: Seq,
    pub begins_group: bool,
    pub ends_group: bool,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn len(&self) -> usize {
        HEADER + self.payload.len()
    }

    /// Whether it can be next in a log whose last commit is `last`.
    pub fn follows(&self, last: Seq) -> bool {
        // A commit that bypassed the log may have come since a seal was written.
        self.after == last || (self.payload.is_empty() && self.after < last)
    }

    pub fn encode(&self, place: Place, out: &mut [u8]) {
        out[4..8].copy_from_slice(&(self.payload.len() as u32).to_le_bytes());
        out[8..16].copy_from_slice(&u64::from(self.after).to_le_bytes());
        out[16] = if self.begins_group { FIRST } else { 0 } | if self.ends_group { LAST } else { 0 };
        out[HEADER..self.len()].copy_from_slice(self.payload);
        let checksum = place.checksum(&[&out[4..self.len()]]);
        out[..4].copy_from_slice(&checksum.to_le_bytes());
    }

    /// Whether `bytes` hold all that [`decode`](Self::decode) could need of a frame at their start.
    pub fn is_within(bytes: &[u8]) -> bool {
        let len = bytes.get(..HEADER).map(|header| HEADER + u32::from_le_bytes(field(header, 4)) as usize);
        len.is_some_and(|len| len <= bytes.len() || len > MAX_FRAME)
    }

    /// Whether `bytes` begin as a frame that follows commit `after` would.
    pub fn is_begun(bytes: &[u8], after: Seq) -> bool {
        bytes
            .get(8..HEADER)
            .is_some_and(|header| header[..8] == u64::from(after).to_le_bytes() && header[8] != 0)
    }

    /// The frame at the start of `bytes`, if an intact one was written for this place.
    pub fn decode(bytes: &'a [u8], place: Place) -> Option<Self> {
        let header = bytes.get(..HEADER)?;
        let (len, flags) = (HEADER + u32::from_le_bytes(field(header, 4)) as usize, header[16]);
        // Zeros are not a frame, even in the one place in four billion whose checksum is zero.
        if len > MAX_FRAME || flags > FIRST | LAST || (len == HEADER && flags == 0) {
            return None;
        }
        agrees(field(header, 0), place.checksum(&[bytes.get(4..len)?])).then(|| Self {
            after: u64::from_le_bytes(field(header, 8)).into(),
            begins_group: flags & FIRST != 0,
            ends_group: flags & LAST != 0,
            payload: &bytes[HEADER..len],
        })
    }
}
