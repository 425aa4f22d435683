//! `ringwood restore`

use std::io::{BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use ringwood::{Access, Db, Ingestion};

use super::Answer;
use crate::database::Settings;
use crate::dump::{Reader, Record, Row, TableHeading};
use crate::input::Source;
use crate::output::messages::counted;
use crate::output::progress::Progress;
use crate::output::results;
use crate::permissions;
use crate::pipeline::Pipeline;
use crate::staging::Staging;

const EXAMPLES: &str = "\
A dump that is cut short or altered is refused, and leaves no database.

Examples:
  ringwood restore new data.dump
  zstd -dc data.dump.zst | ringwood restore new -";

/// Make a new database from a dump
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Restore {
    /// Where to make the database; it must not hold one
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
        let audience = source.audience(&permissions::canonical(&self.new_dir)?)?;
        let (reader, database) = Reader::new(BufReader::new(source.bytes(&progress)))?;
        let mut staging = Staging::claim(&self.new_dir, audience.as_ref())?;
        let db = staging.open(settings.resources().change_retention(database.change_retention))?;
        let rows = fill(&db, reader)?;
        staging.publish(&db)?;
        Ok(format!(
            "Restored {} in {}.",
            counted(rows, "row"),
            counted(db.table_names().len() as u64, "table")
        ))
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
