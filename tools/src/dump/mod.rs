//! The format of dumps, as `docs/command.md` describes it. It knows nothing of the engine's own files.
//!
//! ```text
//! | "RINGWDMP" | format version: u32 | record | record | …
//! record: | tag: u8 | length: u32 | payload | CRC-32 of the dump so far, but for its checksums: u32 |
//! row:    | key length: u32 | value length: u32 | deadline: u64 | key | value |
//! ```

mod headings;
mod layout;
mod reader;
mod writer;

pub use self::headings::{DatabaseHeading, TableHeading};
pub use self::layout::{MAGIC, Row};
pub use self::reader::{Reader, Record};
pub use self::writer::Writer;
