//! The records under a header. Where exports have been joined, the header comes again, and its titles too.

use std::collections::VecDeque;
use std::mem;

use anyhow::{Context, Result, ensure};

use super::header::REACH;
use super::records::{Record, Records};
use crate::input::lines::BYTE_ORDER_MARK;
use crate::input::{at_line, column};
use crate::output::messages::{self, counted};

/// What an export starts with.
pub struct Heading {
    pub titles: Vec<Record>,
    pub header: Record,
}

impl Heading {
    /// Whether `record` has the header's names, in any order.
    fn has_names_of(&self, record: &Record) -> bool {
        let is_name = |cell| self.header.cells().any(|name| is_same_name(cell, name));
        let is_in_record = |name| record.cells().any(|cell| is_same_name(cell, name));
        // Nearly every row leaves at its first cell.
        record.cells().all(|cell| is_name(cell) || is_blank(cell))
            && self.header.cells().all(|name| is_in_record(name) || is_blank(name))
    }

    fn has_order_of(&self, record: &Record) -> bool {
        self.header.cells().enumerate().all(|(position, name)| is_same_name(record.cell(position), name))
    }

    /// Whether `record` would be a title if a header came next, and could not be a row.
    fn is_stray_title(&self, record: &Record) -> bool {
        record.width() < self.header.width()
            && self.header.cells().skip(record.width()).any(|name| !is_blank(name))
            && (is_comment(record) || self.is_sparse(record))
    }

    /// Whether `record` is like one of the first export's titles. It may still be a row.
    fn resembles_a_title(&self, record: &Record) -> bool {
        self.titles.iter().any(|title| {
            is_same_name(record.cell(0), title.cell(0)) && !is_blank(title.cell(0))
                || is_comment(record) && is_comment(title)
                || self.is_sparse(record) && record.filled() == title.filled()
        })
    }

    fn is_sparse(&self, record: &Record) -> bool {
        2 * record.filled() <= self.header.filled()
    }
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

fn is_comment(record: &Record) -> bool {
    record.cell(0).trim_start_matches(BYTE_ORDER_MARK).starts_with('#')
}

fn is_same_name(cell: &str, name: &str) -> bool {
    column::resembles(cell.trim_start_matches(BYTE_ORDER_MARK), name)
}

/// A cursor over the records that are rows.
pub struct Body {
    records: Records,
    /// `None` where every record is a row.
    heading: Option<Heading>,
    /// Records that are titles if a header follows them, and otherwise rows.
    undecided: VecDeque<Record>,
    /// What has been read ahead and is to be given next. An error waits for the rows above it.
    ready: VecDeque<Result<Record>>,
    /// The current row, if it came from `ready`.
    delayed: Option<Record>,
    skipped: Option<Skipped>,
}

struct Skipped {
    first_line: u64,
    headers: u64,
    titles: u64,
}

impl Body {
    pub fn new(records: Records, heading: Option<Heading>) -> Self {
        let (undecided, ready) = Default::default();
        Self { records, heading, undecided, ready, delayed: None, skipped: None }
    }

    pub fn next(&mut self) -> Result<Option<&Record>> {
        loop {
            if let Some(record) = self.ready.pop_front() {
                return Ok(Some(self.delayed.insert(record?)));
            }
            match self.read() {
                Ok(Found::Row) if self.undecided.is_empty() => return Ok(Some(self.records.current())),
                Ok(Found::End) if self.undecided.is_empty() => {
                    self.report();
                    return Ok(None);
                }
                Ok(Found::Row) => {
                    self.undecided.push_back(self.records.current().clone());
                    self.release();
                }
                Ok(Found::PossibleTitle) => {
                    self.undecided.push_back(self.records.current().clone());
                    if self.undecided.len() > REACH {
                        self.ready.extend(self.undecided.pop_front().map(Ok));
                    }
                }
                Ok(Found::Header) => {
                    self.skip_heading();
                    self.release();
                }
                Ok(Found::End) => self.release(),
                Err(error) => {
                    self.release();
                    self.ready.push_back(Err(error));
                }
            }
        }
    }

    fn read(&mut self) -> Result<Found> {
        if !self.records.advance()? {
            return Ok(Found::End);
        }
        let Some(heading) = &self.heading else { return Ok(Found::Row) };
        let record = self.records.current();
        if heading.has_names_of(record) {
            check_order(heading, record).with_context(|| at_line(record.line))?;
            Ok(Found::Header)
        } else if heading.is_stray_title(record) || heading.resembles_a_title(record) {
            Ok(Found::PossibleTitle)
        } else {
            Ok(Found::Row)
        }
    }

    /// Takes the undecided records for rows.
    fn release(&mut self) {
        self.ready.extend(mem::take(&mut self.undecided).into_iter().map(Ok));
    }

    /// Skips the current record, which is a header, and its titles. Of records that could be rows, no more
    /// are taken for titles than the first export had.
    fn skip_heading(&mut self) {
        let Some(heading) = &self.heading else { return };
        let (mut first_line, mut titles) = (self.records.current().line, 0);
        while let Some(title) = self
            .undecided
            .pop_back_if(|record| titles < heading.titles.len() || heading.is_stray_title(record))
        {
            first_line = title.line;
            titles += 1;
        }
        let skipped = self.skipped.get_or_insert(Skipped { first_line, headers: 0, titles: 0 });
        skipped.headers += 1;
        skipped.titles += titles as u64;
    }

    fn report(&mut self) {
        let Some(Skipped { first_line, headers, titles }) = self.skipped.take() else { return };
        let titles = if titles > 0 { format!(" and {}", counted(titles, "title")) } else { String::new() };
        messages::note(&format!(
            "Skipped {}{titles}, first at line {first_line}. If they are rows, pass --single-header.",
            counted(headers, "repeated header")
        ));
    }
}

enum Found {
    Row,
    PossibleTitle,
    Header,
    End,
}

fn check_order(heading: &Heading, record: &Record) -> Result<()> {
    ensure!(
        heading.has_order_of(record),
        "The header comes again with its columns in another order. Load each export by itself, or pass \
         --single-header if this is a row."
    );
    Ok(())
}
