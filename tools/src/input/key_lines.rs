//! A bare list of keys: one a line, with no header and no values.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use smallvec::smallvec;

use super::layout::Layout;
use super::lines::Lines;
use super::{Row, Rows};
use crate::output::messages;

pub struct KeyLines {
    lines: Lines,
    trim: bool,
}

impl KeyLines {
    /// `preview` stands on the first line.
    pub fn new(lines: Lines, preview: &Lines, layout: &Layout) -> Result<Self> {
        ensure!(
            layout.value.is_none() && layout.format.is_none() && layout.separator.is_none(),
            "--value, --format and --separator are for files with columns. Name the key's with --key."
        );
        if preview.bytes().iter().any(|byte| b",;\t{".contains(byte)) {
            messages::note(
                "Each whole line is taken as a key. If the file has columns, name one with --key.",
            );
        }
        Ok(Self { lines, trim: layout.trim })
    }
}

impl Rows for KeyLines {
    fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        if !self.lines.advance_to_unmarked_content()? {
            return Ok(None);
        }
        let text = self.lines.text()?;
        let key = Cow::from(if self.trim { text.trim() } else { text }.as_bytes());
        Ok(Some(Row {
            line: self.lines.number(),
            key: smallvec![key],
            value: Cow::default(),
            missing_key: None,
        }))
    }
}
