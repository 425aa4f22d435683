//! The checksum and compression around each block, section index and blob.
//!
//! ```text
//! | crc32 of the place and the rest: u32 | crc32 of the place and the label: u32 | label | body |
//! label: | body length << 2 | content: u32 | plain length << 1 | is LZ4: u32 |
//! ```
//!
//! If the body is not LZ4 and yet is shorter than what it unpacks to, its first byte names its codec.
//!
//! The engine knows where each envelope is. The label is for reading a file whose indexes are lost: its own
//! checksum lets a length be trusted before the body is read, and lets the next envelope be searched for.

use super::{Damage, Place, agrees, field, row::BlobRef};
use arrayvec::ArrayVec;
use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};

pub(crate) const HEADER: usize = 16;
/// Where the label's checksum is, and where the label is.
const LABEL_CHECKSUM: usize = 4;
const LABEL: usize = 8;
const CONTENT_BITS: u32 = 2;
/// LZ4 cannot shrink anything by more than this factor.
const BEST_RATIO: usize = 256;

/// A release that cannot read a codec takes it for damage, so the manifest must name a new one as a
/// required feature before it is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Lz4,
}

impl Compression {
    /// Every codec, in the order of the bytes that name them.
    const ALL: &[Self] = &[Self::None, Self::Lz4];

    /// Whether so many stored bytes can unpack to so many. This bounds what a forged length can allocate.
    fn can_give(self, stored_len: usize, plain_len: usize) -> bool {
        match self {
            Self::None => plain_len == stored_len,
            Self::Lz4 => plain_len <= stored_len * BEST_RATIO,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// What an optional field of a run's tail points to, such as a dictionary, or padding. Other readers pass over it.
    Auxiliary = 0,
    Rows = 1,
    Index = 2,
    Value = 3,
}

impl Content {
    /// In the order of their codes.
    const ALL: [Self; 1 << CONTENT_BITS] = [Self::Auxiliary, Self::Rows, Self::Index, Self::Value];
}

/// What an envelope says of itself.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub content: Content,
    body_len: usize,
    plain_len: usize,
    is_lz4: bool,
}

impl Label {
    /// The label of the envelope that begins `bytes`, if an intact one was written for this place.
    pub fn read(bytes: &[u8], place: Place) -> Option<Self> {
        let header = bytes.first_chunk()?;
        Self::parse(header)
            .filter(|_| agrees(field(header, LABEL_CHECKSUM), place.checksum(&[&header[LABEL..]])))
    }

    fn parse(header: &[u8; HEADER]) -> Option<Self> {
        let body_word = u32::from_le_bytes(field(header, LABEL)) as usize;
        let plain_word = u32::from_le_bytes(field(header, LABEL + 4)) as usize;
        let label = Self {
            content: Content::ALL[body_word % Content::ALL.len()],
            body_len: body_word >> CONTENT_BITS,
            plain_len: plain_word >> 1,
            is_lz4: plain_word & 1 == 1,
        };
        // Zeros are not a label, even in the one place in four billion whose checksum is zero. Nor is
        // anything that would make its contents longer, which makes a false find rarer in a search.
        (body_word != 0 && label.body_len <= label.plain_len).then_some(label)
    }

    fn encode(&self, header: &mut [u8; HEADER]) {
        let body_word = self.body_len << CONTENT_BITS | self.content as usize;
        let plain_word = self.plain_len << 1 | usize::from(self.is_lz4);
        header[LABEL..LABEL + 4].copy_from_slice(&(body_word as u32).to_le_bytes());
        header[LABEL + 4..].copy_from_slice(&(plain_word as u32).to_le_bytes());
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
        let label =
            Label { content, body_len: body.len(), plain_len: plain.len(), is_lz4: compressed.is_some() };
        let mut header = [0; HEADER];
        label.encode(&mut header);
        let of_label = place.checksum(&[&header[LABEL..]]);
        header[LABEL_CHECKSUM..LABEL].copy_from_slice(&of_label.to_le_bytes());
        let of_all = place.checksum(&[&header[LABEL_CHECKSUM..], body]);
        header[..LABEL_CHECKSUM].copy_from_slice(&of_all.to_le_bytes());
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
    /// The body, without any codec byte.
    stored: &'a [u8],
    compression: Compression,
    plain_len: usize,
}

impl<'a> Envelope<'a> {
    pub fn check(bytes: &'a [u8], place: Place) -> Result<Self, Damage> {
        let (header, body) = bytes.split_first_chunk().ok_or(Damage::CUT_SHORT)?;
        if !agrees(field(header, 0), place.checksum(&[&bytes[LABEL_CHECKSUM..]])) {
            return Err(Damage::CHECKSUM);
        }
        let label = Label::parse(header).filter(|label| label.body_len == body.len());
        let Label { plain_len, is_lz4, .. } = label.ok_or(Damage::MALFORMED)?;
        let (compression, stored) = if is_lz4 {
            (Compression::Lz4, body)
        } else if plain_len == body.len() {
            (Compression::None, body)
        } else {
            let (&codec, stored) = body.split_first().ok_or(Damage::MALFORMED)?;
            (*Compression::ALL.get(usize::from(codec)).ok_or(Damage("the codec is unknown"))?, stored)
        };
        if !compression.can_give(stored.len(), plain_len) {
            return Err(Damage::MALFORMED);
        }
        Ok(Self { stored, compression, plain_len })
    }

    /// The value that `blob` refers to, from its envelope.
    pub fn value_of(bytes: &'a [u8], blob: BlobRef, place: Place) -> Result<Vec<u8>, Damage> {
        let envelope = Self::check(bytes, place)?;
        if envelope.plain_len != blob.plain_len as usize {
            return Err(Damage("the value is not of the length that its row gives"));
        }
        envelope.to_vec()
    }

    pub fn plain_len(&self) -> usize {
        self.plain_len
    }

    /// Fills `plain`, which is [`plain_len`](Self::plain_len) bytes long.
    pub fn unpack(&self, plain: &mut [u8]) -> Result<(), Damage> {
        match self.compression {
            Compression::None if self.stored.len() == plain.len() => plain.copy_from_slice(self.stored),
            Compression::Lz4 if decompress_into(self.stored, plain).is_ok_and(|len| len == plain.len()) => {}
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
    /// Known once the header is whole.
    body: Option<BodyCheck>,
}

struct BodyCheck {
    checksum: crc32fast::Hasher,
    label: Label,
    /// How many bytes are still to come.
    left: usize,
}

impl Checker {
    pub fn new(first: Place) -> Self {
        Self { place: first, header: ArrayVec::new(), body: None }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Damage> {
        while !bytes.is_empty() {
            let wanted = self.body.as_ref().map_or(self.header.remaining_capacity(), |body| body.left);
            let piece = bytes.split_off(..wanted.min(bytes.len())).unwrap_or_default();
            match &mut self.body {
                Some(body) => {
                    body.checksum.update(piece);
                    body.left -= piece.len();
                }
                None => self.feed_header(piece)?,
            }
            if let Some(body) = self.body.take_if(|body| body.left == 0) {
                if !agrees(field(&self.header, 0), body.checksum.finalize()) {
                    return Err(Damage::CHECKSUM);
                }
                self.header.clear();
                self.place.offset += body.label.stored_len() as u64;
            }
        }
        Ok(())
    }

    fn feed_header(&mut self, piece: &[u8]) -> Result<(), Damage> {
        self.header.extend(piece.iter().copied());
        if self.header.is_full() {
            let label = Label::read(&self.header, self.place).ok_or(Damage::CHECKSUM)?;
            let mut checksum = self.place.salted();
            checksum.update(&self.header[LABEL_CHECKSUM..]);
            self.body = Some(BodyCheck { checksum, label, left: label.body_len });
        }
        Ok(())
    }
}
