//! JSON Lines: one object a line.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::layout::Layout;
use super::lines::Lines;
use super::{Row, Rows, at_line, column};
use crate::output::messages::{self, counted, excerpt};

const CONVERT: &str = "JSON Lines has one whole object a line";

/// Whether a file is meant as JSON, by its name or by a preview that stands on its first line.
/// Arrays and files under a comment count, so that they are refused in JSON's terms rather than CSV's.
pub fn recognize(name: &str, mut preview: Lines) -> Result<bool> {
    let name = name.to_ascii_lowercase();
    if [".jsonl", ".ndjson", ".json"].iter().any(|extension| name.ends_with(extension)) {
        return Ok(true);
    }
    loop {
        match preview.bytes().trim_ascii() {
            [b'{', ..] | [b'['] | [b'[', b'{', ..] => return Ok(true),
            [b'#' | b'/' | b'`', ..] => {}
            _ => return Ok(false),
        }
        if !preview.advance_to_content()? {
            return Ok(false);
        }
    }
}

pub struct JsonLines<'a> {
    lines: Lines,
    layout: &'a Layout,
    /// Whether any row so far has the `--value` field.
    has_value: bool,
    /// The rows so far that lack it.
    lacking: Option<Lacking>,
}

struct Lacking {
    rows: u64,
    first_line: u64,
    /// Lists the fields that the first of them has.
    message: String,
}

impl<'a> JsonLines<'a> {
    pub fn new(mut lines: Lines, layout: &'a Layout) -> Result<Self> {
        let preview = lines.preview()?;
        // Only a file that ends here can be judged before its rows are stored.
        if lines.is_all_read() && layout.value.is_some() {
            Self::over(preview, layout).look_for_value()?;
        }
        Ok(Self::over(lines, layout))
    }

    fn over(lines: Lines, layout: &'a Layout) -> Self {
        Self { lines, layout, has_value: false, lacking: None }
    }

    fn look_for_value(mut self) -> Result<()> {
        while !self.has_value && self.lines.advance_to_unmarked_content()? {
            // A bad line is reported when it is reached.
            if self.row().is_err() {
                return Ok(());
            }
        }
        self.check_value_exists()
    }

    /// The row of the current line.
    fn row(&mut self) -> Result<Row<'_>> {
        let (line, text) = (self.lines.number(), self.lines.text()?);
        let mut parse = || -> Result<Row<'_>> {
            let object: Object<'_> = serde_json::from_str(text).map_err(|error| explain(text, &error))?;
            let mut row = object.key(&self.layout.key, line)?;
            let Some(name) = &self.layout.value else {
                row.value = text.trim_ascii().as_bytes().into();
                return Ok(row);
            };
            if let Some(json) = object.field(name)? {
                self.has_value = true;
                row.value = content(json)?;
            } else {
                let first =
                    || Lacking { rows: 0, first_line: line, message: column::missing(object.names(), name) };
                self.lacking.get_or_insert_with(first).rows += 1;
            }
            Ok(row)
        };
        parse().with_context(|| at_line(line))
    }

    /// A field that no row has is a mistyped name.
    fn check_value_exists(&self) -> Result<()> {
        match &self.lacking {
            Some(Lacking { first_line, message, .. }) if !self.has_value => {
                bail!("{}: {message} No later row has it either.", at_line(*first_line))
            }
            _ => Ok(()),
        }
    }
}

impl Rows for JsonLines<'_> {
    fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        if self.lines.advance_to_unmarked_content()? {
            return self.row().map(Some);
        }
        self.check_value_exists()?;
        if let Some(Lacking { rows, first_line, .. }) = self.lacking.take() {
            messages::note(&format!(
                "The value is empty in {} without the --value field, first at line {first_line}.",
                counted(rows, "row")
            ));
        }
        Ok(None)
    }
}

/// A string's text, or any other value as it is written, so that numbers keep every digit.
fn content(json: &str) -> Result<Cow<'_, [u8]>> {
    match json.as_bytes() {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Ok(Cow::Borrowed(text)),
        [b'"', ..] => match serde_json::from_str::<String>(json) {
            Ok(text) => Ok(Cow::Owned(text.into_bytes())),
            Err(error) => bail!("The string {} is not valid Unicode: {}.", excerpt(json), cause(&error)),
        },
        other => Ok(Cow::Borrowed(other)),
    }
}

fn explain(text: &str, error: &serde_json::Error) -> anyhow::Error {
    match text.trim_ascii().as_bytes() {
        [b'[', ..] => anyhow!("This is an array, and {CONVERT}. Convert the file with jq -c '.[]'."),
        [b'{'] => anyhow!("This object spans lines, and {CONVERT}. Convert the file with jq -c '.'."),
        [b'{', ..] => anyhow!("This is not valid JSON: {} at byte {}.", cause(error), error.column()),
        other => anyhow!("{} is not an object, and {CONVERT}.", excerpt(other)),
    }
}

/// The parser's message without its position, whose line is always 1.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}

/// An object's fields, unparsed. Unlike a map it keeps repeated names, which are an ambiguity to report.
struct Object<'t>(Vec<(Name<'t>, &'t RawValue)>);

#[derive(Deserialize)]
struct Name<'t>(#[serde(borrow)] Cow<'t, str>);

impl<'t> Object<'t> {
    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(|(name, _)| &*name.0)
    }

    fn field(&self, wanted: &str) -> Result<Option<&'t str>> {
        Ok(column::position(self.names(), wanted)?.map(|position| self.0[position].1.get()))
    }

    /// A row with the key that `options` name, and an empty value.
    fn key(&self, options: &[String], line: u64) -> Result<Row<'t>> {
        let mut row = Row { line, key: SmallVec::new(), value: Cow::default(), missing_key: None };
        let unfit =
            |part| format!("The key is {}, and must be a string, a number or a boolean.", excerpt(part));
        for name in column::listed(self.names(), options) {
            let mut cell = Cow::default();
            match self.field(name)? {
                None => row.missing_key = Some(column::missing(self.names(), name)),
                Some("null") => row.missing_key = Some(unfit("null")),
                Some(part) if part.starts_with(['{', '[']) => bail!(unfit(part)),
                Some(part) => cell = content(part)?,
            }
            row.key.push(cell);
        }
        Ok(row)
    }
}

impl<'t> Deserialize<'t> for Object<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::with_capacity(8)))
    }
}

impl<'t> Visitor<'t> for Object<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(field) = fields.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
