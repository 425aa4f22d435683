//! `ringwood dump`

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use atomic_write_file::AtomicWriteFile;
use clap::Args;
use ringwood::{Access, Db};

use super::Answer;
use crate::database::Settings;
use crate::dump::{DatabaseHeading, MAGIC, Row, TableHeading, Writer};
use crate::output::messages::{self, counted};
use crate::output::progress::Progress;

const EXAMPLES: &str = "\
A dump holds every table's options and current rows, with their deadlines. It holds no history.

Examples:
  ringwood dump data data.dump
  ringwood dump data - | zstd > data.dump.zst";

/// Write all tables to one portable file, for restore
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Dump {
    /// The database's directory
    dir: PathBuf,
    /// The file to write, or - for standard output
    #[arg(default_value = "-")]
    file: PathBuf,
}

impl Dump {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let db = settings.for_one_pass().open(&self.dir, Access::Read)?;
        // Losing the cause's type keeps a closed pipe an error: part of a dump is of no use.
        let rows = self.deliver(&db).map_err(|error| {
            let name = if self.file.as_os_str() == "-" { Path::new("standard output") } else { &self.file };
            anyhow!("Cannot dump to {}: {error:#}", name.display())
        })?;
        messages::say(&format!(
            "Dumped {} in {}.",
            counted(rows, "row"),
            counted(db.table_names().len() as u64, "table")
        ));
        db.close()?;
        Ok(Answer::Yes)
    }

    fn deliver(&self, db: &Db) -> Result<u64> {
        if self.file == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "A dump is binary. Name a file, or redirect the output.");
            return write(db, File::from(io::stdout().as_fd().try_clone_to_owned()?));
        }
        if fs::metadata(&self.file).is_ok_and(|found| !found.is_file()) {
            return write(db, File::options().write(true).open(&self.file)?);
        }
        // An earlier dump stays whole until this one is. The draft has no name, so being killed leaves nothing.
        let path = self.file.canonicalize().or_else(|_| std::path::absolute(&self.file))?;
        check_replaceable(&path)?;
        let mut draft = AtomicWriteFile::open(&path)?;
        let rows = write(db, &mut draft)?;
        draft.commit()?;
        Ok(rows)
    }
}

fn check_replaceable(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    if path.try_exists()? {
        File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    }
    ensure!(MAGIC.starts_with(&start), "It exists, and is not a dump.");
    Ok(())
}

fn write(db: &Db, out: impl Write) -> Result<u64> {
    let (progress, snapshot, mut rows) = (Progress::rows("Dumping"), db.snapshot(), 0);
    let database = DatabaseHeading { change_retention: db.stats().change_retention };
    let mut writer = Writer::new(BufWriter::new(out), &database)?;
    // The cursor lends a row only until it is asked for the deadline.
    let mut bytes = Vec::new();
    for name in db.table_names() {
        let table = db.table(&name)?;
        if table.options().history.is_some() {
            messages::note(&format!(
                "The old values of table {name:?} are left out. A checkpoint keeps them."
            ));
        }
        writer.table(&TableHeading::of(&table))?;
        let mut cursor = snapshot.cursor(&table);
        while let Some((key, value)) = cursor.next()? {
            bytes.clear();
            bytes.extend_from_slice(key);
            bytes.extend_from_slice(value);
            let (key, value) = bytes.split_at(key.len());
            writer.row(Row { key, value, deadline: cursor.deadline() })?;
            rows += 1;
            progress.set_rows(rows);
        }
    }
    writer.finish()?;
    Ok(rows)
}
