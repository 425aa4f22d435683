//! Reading rows from the files that people have.
//!
//! [`source`] turns a file into [`lines`], and [`delimited`], [`json_lines`] or [`key_lines`] turns those
//! into rows, as the [`layout`] directs. Readers change no byte of a cell unasked, and stop rather
//! than guess.

mod column;
mod delimited;
mod json_lines;
mod key_lines;
mod layout;
mod lines;
mod source;

use std::borrow::Cow;

use anyhow::Result;
use smallvec::SmallVec;

pub use self::layout::Layout;
pub use self::source::Source;

/// One row of a file, as UTF-8.
pub struct Row<'a> {
    /// The line that it starts on, counted from 1 as an editor does.
    pub line: u64,
    /// A cell for each key column.
    pub key: SmallVec<[Cow<'a, [u8]>; 2]>,
    /// The value column, or the whole row as a JSON object.
    pub value: Cow<'a, [u8]>,
    /// Why a cell of the key is empty, where the row does not have it at all.
    pub missing_key: Option<String>,
}

/// A file's rows in order, each borrowed from the reader's buffers.
pub trait Rows {
    fn next_row(&mut self) -> Result<Option<Row<'_>>>;
}

/// The context for an error in one line.
pub fn at_line(line: u64) -> String {
    format!("line {line}")
}
