//! `ringwood restore`

use std::fs;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use ringwood::{Access, Db, Ingestion};

use super::Answer;
use crate::database::Settings;
use crate::dump::{Reader, Record, Row, TableHeading};
use crate::input::Source;
use crate::output::messages::counted;
use crate::output::progress::Progress;
use crate::output::results;
use crate::pipeline::Pipeline;

/// Inside the new directory, which becomes a database only by a checkpoint of this one.
const WORKSHOP: &str = "unfinished-restore";
/// Keeps the new directory from opening as an empty database meanwhile. The checkpoint removes it.
const MARKER: &str = "UNFINISHED";

const EXAMPLES: &str = "\
A dump that is cut short or altered is refused, and leaves no database.

Examples:
  ringwood restore new data.dump
  zstd -dc data.dump.zst | ringwood restore new -";

/// Make a new database from a dump
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Restore {
    /// Where to make the database; it must be empty or absent
    new_dir: PathBuf,
    /// The dump, or - for standard input
    file: PathBuf,
}

impl Restore {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let source = Source::open(&self.file)?;
        let name = source.name().to_owned();
        let summary = self.restore(source, settings).with_context(|| format!("Cannot restore {name}"))?;
        // The first opening makes the log, where the settings say.
        let opened = settings.open(&self.new_dir, Access::Write).and_then(|db| db.close());
        opened.context("The database is restored, but cannot be opened with these options")?;
        results::report([summary])?;
        Ok(Answer::Yes)
    }

    fn restore(&self, source: Source, settings: &Settings) -> Result<String> {
        let progress = Progress::bytes("Restoring", source.size());
        let (reader, database) = Reader::new(BufReader::new(source.bytes(&progress)))?;
        let workshop = Workshop::claim(&self.new_dir)?;
        let db = settings.resources().change_retention(database.change_retention).open(&workshop.path)?;
        let rows = fill(&db, reader)?;
        db.checkpoint(&self.new_dir)?;
        Ok(format!(
            "Restored {} in {}.",
            counted(rows, "row"),
            counted(db.table_names().len() as u64, "table")
        ))
    }
}

/// Dropping it removes it, and the new directory too if that was made for it and holds nothing else.
struct Workshop<'a> {
    path: PathBuf,
    made: Option<&'a Path>,
}

impl<'a> Workshop<'a> {
    fn claim(dir: &'a Path) -> Result<Self> {
        let (path, shown) = (dir.join(WORKSHOP), dir.display());
        let made = match fs::read_dir(dir).map(Iterator::count) {
            Ok(0) => None,
            Ok(1 | 2) if path.exists() => {
                bail!("{shown} holds a restore that has not finished. If it has stopped, remove it.")
            }
            Ok(_) => bail!("{shown} is not empty."),
            Err(error) if error.kind() == ErrorKind::NotFound => Some(dir),
            Err(error) => bail!("Cannot use {shown}: {error}"),
        };
        fs::create_dir_all(dir)
            .and_then(|()| fs::write(dir.join(MARKER), ""))
            .and_then(|()| fs::create_dir(&path))
            .with_context(|| format!("Cannot use {shown}"))?;
        Ok(Self { path, made })
    }
}

impl Drop for Workshop<'_> {
    fn drop(&mut self) {
        let _: io::Result<()> = fs::remove_dir_all(&self.path)
            .and_then(|()| fs::remove_file(self.path.with_file_name(MARKER)))
            .and_then(|()| self.made.map_or(Ok(()), fs::remove_dir));
    }
}

fn fill(db: &Db, mut reader: Reader<impl Read>) -> Result<u64> {
    let (mut sink, mut count) = (None, 0);
    while let Some(record) = reader.next()? {
        match record {
            Record::Table(heading) => {
                sink.take().map(Sink::finish).transpose()?;
                sink = Some(Sink::new(db, &heading)?);
            }
            Record::Rows(rows) => {
                let sink = sink.as_mut().context("It has rows before any table.")?;
                for row in rows.iter() {
                    sink.push(row?)?;
                    count += 1;
                }
            }
        }
    }
    sink.map(Sink::finish).transpose()?;
    Ok(count)
}

/// The fastest way into one table.
enum Sink {
    Runs(Ingestion),
    Commits(Pipeline),
}

impl Sink {
    fn new(db: &Db, heading: &TableHeading) -> Result<Self> {
        let options = heading.options()?;
        let can_ingest = !options.ordered_index && options.history.is_none();
        let table = db.table_with(&heading.name, options)?;
        Ok(if can_ingest {
            Self::Runs(table.ingestion()?)
        } else {
            Self::Commits(Pipeline::new(db.clone(), table))
        })
    }

    fn push(&mut self, Row { key, value, deadline }: Row<'_>) -> ringwood::Result<()> {
        match self {
            Self::Runs(ingestion) => ingestion.put_until(key, value, deadline),
            Self::Commits(pipeline) => pipeline.push_until(key, value, deadline),
        }
    }

    fn finish(self) -> ringwood::Result<()> {
        match self {
            Self::Runs(ingestion) => ingestion.finish().map(drop),
            Self::Commits(mut pipeline) => pipeline.drain(),
        }
    }
}
