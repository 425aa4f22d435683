//! A typed, versioned, checksummed structure. Every file begins with one.
//!
//! ```text
//! | magic: 8 | version: u32 | length: u32 | postcard body: length | crc32 of all before: u32 |
//! ```
//!
//! Every version keeps this frame, so that a newer file can be told from a damaged one.

use super::{Damage, DatabaseId, Locate, Origin, Place, agrees, field, parse};
use crate::base::{Error, ErrorKind, Result, Seq};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::path::Path;

const LATEST_VERSION: u32 = 2;
const HEADER: usize = 16;
/// How every magic begins.
const FAMILY: &[u8] = b"RINGW";

pub(crate) trait Document: Serialize + DeserializeOwned {
    const MAGIC: &[u8; 8];
    /// The format version that last changed it.
    const VERSION: u32 = 1;

    fn encode(&self) -> Vec<u8> {
        wrap(Self::MAGIC, Self::VERSION, self)
    }

    /// Reads a body of a version up to [`VERSION`](Self::VERSION).
    fn parse(_version: u32, body: &[u8]) -> Result<Self, Damage> {
        parse(body)
    }

    /// Reads the document at the start of `bytes`, which came from `offset` in the file at `path`.
    fn decode(bytes: &[u8], path: &Path, offset: u64) -> Result<Self> {
        Self::try_decode(bytes, path)?.at(path, offset)
    }

    /// Keeps damage apart from a version that this release cannot read, which is the outer error.
    fn try_decode(bytes: &[u8], path: &Path) -> Result<Result<Self, Damage>> {
        let (version, body) = match unwrap(Self::MAGIC, bytes) {
            Ok(parts) => parts,
            Err(damage) => return Ok(Err(damage)),
        };
        check_version(version, Self::VERSION, path).map(|()| Self::parse(version, body))
    }
}

/// Fails if `bytes` begin with an intact document, of any kind, whose version this release cannot read.
pub(crate) fn refuse_unknown_version(bytes: &[u8], path: &Path) -> Result<()> {
    unwrap(FAMILY, bytes).map_or(Ok(()), |(version, _)| check_version(version, LATEST_VERSION, path))
}

fn check_version(version: u32, latest: u32, path: &Path) -> Result<()> {
    if (1..=latest).contains(&version) {
        return Ok(());
    }
    let path = path.display();
    let message = format!(
        "{path} has format version {version}, and this release reads such a file up to version {latest}"
    );
    Err(Error::new(ErrorKind::UnsupportedVersion, message))
}

pub(super) fn wrap(magic: &[u8; 8], version: u32, document: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_allocvec(document).expect("documents hold only types that serialize");
    let length = u32::try_from(body.len()).expect("documents are far smaller than 4 GiB");
    let mut bytes = [&magic[..], &version.to_le_bytes(), &length.to_le_bytes(), &body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn unwrap<'a>(magic: &[u8], bytes: &'a [u8]) -> Result<(u32, &'a [u8]), Damage> {
    let header = bytes.get(..HEADER).ok_or(Damage::CUT_SHORT)?;
    if !header.starts_with(magic) {
        return Err(Damage("it does not begin as a Ringwood file of this kind does"));
    }
    let end = HEADER + u32::from_le_bytes(field(header, 12)) as usize;
    let stored = bytes.get(end..end + 4).ok_or(Damage::CUT_SHORT)?;
    if !agrees(field(stored, 0), crc32fast::hash(&bytes[..end])) {
        return Err(Damage::CHECKSUM);
    }
    Ok((u32::from_le_bytes(field(header, 8)), &bytes[HEADER..end]))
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

    /// Where the file's first envelope is.
    pub fn end(&self) -> u64 {
        self.encode().len() as u64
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

/// Marks a directory in which a first checkpoint, a salvage or a restore has been begun.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Unfinished;

impl Document for Unfinished {
    const MAGIC: &[u8; 8] = b"RINGWUNF";
}
