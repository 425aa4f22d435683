//! Splitting lines into cells.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::input::at_line;
use crate::input::layout::Layout;
use crate::input::lines::{BYTE_ORDER_MARK, Lines};

const LITERAL_QUOTES: &str = "If quotation marks are ordinary text in this file, pass --literal-quotes.";

/// The cells of one line, or of several if a quoted cell spans them.
#[derive(Clone, Default)]
pub struct Record {
    /// The line that it starts on.
    pub line: u64,
    trim: bool,
    text: String,
    /// Within `text`.
    cells: Vec<Range<usize>>,
}

impl Record {
    /// The number of cells.
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells that are not blank.
    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.trim_start().is_empty()).count()
    }

    /// One cell; empty beyond the record's end.
    pub fn cell(&self, position: usize) -> &str {
        let cell = self.cells.get(position).map_or("", |cell| &self.text[cell.clone()]);
        if self.trim { cell.trim() } else { cell }
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|position| self.cell(position))
    }

    fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.trim_start_matches(BYTE_ORDER_MARK).trim_start().is_empty())
    }
}

/// A cursor over the records that have something in them.
pub struct Records {
    lines: Lines,
    separator: u8,
    /// `None` where quotation marks are ordinary text.
    parser: Option<Reader>,
    /// The parser's output.
    unquoted: Vec<u8>,
    current: Record,
}

impl Records {
    pub fn new(lines: Lines, separator: u8, layout: &Layout) -> Self {
        let parser = (!layout.literal_quotes).then(|| {
            let mut parser = ReaderBuilder::new().delimiter(separator).build();
            // The parser drops a U+FEFF that starts its first input, which here may be any cell.
            parser.read_field(b"\n", &mut [0]);
            parser
        });
        let current = Record { trim: layout.trim, ..Record::default() };
        Self { lines, separator, parser, unquoted: Vec::new(), current }
    }

    pub fn current(&self) -> &Record {
        &self.current
    }

    /// Moves to the next record, and tells whether there was one.
    pub fn advance(&mut self) -> Result<bool> {
        while self.lines.advance_to_content()? {
            let Record { line, text, cells, .. } = &mut self.current;
            *line = self.lines.number();
            text.clear();
            cells.clear();
            match &mut self.parser {
                Some(parser) if memchr::memchr(b'"', self.lines.bytes()).is_some() => {
                    // A joined export's mark would hide the quotation mark that opens its first cell.
                    self.lines.drop_byte_order_mark_before(b"\"");
                    unquote(parser, &mut self.lines, &mut self.unquoted, cells)?;
                    let written = self.lines.text()?;
                    check_quotes(written.as_bytes(), &self.unquoted, cells)
                        .with_context(|| at_line(*line))?;
                    text.push_str(str::from_utf8(&self.unquoted)?);
                }
                _ => self.split()?,
            }
            if !self.current.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Splits a line without quoting, as most are, several times faster than the parser would.
    fn split(&mut self) -> Result<()> {
        let Record { text, cells, .. } = &mut self.current;
        text.push_str(self.lines.text()?);
        let mut start = 0;
        for end in memchr::memchr_iter(self.separator, text.as_bytes()).chain([text.len()]) {
            cells.push(start..end);
            start = end + 1;
        }
        Ok(())
    }
}

/// Parses the record that starts at the current line, taking in more lines while a quoted cell is open.
fn unquote(
    parser: &mut Reader,
    lines: &mut Lines,
    out: &mut Vec<u8>,
    cells: &mut Vec<Range<usize>>,
) -> Result<()> {
    let (mut read, mut written) = (0, 0);
    loop {
        let window = lines.bytes();
        out.resize(window.len() + 1, 0);
        // The window lacks its last line end, so one is offered. An open cell would take it as text: then
        // the output is discarded, and the real line end arrives with the next line.
        let at_line_end = read == window.len();
        let (result, consumed, produced) = if at_line_end {
            parser.read_field(b"\n", &mut out[written..])
        } else {
            parser.read_field(&window[read..], &mut out[written..])
        };
        if !at_line_end {
            read += consumed;
            written += produced;
        }
        match result {
            ReadFieldResult::Field { record_end } => {
                cells.push(cells.last().map_or(0, |cell| cell.end)..written);
                if record_end {
                    out.truncate(written);
                    return Ok(());
                }
            }
            _ if at_line_end && !lines.extend()? => {
                bail!("{}: A quoted cell is never closed. {LITERAL_QUOTES}", at_line(lines.number()))
            }
            _ => {}
        }
    }
}

/// The parser forgives text after a closing quotation mark by dropping the marks, which would alter the cell.
/// So a cell that opens with one must be written exactly as quoting its content would give.
fn check_quotes(mut written: &[u8], unquoted: &[u8], cells: &[Range<usize>]) -> Result<()> {
    for (position, cell) in cells.iter().enumerate() {
        let cell = &unquoted[cell.clone()];
        let mut rest = written.get(cell.len()..);
        if let Some(inside) = written.strip_prefix(b"\"") {
            rest = cell.split(|&byte| byte == b'"').enumerate().try_fold(inside, |rest, (index, piece)| {
                let rest = if index == 0 { rest } else { rest.strip_prefix(b"\"")? };
                rest.strip_prefix(piece)?.strip_prefix(b"\"")
            });
        }
        let Some(rest) = rest else {
            bail!("Cell {} goes on after its closing quotation mark. {LITERAL_QUOTES}", position + 1);
        };
        written = rest.get(1..).unwrap_or_default();
    }
    Ok(())
}
