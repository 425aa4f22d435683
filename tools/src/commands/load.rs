//! `ringwood load`

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use memchr::memmem::Finder;
use ringwood::{Db, Table, TableOptions};

use super::Answer;
use crate::database::{Settings, Target, check_size};
use crate::duplicates::{Fingerprint, KnownKeys};
use crate::input::{Layout, Row, Rows, Source, at_line};
use crate::keys::KeySpelling;
use crate::output::messages::{self, counted, excerpt};
use crate::output::progress::Progress;
use crate::output::results;
use crate::pipeline::{Pipeline, Tally};
use crate::spelling::Spelling;

const EXAMPLES: &str = "\
Of rows with one key, the last wins, and the summary counts them. A bad row stops the load, with every row before it stored and none \
after it; loading the corrected file again is safe.

Examples:
  ringwood load data vendors oui.csv --key Assignment
  ringwood load data cities export.csv --key code --value name --encoding windows-1252
  ringwood load data scores scores.csv --key player,year --value points
  zcat events.jsonl.gz | ringwood load data events - --key id";

/// Store the rows of a CSV, TSV or JSON Lines file, creating the database and the table if needed
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("key", |key| key.required(true)))]
pub struct Load {
    #[command(flatten)]
    target: Target,
    /// The file to read, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    layout: Layout,
    /// What to do with a row whose key is empty
    #[arg(long, value_enum, value_name = "ACTION", default_value_t)]
    empty_keys: EmptyKeys,
    /// What to do with a row whose key the table has, from an earlier row or from before the load
    #[arg(long, value_enum, value_name = "ACTION", default_value_t)]
    duplicate_keys: DuplicateKeys,
    #[command(flatten)]
    spelling: Spelling,
}

/// An empty key mostly means a row of units or totals, and all such rows would overwrite each other.
#[derive(Clone, Copy, Default, ValueEnum)]
enum EmptyKeys {
    #[default]
    Refuse,
    Skip,
    Store,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum DuplicateKeys {
    /// Store it, and count it in the summary
    #[default]
    Replace,
    /// Stop the load there
    Refuse,
    /// Keep the row that the table has
    Skip,
    /// Store it without looking, which spares a read for each such row
    Unchecked,
}

impl Load {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let started = Instant::now();
        let source = Source::open(&self.file)?;
        let name = source.name().to_owned();
        let keys = KeySpelling::new(self.spelling, None);
        let mut transfer =
            Transfer { load: &self, settings, keys, writer: None, skipped: 0, duplicates: None };
        let (tally, outcome) = {
            let progress = Progress::bytes("Loading", source.size());
            let read = source.rows(&self.layout, &progress).and_then(|mut rows| transfer.copy(&mut *rows));
            transfer.finish(read)
        };
        let duplicates = transfer.describe_duplicates();
        if let Err(error) = outcome {
            let cause = format!("{error:#}");
            bail!("Cannot load {name}: {}. {tally}.{duplicates}", cause.trim_end_matches('.'));
        }

        let seconds = started.elapsed().as_secs_f64();
        let (rows, rate) = (counted(tally.stored, "row"), tally.stored as f64 / seconds);
        results::print(
            format!("Loaded {rows} in {seconds:.2} s ({rate:.0} rows/s).{duplicates}").as_bytes(),
        )?;
        Ok(Answer::Yes)
    }
}

/// One load under way.
struct Transfer<'a> {
    load: &'a Load,
    settings: &'a Settings,
    keys: KeySpelling,
    /// A new table waits for the first good row, so that a refused file creates nothing.
    writer: Option<Writer>,
    skipped: u64,
    duplicates: Option<Duplicates>,
}

struct Writer {
    pipeline: Pipeline,
    known: KnownKeys,
}

impl Writer {
    fn new(db: Db, table: Table) -> Result<Self> {
        Ok(Self { known: KnownKeys::new(table.clone())?, pipeline: Pipeline::new(db, table) })
    }
}

/// The rows whose key the table had already.
struct Duplicates {
    rows: u64,
    first_key: String,
    first_line: u64,
}

impl Transfer<'_> {
    fn copy(&mut self, rows: &mut dyn Rows) -> Result<()> {
        if let Some((db, table)) = self.load.target.find(self.settings)? {
            self.keys = KeySpelling::new(self.load.spelling, Some(&table));
            self.writer = Some(Writer::new(db, table)?);
        }
        // The decoder writes U+FFFD for bytes that it cannot read, and reports nothing.
        let mut replacement = Some(Finder::new("\u{fffd}"));
        while let Some(row) = rows.next_row()? {
            let cells = || row.key.iter().chain([&row.value]);
            if replacement.take_if(|finder| cells().any(|cell| finder.find(cell).is_some())).is_some() {
                messages::note(&format!(
                    "Line {} is the first to contain U+FFFD, which stands for text lost to a wrong encoding. \
                     If the file has no such character, it is damaged or needs another --encoding.",
                    row.line
                ));
            }
            match self.interpret(&row).with_context(|| at_line(row.line))? {
                Some([key, value]) => self.store(&row, &key, &value)?,
                None => self.skipped += 1,
            }
        }
        // A file with a header and no rows makes an empty table.
        self.writer().map(drop)
    }

    fn store(&mut self, row: &Row<'_>, key: &[u8], value: &[u8]) -> Result<()> {
        if let DuplicateKeys::Unchecked = self.load.duplicate_keys {
            return Ok(self.writer()?.pipeline.push(key, value)?);
        }
        let fingerprint = Fingerprint::of(key);
        if self.writer()?.known.contains(key, fingerprint)? {
            let shown = || excerpt(row.key.join(&b","[..]));
            if let DuplicateKeys::Refuse = self.load.duplicate_keys {
                bail!("{}: The table already has a row with the key {}.", at_line(row.line), shown());
            }
            let first = || Duplicates { rows: 0, first_key: shown(), first_line: row.line };
            self.duplicates.get_or_insert_with(first).rows += 1;
            if let DuplicateKeys::Skip = self.load.duplicate_keys {
                return Ok(());
            }
        }
        let Writer { pipeline, known } = self.writer()?;
        pipeline.push(key, value)?;
        known.add(fingerprint, pipeline.stored());
        Ok(())
    }

    /// A sentence to follow the summary, or nothing.
    fn describe_duplicates(&self) -> String {
        let Some(Duplicates { rows, first_key, first_line }) = &self.duplicates else { return String::new() };
        let (rows, example) = (counted(*rows, "row"), format!("such as {first_key} at line {first_line}"));
        match self.load.duplicate_keys {
            DuplicateKeys::Skip => format!(" Skipped {rows} whose key the table had, {example}."),
            _ => format!(
                " {rows} replaced a row with the same key, {example}; --duplicate-keys refuse stops at such a row."
            ),
        }
    }

    /// The key and the value to store, or `None` to skip the row.
    fn interpret<'r>(&self, row: &'r Row<'_>) -> Result<Option<[Cow<'r, [u8]>; 2]>> {
        let Load { layout, spelling, empty_keys, .. } = self.load;
        let is_empty = row.key.iter().any(|cell| cell.is_empty());
        match empty_keys {
            EmptyKeys::Refuse if let Some(cause) = &row.missing_key => {
                bail!("{cause} Pass --empty-keys skip to leave out such rows.")
            }
            EmptyKeys::Refuse if is_empty => bail!(
                "{} {:?} is empty. Pass --empty-keys skip or --empty-keys store to go on.",
                if row.key.len() == 1 { "The key column" } else { "One of the key columns" },
                layout.key.join(",")
            ),
            EmptyKeys::Skip if is_empty => return Ok(None),
            _ => {}
        }
        let key = self.keys.parse_cells(&row.key)?;
        // A whole row is JSON whatever the spelling.
        let value = if layout.value.is_some() { spelling.parse(&row.value)? } else { Cow::from(&*row.value) };
        check_size(&key, &value)?;
        Ok(Some([key, value]))
    }

    fn writer(&mut self) -> Result<&mut Writer> {
        match &mut self.writer {
            Some(writer) => Ok(writer),
            unopened => {
                let (db, table) = self.load.target.create(self.settings, TableOptions::new())?;
                Ok(unopened.insert(Writer::new(db, table)?))
            }
        }
    }

    /// Commits the rows that were read, however the reading ended.
    fn finish(&mut self, read: Result<()>) -> (Tally, Result<()>) {
        if self.skipped > 0 {
            messages::note(&format!("Skipped {} with an empty key.", counted(self.skipped, "row")));
        }
        let Some(Writer { pipeline, .. }) = self.writer.take() else { return (Tally::default(), read) };
        let (tally, written) = pipeline.finish();
        // A failed write explains the tally, so it is reported ahead of a bad row that came later.
        (tally, written.map_err(anyhow::Error::from).and(read))
    }
}
