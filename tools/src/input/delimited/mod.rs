//! CSV, TSV and their kin: a header, then one record a row.

mod body;
mod columns;
mod header;
mod records;

use anyhow::{Context, Result};

use self::body::{Body, Heading};
use self::columns::Columns;
use self::records::{Record, Records};
use super::layout::Layout;
use super::lines::Lines;
use super::{Row, Rows, at_line, column};
use crate::output::messages;

/// What spreadsheets call the sums below a table. Such a row may also be data, so it only earns a note.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub struct Delimited {
    body: Body,
    columns: Columns,
    key: Vec<usize>,
    value: ValueSource,
    /// The latest row's line, if that row is labelled as a sum.
    totals_line: Option<u64>,
}

enum ValueSource {
    Column(usize),
    /// With the buffer that the JSON is built in.
    WholeRow(Vec<u8>),
}

impl Delimited {
    /// `start` is a preview of the whole file, with any lines that `lines` has skipped.
    pub fn new(mut lines: Lines, start: Lines, layout: &Layout) -> Result<Self> {
        let header = header::locate(&mut lines, layout)?;
        let mut top = lines.preview()?;
        if top.advance_to_content()? && top.number() < header.line {
            messages::note(&format!("Line {} is the header; the lines above it are skipped.", header.line));
        }
        lines.skip_through(header.line - 1)?;
        let mut records = Records::new(lines, header.separator, layout);
        records.advance()?;
        let names = records.current().clone();
        if names.width() > 1 && names.cells().skip(1).all(|name| name.starts_with(' ')) {
            messages::note(
                "The header has a space after each separator. Cells keep theirs, unless you pass --trim.",
            );
        }
        let titles = titles(Records::new(start, header.separator, layout), header.line);
        let heading = (!layout.single_header).then(|| Heading { titles, header: names.clone() });
        Self::under_header(&names, Body::new(records, heading), layout).with_context(|| at_line(header.line))
    }

    fn under_header(header: &Record, body: Body, layout: &Layout) -> Result<Self> {
        let columns = Columns::new(header)?;
        let key = column::listed(columns.names(), &layout.key)
            .map(|name| column::find(columns.names(), name))
            .collect::<Result<_>>()?;
        let value = match &layout.value {
            Some(name) => ValueSource::Column(column::find(columns.names(), name)?),
            None => {
                columns.check_distinct()?;
                ValueSource::WholeRow(Vec::new())
            }
        };
        Ok(Self { body, columns, key, value, totals_line: None })
    }
}

/// The records above the header. They were not asked for, so one that is malformed only ends the list.
fn titles(mut records: Records, header_line: u64) -> Vec<Record> {
    let mut titles = Vec::new();
    while titles.len() < header::REACH
        && records.advance().unwrap_or(false)
        && records.current().line < header_line
    {
        titles.push(records.current().clone());
    }
    titles
}

impl Rows for Delimited {
    fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        let Some(record) = self.body.next()? else {
            if let Some(line) = self.totals_line.take() {
                messages::note(&format!(
                    "Line {line} looks like a row of totals. It is loaded like any other."
                ));
            }
            return Ok(None);
        };
        let line = record.line;
        let label = record.cell(0).trim_end_matches(':');
        self.totals_line = TOTALS.iter().any(|word| label.eq_ignore_ascii_case(word)).then_some(line);
        self.columns.check_fit(record).with_context(|| at_line(line))?;
        let value: &[u8] = match &mut self.value {
            ValueSource::Column(position) => record.cell(*position).as_bytes(),
            ValueSource::WholeRow(json) => {
                self.columns.write_json(record, json)?;
                json
            }
        };
        let key = self.key.iter().map(|&position| record.cell(position).as_bytes().into()).collect();
        Ok(Some(Row { line, key, value: value.into(), missing_key: None }))
    }
}
