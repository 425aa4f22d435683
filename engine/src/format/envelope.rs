//! The checksum and compression around each block, section index and blob.
//!
//! ```text
//! | crc32 of the place and the rest: u32 | crc32 of the place and the label: u32 | label | body |
//! label: | body length << 2 | content: u32 | plain length << 1 | is LZ4: u32 |
//! ```
//!
//! The engine knows where each envelope is. The label is for reading a file whose indexes are lost: its own
//! checksum lets a length be trusted before the body is read, and lets the next envelope be searched for.

use super::{Damage, Place, agrees, field};
use arrayvec::ArrayVec;
use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};

pub(crate) const HEADER: usize = 16;
const LABEL: usize = 8;
/// LZ4 cannot shrink anything by more than this factor.
const BEST_RATIO: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Lz4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Rows = 1,
    Index = 2,
    Value = 3,
}

/// What an envelope says of itself.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub content: Content,
    body_len: usize,
    plain_len: usize,
    compression: Compression,
}

impl Label {
    /// The label of the envelope that begins `bytes`, if an intact one was written for this place.
    pub fn read(bytes: &[u8], place: Place) -> Option<Self> {
        let header = bytes.first_chunk()?;
        Self::parse(header).filter(|_| agrees(field(header, 4), place.checksum(&[&header[LABEL..]])))
    }

    fn parse(header: &[u8; HEADER]) -> Option<Self> {
        let [body, plain] = [LABEL, LABEL + 4].map(|at| u32::from_le_bytes(field(header, at)) as usize);
        let content = [None, Some(Content::Rows), Some(Content::Index), Some(Content::Value)][body & 3]?;
        let (body_len, plain_len) = (body >> 2, plain >> 1);
        let compression = match plain & 1 {
            0 if plain_len == body_len => Compression::None,
            1 if plain_len <= body_len * BEST_RATIO => Compression::Lz4,
            _ => return None,
        };
        Some(Self { content, body_len, plain_len, compression })
    }

    /// The length of the whole envelope.
    pub fn stored_len(&self) -> usize {
        HEADER + self.body_len
    }
}

/// Makes envelopes, reusing its memory.
#[derive(Default)]
pub(crate) struct Packer {
    table: CompressTable,
    out: Vec<u8>,
}

impl Packer {
    /// Returns the envelope's header and the bytes that follow it.
    pub fn pack<'a>(
        &'a mut self,
        plain: &'a [u8],
        content: Content,
        compression: Compression,
        place: Place,
    ) -> ([u8; HEADER], &'a [u8]) {
        let compressed = if compression == Compression::Lz4 { self.compress(plain) } else { None };
        let body = compressed.unwrap_or(plain);
        let words =
            [body.len() << 2 | content as usize, plain.len() << 1 | usize::from(compressed.is_some())];
        let mut header = [0; HEADER];
        header[LABEL..].copy_from_slice(words.map(|word| (word as u32).to_le_bytes()).as_flattened());
        let of_label = place.checksum(&[&header[LABEL..]]);
        header[4..LABEL].copy_from_slice(&of_label.to_le_bytes());
        let of_all = place.checksum(&[&header[4..], body]);
        header[..4].copy_from_slice(&of_all.to_le_bytes());
        (header, body)
    }

    fn compress(&mut self, plain: &[u8]) -> Option<&[u8]> {
        self.out.resize(self.out.len().max(get_maximum_output_size(plain.len())), 0);
        let len = compress_into_with_table(plain, &mut self.out, &mut self.table).ok()?;
        // A small saving does not pay for decompressing on every read.
        (len < plain.len() - plain.len() / 16).then(|| &self.out[..len])
    }
}

/// An envelope whose checksum matched.
pub(crate) struct Envelope<'a> {
    body: &'a [u8],
    label: Label,
}

impl<'a> Envelope<'a> {
    pub fn check(bytes: &'a [u8], place: Place) -> Result<Self, Damage> {
        let (header, body) = bytes.split_first_chunk().ok_or(Damage::CUT_SHORT)?;
        if !agrees(field(header, 0), place.checksum(&[&bytes[4..]])) {
            return Err(Damage::CHECKSUM);
        }
        let label = Label::parse(header).filter(|label| label.body_len == body.len());
        Ok(Self { body, label: label.ok_or(Damage::MALFORMED)? })
    }

    pub fn plain_len(&self) -> usize {
        self.label.plain_len
    }

    /// Fills `plain`, which is [`plain_len`](Self::plain_len) bytes long.
    pub fn unpack(&self, plain: &mut [u8]) -> Result<(), Damage> {
        match self.label.compression {
            Compression::None if self.body.len() == plain.len() => plain.copy_from_slice(self.body),
            Compression::Lz4 if decompress_into(self.body, plain).is_ok_and(|len| len == plain.len()) => {}
            _ => return Err(Damage::MALFORMED),
        }
        Ok(())
    }

    pub fn to_vec(&self) -> Result<Vec<u8>, Damage> {
        let mut plain = vec![0; self.plain_len()];
        self.unpack(&mut plain).map(|()| plain)
    }
}

/// Checks consecutive envelopes as their bytes go by, in pieces of any size.
pub(crate) struct Checker {
    /// That of the current envelope.
    pub place: Place,
    header: ArrayVec<u8, HEADER>,
    /// Once the header is whole: the checksum so far, the envelope's length, and how much of it is to come.
    body: Option<(crc32fast::Hasher, usize, usize)>,
}

impl Checker {
    pub fn new(first: Place) -> Self {
        Self { place: first, header: ArrayVec::new(), body: None }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Damage> {
        while !bytes.is_empty() {
            let wanted = self.body.as_ref().map_or(self.header.remaining_capacity(), |&(_, _, left)| left);
            let piece = bytes.split_off(..wanted.min(bytes.len())).unwrap_or_default();
            if let Some((crc, _, left)) = &mut self.body {
                crc.update(piece);
                *left -= piece.len();
            } else {
                self.header.extend(piece.iter().copied());
                if self.header.is_full() {
                    let (label, mut crc) =
                        (Label::read(&self.header, self.place).ok_or(Damage::CHECKSUM)?, self.place.salted());
                    crc.update(&self.header[4..]);
                    self.body = Some((crc, label.stored_len(), label.body_len));
                }
            }
            if let Some((crc, len, _)) = self.body.take_if(|&mut (_, _, left)| left == 0) {
                if !agrees(field(&self.header, 0), crc.finalize()) {
                    return Err(Damage::CHECKSUM);
                }
                self.header.clear();
                self.place.offset += len as u64;
            }
        }
        Ok(())
    }
}
