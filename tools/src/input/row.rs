//! What every reader gives.

use std::borrow::Cow;

use anyhow::Result;
use smallvec::SmallVec;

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
