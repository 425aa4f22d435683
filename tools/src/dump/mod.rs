//! The format of dumps, as `docs/command.md` describes it. It knows nothing of the engine's own files.
//!
//! ```text
//! | "RINGWDMP" | version: u32 | record | record | …
//! record: | tag: u8 | length: u32 | payload | CRC-32 of the dump so far, but for its checksums: u32 |
//! row:    | key length: u32 | value length: u32 | deadline: u64 | key | value |
//! ```

mod headings;
mod reader;
mod writer;

use std::time::SystemTime;

pub use self::headings::{DatabaseHeading, TableHeading};
pub use self::reader::{Reader, Record};
pub use self::writer::Writer;

pub const MAGIC: &[u8; 8] = b"RINGWDMP";
const VERSION: u32 = 1;

const DATABASE: u8 = b'D';
const TABLE: u8 = b'T';
const ROWS: u8 = b'R';
const END: u8 = b'E';

/// A record of rows ends with the one that takes it past this.
const RECORD_BYTES: usize = 256 << 10;
const ROW_HEADER: usize = 16;

pub struct Row<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub deadline: Option<SystemTime>,
}
