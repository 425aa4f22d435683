//! Finding the header, and with it the separator, by looking for the key column.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, bail};

use super::records::Records;
use crate::input::layout::{Format, Layout};
use crate::input::lines::Lines;
use crate::input::{at_line, column};

const SEPARATORS: &[u8] = b",\t;|";
/// How many records to look at.
pub const REACH: usize = 100;

/// Where the header is, and how to split it.
#[derive(Clone, Copy)]
pub struct Header {
    pub line: u64,
    pub separator: u8,
}

/// A record that could be the header under one separator.
struct Candidate {
    header: Header,
    cells: Vec<String>,
    /// Whether it has several cells, and the next record as many.
    heads_a_table: bool,
}

pub fn locate(lines: &mut Lines, layout: &Layout) -> Result<Header> {
    let separators = match layout.format {
        Some(Format::Tsv) => b"\t",
        _ if layout.separator.is_some() => layout.separator.as_slice(),
        _ => SEPARATORS,
    };
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut unreadable = None;
    for &separator in separators {
        // Good lines can be malformed under a wrong separator, so an error counts only if nothing is found.
        let outcome = gather(Records::new(lines.preview()?, separator, layout), separator, &mut candidates);
        unreadable = unreadable.or(outcome.err());
    }
    // A line that splits comes before one that does not, such as a title that repeats the column's name.
    candidates.sort_by_key(|candidate| (candidate.cells.len() == 1, candidate.header.line));

    let key = layout.key.first().map_or("", String::as_str);
    let mut matching =
        candidates.iter().filter(|candidate| candidate.cells.iter().any(|name| column::leads(name, key)));
    match (matching.next(), matching.next()) {
        (Some(a), Some(b)) if a.header.line == b.header.line && b.cells.len() > 1 => bail!(
            "{}: Both {:?} and {:?} could be the separator. Choose one with --separator.",
            at_line(a.header.line),
            char::from(a.header.separator),
            char::from(b.header.separator)
        ),
        (Some(found), _) => Ok(found.header),
        (None, _) => Err(not_found(&candidates, unreadable, key)),
    }
}

/// Collects the records that have only titles above them: comments, or lines at most half as full.
/// A data row is no candidate, so a cell that happens to equal the key's name cannot cut off the rows above.
fn gather(mut records: Records, separator: u8, candidates: &mut Vec<Candidate>) -> Result<()> {
    let mut fullest_above = 0;
    let mut previous: Option<usize> = None;
    for _ in 0..REACH {
        if !records.advance()? {
            break;
        }
        let record = records.current();
        if let Some(candidate) = previous.take().map(|index| &mut candidates[index]) {
            candidate.heads_a_table = record.width() > 1 && record.width() == candidate.cells.len();
        }
        let filled = record.filled();
        if filled >= 2 * fullest_above {
            previous = Some(candidates.len());
            candidates.push(Candidate {
                header: Header { line: record.line, separator },
                cells: record.cells().map(str::to_owned).collect(),
                heads_a_table: false,
            });
        }
        if !record.cell(0).starts_with('#') {
            fullest_above = fullest_above.max(filled);
        }
    }
    Ok(())
}

/// Explains a miss from the line that looks most like a header.
fn not_found(candidates: &[Candidate], unreadable: Option<anyhow::Error>, key: &str) -> anyhow::Error {
    let names = |candidate: &Candidate| candidate.cells.iter().filter(|cell| !cell.is_empty()).count();
    let likeliest =
        candidates.iter().min_by_key(|candidate| Reverse((candidate.heads_a_table, names(candidate))));
    match (likeliest.filter(|candidate| candidate.cells.len() > 1 || unreadable.is_none()), unreadable) {
        (Some(candidate), _) if candidate.cells.iter().any(|cell| cell.contains('\0')) => {
            anyhow!("It has NUL bytes. If it is UTF-16, pass --encoding utf-16le or --encoding utf-16be.")
        }
        (Some(candidate), _) => {
            let missing = column::missing(candidate.cells.iter().map(|name| name.trim()), key);
            anyhow!("{missing} If those are not the columns, pass --skip-lines or --separator.")
                .context(at_line(candidate.header.line))
        }
        (None, Some(error)) => error,
        (None, None) => anyhow!("It has no header."),
    }
}
