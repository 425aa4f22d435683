//! Numbered lines from a stream, in bounded memory. A line ends with LF, CRLF or CR.

use std::io::Read;
use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use ringwood::limits::{MAX_KEY, MAX_VALUE};

use super::at_line;

/// Some programs start a file with this, so it is also found where files have been joined.
pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// The size of a read, and of a preview.
const CHUNK: usize = 256 << 10;
/// The longest row. Without a bound, one stray quotation mark would pull a whole file into memory.
const MAX_ROW: usize = MAX_KEY + MAX_VALUE + CHUNK;

/// A window that moves over a stream. It holds one line, or several after [`extend`](Self::extend).
pub struct Lines {
    /// `None` once the stream has ended.
    stream: Option<Box<dyn Read>>,
    buffer: Vec<u8>,
    /// The window within `buffer`, without its last line end.
    window: Range<usize>,
    /// Where the line after the window starts in `buffer`.
    next: usize,
    first_line: u64,
    last_line: u64,
}

impl Lines {
    pub fn new(stream: impl Read + 'static) -> Self {
        Self { stream: Some(Box::new(stream)), ..Self::over(Vec::new(), 0) }
    }

    fn over(buffer: Vec<u8>, lines_before: u64) -> Self {
        Self {
            stream: None,
            buffer,
            window: 0..0,
            next: 0,
            first_line: lines_before,
            last_line: lines_before,
        }
    }

    /// A copy of the next lines, to look ahead in. The last of them may be cut short.
    pub fn preview(&mut self) -> Result<Self> {
        if self.buffer.len() - self.next < CHUNK {
            self.fill()?;
        }
        Ok(Self::over(self.buffer[self.next..].to_vec(), self.last_line))
    }

    /// The number of the window's first line.
    pub fn number(&self) -> u64 {
        self.first_line
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.window.clone()]
    }

    pub fn text(&self) -> Result<&str> {
        str::from_utf8(self.bytes()).map_err(|error| {
            anyhow!(
                "The byte 0x{:02x} is not valid UTF-8. Name the file's encoding, such as --encoding \
                 windows-1252; unpack a compressed file, and save a workbook as CSV.",
                self.bytes()[error.valid_up_to()]
            )
            .context(at_line(self.first_line))
        })
    }

    /// Whether a preview taken now would reach the end of the stream.
    pub fn is_all_read(&self) -> bool {
        self.stream.is_none()
    }

    /// Drops a byte-order mark from the window's start, if `next` comes after it.
    pub fn drop_byte_order_mark_before(&mut self, next: &[u8]) {
        let mut buffer = [0; 4];
        let mark = BYTE_ORDER_MARK.encode_utf8(&mut buffer).as_bytes();
        if self.bytes().strip_prefix(mark).is_some_and(|rest| rest.starts_with(next)) {
            self.window.start += mark.len();
        }
    }

    /// Moves to the next line that is not blank, in a format where a byte-order mark is never data.
    pub fn advance_to_unmarked_content(&mut self) -> Result<bool> {
        while self.advance()? {
            self.drop_byte_order_mark_before(b"");
            if !self.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_blank(&self) -> bool {
        self.bytes().trim_ascii_start().is_empty()
    }

    /// Moves on until the next line is the one after `line`.
    pub fn skip_through(&mut self, line: u64) -> Result<()> {
        while self.last_line < line && self.advance()? {}
        Ok(())
    }

    /// Moves to the next line that is not blank, and tells whether there was one.
    pub fn advance_to_content(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn advance(&mut self) -> Result<bool> {
        self.window = self.next..self.next;
        self.first_line = self.last_line + 1;
        self.extend()
    }

    /// Adds the next line to the window, and tells whether there was one.
    pub fn extend(&mut self) -> Result<bool> {
        // Relative to `next`, which a fill moves.
        let mut searched = 0;
        let (length, line_end) = loop {
            let rest = &self.buffer[self.next..];
            let found = memchr::memchr2(b'\n', b'\r', &rest[searched..]);
            searched = found.map_or(rest.len(), |at| searched + at);
            match rest[searched..] {
                // The line, or its CRLF, may go on in the next chunk.
                [] | [b'\r'] if self.stream.is_some() => self.fill()?,
                [] if searched == 0 => return Ok(false),
                [] => break (searched, 0),
                [b'\r', b'\n', ..] => break (searched, 2),
                _ => break (searched, 1),
            }
        };
        self.window.end = self.next + length;
        self.next = self.window.end + line_end;
        self.last_line += 1;
        Ok(true)
    }

    /// Drops what lies before the window, and reads one more chunk.
    fn fill(&mut self) -> Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        self.buffer.drain(..self.window.start);
        self.next -= self.window.start;
        self.window = 0..self.window.len();
        ensure!(
            self.buffer.len() <= MAX_ROW,
            "{}: The row is longer than {}. A closing quotation mark may be missing.",
            at_line(self.first_line),
            ByteSize(MAX_VALUE as u64)
        );
        match stream.take(CHUNK as u64).read_to_end(&mut self.buffer) {
            Ok(read) if read < CHUNK => self.stream = None,
            Ok(_) => {}
            Err(error) => bail!("Reading failed: {error}."),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_counts_once_wherever_a_chunk_ends() {
        for length in CHUNK - 3..CHUNK + 2 {
            for line_end in ["\n", "\r\n", "\r"] {
                let long = "x".repeat(length);
                let mut lines = Lines::new(std::io::Cursor::new([&long, "", "last"].join(line_end)));
                let mut seen: Vec<(u64, usize)> = Vec::new();
                while lines.advance_to_content().unwrap() {
                    seen.push((lines.number(), lines.bytes().len()));
                }
                assert_eq!(seen, [(1, length), (3, 4)], "{line_end:?} after {length} bytes");
            }
        }
    }
}
