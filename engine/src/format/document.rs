//! A typed, checksummed structure with a format version. Every file begins with one.
//!
//! ```text
//! | magic: 8 | format version: u32 | length: u32 | postcard body: length | crc32 of all before: u32 |
//! ```
//!
//! Every format version keeps this layout, so that a newer file can be told from a damaged one.

use super::{
    Damage, DatabaseId, Locate, Origin, Place, agrees,
    extensions::{self, Extensions},
    field, parse,
};
use crate::base::{Error, ErrorKind, Result, Seq};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::path::Path;

/// The latest, which is that of a new database.
pub(crate) const FORMAT_VERSION: u32 = 2;

const FORMAT_VERSION_AT: usize = 8;
const LENGTH_AT: usize = 12;
const HEADER: usize = 16;
const CHECKSUM: usize = 4;
/// How every magic begins.
const FAMILY: &[u8] = b"RINGW";

pub(crate) trait Document: Serialize + DeserializeOwned {
    const MAGIC: &[u8; 8];
    /// The format version that it is written in: the earliest that can hold it. It is read in any.
    const WRITTEN_AS: u32 = 1;

    fn encode(&self) -> Vec<u8> {
        wrap(Self::MAGIC, Self::WRITTEN_AS, &encode_body(Self::WRITTEN_AS, self))
    }

    /// Reads what follows any extensions.
    fn parse(_format_version: u32, structure: &[u8]) -> Result<Self, Damage> {
        parse(structure)
    }

    /// Reads the document at the start of `bytes`, which came from `offset` in the file at `path`.
    fn decode(bytes: &[u8], path: &Path, offset: u64) -> Result<Self> {
        Self::try_decode(bytes, path)?.at(path, offset)
    }

    /// Keeps damage apart from a format that this release cannot read, which is the outer error.
    fn try_decode(bytes: &[u8], path: &Path) -> Result<Result<Self, Damage>> {
        let document = match Unwrapped::new(Self::MAGIC, bytes) {
            Ok(document) => document,
            Err(damage) => return Ok(Err(damage)),
        };
        Ok(document.structure(path)?.and_then(|structure| Self::parse(document.format_version, structure)))
    }
}

/// Fails if `bytes` begin with an intact document, of any kind, whose format this release cannot read.
pub(crate) fn refuse_unknown_format(bytes: &[u8], path: &Path) -> Result<()> {
    match Unwrapped::new(FAMILY, bytes) {
        Ok(document) => document.structure(path).map(drop),
        Err(_) => Ok(()),
    }
}

/// The length that the document at the start of `bytes` gives itself.
pub(crate) fn stored_len(bytes: &[u8]) -> Result<usize, Damage> {
    let header = bytes.get(..HEADER).ok_or(Damage::CUT_SHORT)?;
    Ok(HEADER + u32::from_le_bytes(field(header, LENGTH_AT)) as usize + CHECKSUM)
}

pub(super) fn encode_body(format_version: u32, structure: &impl Serialize) -> Vec<u8> {
    let body = match format_version {
        1 => postcard::to_allocvec(structure),
        _ => postcard::to_allocvec(&(Extensions::default(), structure)),
    };
    body.expect("documents hold only types that serialize")
}

pub(super) fn wrap(magic: &[u8; 8], format_version: u32, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len()).expect("documents are far smaller than 4 GiB");
    let mut bytes = [&magic[..], &format_version.to_le_bytes(), &length.to_le_bytes(), body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// A document whose checksum matched.
struct Unwrapped<'a> {
    format_version: u32,
    body: &'a [u8],
}

impl<'a> Unwrapped<'a> {
    fn new(magic: &[u8], bytes: &'a [u8]) -> Result<Self, Damage> {
        let len = stored_len(bytes)?;
        if !bytes.starts_with(magic) {
            return Err(Damage("it does not begin as a Ringwood file of this kind does"));
        }
        let (checked, checksum) = bytes.get(..len).ok_or(Damage::CUT_SHORT)?.split_at(len - CHECKSUM);
        if !agrees(field(checksum, 0), crc32fast::hash(checked)) {
            return Err(Damage::CHECKSUM);
        }
        let format_version = u32::from_le_bytes(field(checked, FORMAT_VERSION_AT));
        Ok(Self { format_version, body: &checked[HEADER..] })
    }

    /// The body without its extensions. The outer error is a format that this release cannot read.
    fn structure(&self, path: &Path) -> Result<Result<&'a [u8], Damage>> {
        match self.format_version {
            1 => Ok(Ok(self.body)),
            FORMAT_VERSION => extensions::skip(self.body, path),
            unknown => {
                let message = format!(
                    "{} has format version {unknown}, and this release reads up to format version {FORMAT_VERSION}",
                    path.display()
                );
                Err(Error::new(ErrorKind::UnsupportedVersion, message))
            }
        }
    }
}

/// The log directory's only document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogOwner {
    pub database: DatabaseId,
    /// The bytes of the data directory's path, unless the log is inside it.
    pub data_dir: Option<Vec<u8>>,
    /// The last flushed commit at the last closing. A manifest that is behind it is an old copy.
    pub flushed: Seq,
}

impl Document for LogOwner {
    const MAGIC: &[u8; 8] = b"RINGWOWN";
}

/// Begins a run or a blob file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DataHeader {
    pub origin: Origin,
    pub file: u64,
}

impl DataHeader {
    pub fn place(self, offset: u64) -> Place {
        Place { origin: self.origin, file: self.file, offset }
    }

    /// Where the first envelope is, in the file that begins with `start`. Optional fields lengthen a header.
    /// One that is damaged is taken to have none.
    pub fn end_in(&self, start: &[u8]) -> u64 {
        let len = Unwrapped::new(Self::MAGIC, start).and_then(|_| stored_len(start));
        len.unwrap_or_else(|_| self.encode().len()) as u64
    }
}

impl Document for DataHeader {
    const MAGIC: &[u8; 8] = b"RINGWDAT";
}

/// Begins the file that holds disk space back; the rest of it is zeros.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ReserveHeader;

impl Document for ReserveHeader {
    const MAGIC: &[u8; 8] = b"RINGWRSV";
}

/// Is in a directory in which a first checkpoint, a salvage or a restore has been begun.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Unfinished;

impl Document for Unfinished {
    const MAGIC: &[u8; 8] = b"RINGWUNF";
}
