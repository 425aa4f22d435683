//! The commit log. A segment is a header in its first block, and then frames, each on a block boundary.
//!
//! ```text
//! | crc32 of the place and the rest: u32 | length: u32 | seq: u64 | flags: u8 | payload: length | zeros |
//! ```
//!
//! With the flag `HAS_FIELDS`, the payload begins with one byte of length and so many bytes of optional fields,
//! which are no part of the group.
//!
//! The payloads from a `FIRST` frame to a `LAST` frame are one group: rows, with a commit row after each
//! batch. `seq` is the last commit before the group. A group with no rows is a seal.
//!
//! A frame is written once all before it are durable, and so vouches for them. That is how rot is told from a torn
//! tail. One that is written sooner has a field with the last commit that was durable, and vouches only up to there.

use super::{Damage, DatabaseId, Origin, Place, agrees, document::Document, field};
use crate::{base::Seq, memory::BLOCK};
use serde::{Deserialize, Serialize};

pub(crate) const HEADER: usize = 17;
/// The longest frame, header included.
pub(crate) const MAX_FRAME: usize = 1 << 20;

const LENGTH_AT: usize = 4;
const SEQ_AT: usize = 8;
const FLAGS_AT: usize = 16;

const FIRST: u8 = 1;
const LAST: u8 = 2;
const HAS_FIELDS: u8 = 4;

const DURABLE_TAG: u8 = 1;
const DURABLE_FIELD: usize = 2 + size_of::<u64>();
/// With the fields that this release writes.
pub(crate) const LONGEST_HEADER: usize = HEADER + 1 + DURABLE_FIELD;

/// The field of a frame that is written while only the commits up to `durable` are.
pub(crate) fn durable_field(durable: Seq) -> [u8; DURABLE_FIELD] {
    let mut field = [DURABLE_TAG, size_of::<u64>() as u8, 0, 0, 0, 0, 0, 0, 0, 0];
    field[2..].copy_from_slice(&u64::from(durable).to_le_bytes());
    field
}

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
    /// Its rows may name values in blob files.
    const WRITTEN_AS: u32 = 2;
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
    /// Each is a tag, one byte of length, and its bytes. Those with an unknown tag are passed over.
    pub optional_fields: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn len(&self) -> usize {
        self.payload_start() + self.payload.len()
    }

    fn payload_start(&self) -> usize {
        if self.optional_fields.is_empty() { HEADER } else { HEADER + 1 + self.optional_fields.len() }
    }

    /// Whether it can be next in a log whose last commit is `last`.
    pub fn follows(&self, last: Seq) -> bool {
        // A commit that bypassed the log may have come since a seal was written.
        self.after == last || (self.payload.is_empty() && self.after < last)
    }

    /// Whether it was written only once the frame that follows commit `last` was durable, given that it comes later.
    pub fn vouches_for_frame_after(&self, last: Seq) -> bool {
        self.durable().is_none_or(|durable| durable > last)
    }

    /// If earlier frames were still in flight when it was written, the last commit before them.
    pub fn durable(&self) -> Option<Seq> {
        let mut fields = self.optional_fields;
        while let Some((&[tag, len], rest)) = fields.split_first_chunk() {
            let (bytes, rest) = rest.split_at_checked(len.into())?;
            if tag == DURABLE_TAG {
                return Some(u64::from_le_bytes(bytes.try_into().ok()?).into());
            }
            fields = rest;
        }
        None
    }

    #[cfg(test)]
    pub fn encode(&self, place: Place, out: &mut [u8]) {
        out[self.payload_start()..self.len()].copy_from_slice(self.payload);
        self.encode_around(place, &mut out[..self.len()]);
    }

    /// Makes a frame of all of `out`, which has the payload in it already. This frame's own is not used.
    pub fn encode_around(&self, place: Place, out: &mut [u8]) {
        let length = (out.len() - HEADER) as u32;
        let mut flags = if self.begins_group { FIRST } else { 0 } | if self.ends_group { LAST } else { 0 };
        if !self.optional_fields.is_empty() {
            flags |= HAS_FIELDS;
            out[HEADER] = u8::try_from(self.optional_fields.len()).expect("a frame's fields are few");
            out[HEADER + 1..self.payload_start()].copy_from_slice(self.optional_fields);
        }
        out[LENGTH_AT..SEQ_AT].copy_from_slice(&length.to_le_bytes());
        out[SEQ_AT..FLAGS_AT].copy_from_slice(&u64::from(self.after).to_le_bytes());
        out[FLAGS_AT] = flags;
        let checksum = place.checksum(&[&out[LENGTH_AT..]]);
        out[..LENGTH_AT].copy_from_slice(&checksum.to_le_bytes());
    }

    /// Whether `bytes` hold all that [`decode`](Self::decode) could need of a frame at their start.
    pub fn is_within(bytes: &[u8]) -> bool {
        Header::read(bytes)
            .is_some_and(|header| header.frame_len <= bytes.len() || header.frame_len > MAX_FRAME)
    }

    /// Whether `bytes` begin as a frame that follows commit `after` would.
    pub fn is_begun(bytes: &[u8], after: Seq) -> bool {
        Header::read(bytes).is_some_and(|header| header.after == after && header.flags != 0)
    }

    /// The frame at the start of `bytes`, if an intact one was written for this place. One that is intact
    /// was not torn, so if it makes no sense, that is damage.
    pub fn decode(bytes: &'a [u8], place: Place) -> Option<Result<Self, Damage>> {
        let header = Header::read(bytes)?;
        // Zeros are not a frame, even in the one place in four billion whose checksum is zero.
        let is_zeros = header.frame_len == HEADER && header.flags == 0;
        if header.frame_len > MAX_FRAME || is_zeros {
            return None;
        }
        let frame = bytes.get(..header.frame_len)?;
        let is_intact = agrees(field(frame, 0), place.checksum(&[&frame[LENGTH_AT..]]));
        is_intact.then(|| Self::parse(header, &frame[HEADER..]))
    }

    fn parse(Header { after, flags, .. }: Header, mut payload: &'a [u8]) -> Result<Self, Damage> {
        if flags & !(FIRST | LAST | HAS_FIELDS) != 0 {
            return Err(Damage("the frame has an unknown flag"));
        }
        let mut optional_fields = &[][..];
        if flags & HAS_FIELDS != 0 {
            let len = *payload.split_off_first().filter(|&&len| len > 0).ok_or(Damage::MALFORMED)?;
            optional_fields = payload.split_off(..usize::from(len)).ok_or(Damage::MALFORMED)?;
        }
        let (begins_group, ends_group) = (flags & FIRST != 0, flags & LAST != 0);
        Ok(Self { after, begins_group, ends_group, optional_fields, payload })
    }
}

/// What the start of a frame says, before its checksum has been checked.
struct Header {
    frame_len: usize,
    after: Seq,
    flags: u8,
}

impl Header {
    fn read(bytes: &[u8]) -> Option<Self> {
        let header = bytes.first_chunk::<HEADER>()?;
        Some(Self {
            frame_len: HEADER + u32::from_le_bytes(field(header, LENGTH_AT)) as usize,
            after: u64::from_le_bytes(field(header, SEQ_AT)).into(),
            flags: header[FLAGS_AT],
        })
    }
}
