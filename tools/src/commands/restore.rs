//! `ringwood restore`

use std::fs;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use ringwood::{Access, Db, Ingestion, Options};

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
        let mut workshop = Workshop::claim(&self.new_dir)?;
        let db = workshop.open(settings.resources().change_retention(database.change_retention))?;
        let rows = fill(&db, reader)?;
        db.checkpoint(&self.new_dir)?;
        Ok(format!(
            "Restored {} in {}.",
            counted(rows, "row"),
            counted(db.table_names().len() as u64, "table")
        ))
    }
}

/// Dropping it removes what has been put in the new directory for its sake, and then the directory too
/// if that was made for it and holds nothing else.
struct Workshop<'a> {
    dir: &'a Path,
    path: PathBuf,
    markers: Vec<PathBuf>,
    is_dir_new: bool,
}

impl<'a> Workshop<'a> {
    fn claim(dir: &'a Path) -> Result<Self> {
        let (path, shown) = (dir.join(WORKSHOP), dir.display());
        let is_dir_new = match fs::read_dir(dir).map(Iterator::count) {
            Ok(0) => false,
            Ok(1 | 2) if path.exists() => {
                bail!("{shown} holds a restore that has not finished. If it has stopped, remove it.")
            }
            Ok(_) => bail!("{shown} is not empty."),
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) => bail!("Cannot use {shown}: {error}"),
        };
        fs::create_dir_all(dir)
            .and_then(|()| fs::create_dir(&path))
            .with_context(|| format!("Cannot use {shown}"))?;
        Ok(Self { dir, path, markers: Vec::new(), is_dir_new })
    }

    /// Opens the database to fill. Until its checkpoint, the new directory refuses to open.
    fn open(&mut self, options: Options) -> Result<Db> {
        let db = options.open(&self.path)?;
        let before = self.entries()?;
        db.prepare_checkpoint(self.dir)?;
        self.markers.extend(self.entries()?.into_iter().filter(|entry| !before.contains(entry)));
        Ok(db)
    }

    fn entries(&self) -> io::Result<Vec<PathBuf>> {
        fs::read_dir(self.dir)?.map(|entry| Ok(entry?.path())).collect()
    }
}

impl Drop for Workshop<'_> {
    fn drop(&mut self) {
        let _: io::Result<()> = fs::remove_dir_all(&self.path)
            .and_then(|()| self.markers.iter().try_for_each(fs::remove_file))
            .and_then(|()| if self.is_dir_new { fs::remove_dir(self.dir) } else { Ok(()) });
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
