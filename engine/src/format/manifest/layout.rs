//! The two forms of the manifest's file. Both hold everything twice, in different blocks, because nothing
//! else says which rows of which runs are current.
//!
//! A **closed** file takes no edits. Each half is one document with the whole state:
//!
//! ```text
//! | document | zeros | document | zeros |
//! ```
//!
//! An **edit log** has two header blocks, a record of the whole state, and a record for each edit since.
//! Its zeros were written with it, so that appending allocates nothing:
//!
//! ```text
//! | header | header | state | state | edit | edit | … | zeros |
//! record: | salted crc32 of the rest: u32 | length: u32 | body: length | zeros to the end of the block |
//! ```
//!
//! Once a record is durable, the older header is overwritten to say so. That is how a lost record is told
//! from one that was never written.

use super::{state::Manifest, version_1::ManifestV1};
use crate::{
    format::{
        Damage, Origin, Place, agrees,
        document::{Document, FORMAT_VERSION, encode_body, wrap},
        field, parse,
    },
    memory::BLOCK,
};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

pub(crate) const MANIFEST_MAGIC: &[u8; 8] = b"RINGWMAN";
pub(crate) const HEADER_BLOCKS: usize = 2;
const COPIES: usize = 2;

/// The document that begins a manifest.
#[derive(Serialize, Deserialize)]
pub(super) enum FirstDocument<'a> {
    Closed(Box<Cow<'a, Manifest>>),
    EditLog(EditLogHeader),
}

impl Document for FirstDocument<'_> {
    const MAGIC: &'static [u8; 8] = MANIFEST_MAGIC;
    const WRITTEN_AS: u32 = FORMAT_VERSION;

    fn parse(format_version: u32, structure: &[u8]) -> Result<Self, Damage> {
        match format_version {
            1 => Ok(Self::Closed(Box::new(Cow::Owned(parse::<ManifestV1>(structure)?.into())))),
            _ => parse(structure),
        }
    }
}

/// A closed file of the manifest, in the given format version.
pub(crate) fn closed_file(manifest: &Manifest, format_version: u32) -> Vec<u8> {
    let mut half = match format_version {
        1 => wrap(MANIFEST_MAGIC, 1, &encode_body(1, &ManifestV1::from(manifest.clone()))),
        _ => FirstDocument::Closed(Box::new(Cow::Borrowed(manifest))).encode(),
    };
    half.resize(half_len(half.len(), format_version), 0);
    half.repeat(COPIES)
}

/// The most that a closed file takes, if its head and version serialize to `state_len` bytes.
pub(crate) fn closed_file_len(state_len: usize) -> usize {
    /// More than a document adds to the state.
    const WRAPPING: usize = 32;
    COPIES * half_len(state_len + WRAPPING, FORMAT_VERSION)
}

/// The length of each half of a closed file.
pub(super) fn half_len(document_len: usize, format_version: u32) -> usize {
    // In format version 1 the copies of a small manifest share a block.
    document_len.next_multiple_of(if format_version == 1 { BLOCK / COPIES } else { BLOCK })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EditLogHeader {
    /// Drawn at random for each file.
    pub salt: Origin,
    pub file_len: usize,
    /// Where the records that are known to be durable end.
    pub durable_len: usize,
}

impl EditLogHeader {
    pub fn to_block(self) -> Vec<u8> {
        let mut block = FirstDocument::EditLog(self).encode();
        block.resize(BLOCK, 0);
        block
    }
}

/// The state or an edit, as an edit log holds it.
pub(crate) struct Record<'a> {
    pub(super) body: Cow<'a, [u8]>,
}

impl<'a> Record<'a> {
    const LENGTH_AT: usize = 4;
    const HEADER: usize = 8;

    pub fn new(structure: &impl Serialize) -> Self {
        Self { body: encode_body(FORMAT_VERSION, structure).into() }
    }

    /// The length of one copy, with its zeros.
    pub(super) fn copy_len(&self) -> usize {
        (Self::HEADER + self.body.len()).next_multiple_of(BLOCK)
    }

    /// The length of both copies.
    pub fn stored_len(&self) -> usize {
        COPIES * self.copy_len()
    }

    /// Fills `out`, which is [`stored_len`](Self::stored_len) bytes long and goes at `start` in the file.
    pub fn encode(&self, salt: Origin, start: usize, out: &mut [u8]) {
        let length = u32::try_from(self.body.len()).expect("a manifest is far smaller than 4 GiB");
        let length = length.to_le_bytes();
        for (copy, out) in out.chunks_mut(self.copy_len()).enumerate() {
            let checksum = Self::place(salt, start, copy).checksum(&[&length, &self.body]);
            let (stored, zeros) = out.split_at_mut(Self::HEADER + self.body.len());
            stored[..Self::LENGTH_AT].copy_from_slice(&checksum.to_le_bytes());
            stored[Self::LENGTH_AT..Self::HEADER].copy_from_slice(&length);
            stored[Self::HEADER..].copy_from_slice(&self.body);
            zeros.fill(0);
        }
    }

    /// The first copy of the record at `start` in the file, if it is intact.
    pub(super) fn first_copy(file: &'a [u8], salt: Origin, start: usize) -> Option<Self> {
        Self::decode(file.get(start..)?, Self::place(salt, start, 0), |_| true)
    }

    /// The second copy of the record at `start`, if it is intact and the first takes `copy_len` bytes.
    pub(super) fn second_copy(file: &'a [u8], salt: Origin, start: usize, copy_len: usize) -> Option<Self> {
        let bytes = file.get(start + copy_len..)?;
        Self::decode(bytes, Self::place(salt, start, 1), |record| record.copy_len() == copy_len)
    }

    fn decode(bytes: &'a [u8], place: Place, is_plausible: impl Fn(&Self) -> bool) -> Option<Self> {
        let header = bytes.get(..Self::HEADER)?;
        let end = Self::HEADER + u32::from_le_bytes(field(header, Self::LENGTH_AT)) as usize;
        let record = Self { body: bytes.get(Self::HEADER..end)?.into() };
        // Zeros are not a record, even in the one place in four billion whose checksum is zero.
        let is_intact = !record.body.is_empty()
            && is_plausible(&record)
            && agrees(field(header, 0), place.checksum(&[&bytes[Self::LENGTH_AT..end]]));
        is_intact.then_some(record)
    }

    /// Both copies are salted with where the first begins, so a second never passes for a later record's.
    fn place(salt: Origin, start: usize, copy: usize) -> Place {
        Place { origin: salt, file: copy as u64, offset: start as u64 }
    }
}
