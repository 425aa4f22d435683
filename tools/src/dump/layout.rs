//! What the reader and the writer agree on.

use std::time::SystemTime;

pub const MAGIC: &[u8; 8] = b"RINGWDMP";
pub const FORMAT_VERSION: u32 = 1;

pub const DATABASE: u8 = b'D';
pub const TABLE: u8 = b'T';
pub const ROWS: u8 = b'R';
pub const END: u8 = b'E';

/// A record of rows ends with the one that takes it past this.
pub const RECORD_BYTES: usize = 256 << 10;
pub const ROW_HEADER: usize = 16;

pub struct Row<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub deadline: Option<SystemTime>,
}
