//! The bytes of every file, as `docs/formats.md` describes them. Nothing here does I/O.
//!
//! Postcard stores no names, so the order and types of the fields and variants of whatever is serialized here
//! are part of the format. `tests/compatibility` holds files that every later release must read.

pub(crate) mod block;
pub(crate) mod catalog;
pub(crate) mod clock;
pub(crate) mod deferred;
pub(crate) mod document;
pub(crate) mod envelope;
mod extensions;
mod filter;
pub(crate) mod frame;
#[cfg(fuzzing)]
pub mod fuzzing;
pub(crate) mod log_record;
pub(crate) mod manifest;
pub(crate) mod names;
pub(crate) mod progress;
pub(crate) mod row;
pub(crate) mod section;
pub(crate) mod tail;

use crate::base::{Error, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::path::Path;

/// Why some bytes cannot be what they should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Damage(pub &'static str);

impl Damage {
    pub const CHECKSUM: Self = Self("the checksum does not match");
    pub const MALFORMED: Self = Self("the contents are malformed");
    pub const CUT_SHORT: Self = Self("the file ends too soon");
    pub const TOO_LONG: Self = Self("the file goes on past its end");
    pub const OUTDATED_MANIFEST: Self = Self("it is older than the log");
    pub const FOREIGN_DOCUMENT: Self = Self("it was meant for another file");
    pub const MISFIT_EDIT: Self = Self("the edit does not fit what comes before it");
    pub const FOREIGN_SEGMENT: Self = Self("it is not this segment of this database's log");
    pub const SEGMENT_LENGTH: Self = Self("its length is not the one in its header");
    pub const OUT_OF_SEQUENCE: Self = Self("the frame does not follow the one before it");
    pub const LOG_ENDS_EARLY: Self = Self("the log ends here, before commits that were durable");
    pub const LOG_GAP: Self = Self("no intact frame is here, where the log goes on");
}

/// Turns [`Damage`] into an error that says where it is.
pub(crate) trait Locate<T> {
    fn at(self, path: &Path, offset: u64) -> Result<T>;
}

impl<T> Locate<T> for Result<T, Damage> {
    fn at(self, path: &Path, offset: u64) -> Result<T> {
        self.map_err(|damage| Error::corrupt(path, offset, damage.0))
    }
}

/// Drawn at random when a database is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DatabaseId(pub [u8; 16]);

/// Who wrote a file. For a segment that is the database. For a run or blob file it is one opening, which
/// draws it at random: so no two files have the same origin and number, even in databases that share a past.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin(pub [u8; 16]);

/// Where some bytes belong. Checksums include it, so that bytes that are intact but were meant for
/// another place, or for an earlier life of a recycled file, do not pass.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub origin: Origin,
    pub file: u64,
    pub offset: u64,
}

impl Place {
    fn checksum(self, parts: &[&[u8]]) -> u32 {
        let mut crc = self.salted();
        for part in parts {
            crc.update(part);
        }
        crc.finalize()
    }

    fn salted(self) -> crc32fast::Hasher {
        let mut salt = [0; 32];
        salt[..16].copy_from_slice(&self.origin.0);
        salt[16..24].copy_from_slice(&self.file.to_le_bytes());
        salt[24..].copy_from_slice(&self.offset.to_le_bytes());
        let mut crc = crc32fast::Hasher::new();
        crc.update(&salt);
        crc
    }
}

/// Whether a stored checksum is the one computed. A fuzzer could not guess it, and so need not.
#[inline]
fn agrees(stored: [u8; 4], computed: u32) -> bool {
    u32::from_le_bytes(stored) == computed || cfg!(fuzzing)
}

/// Postcard alone would ignore bytes that are left over, and so silently drop a field that it does not know.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Damage> {
    match postcard::take_from_bytes(bytes) {
        Ok((parsed, [])) => Ok(parsed),
        _ => Err(Damage::MALFORMED),
    }
}

/// The `N` bytes at `offset`, which the caller knows to be in bounds.
#[inline]
fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("the caller checked the length")
}

#[cfg(test)]
mod tests;
