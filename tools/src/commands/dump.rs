//! `ringwood dump`

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt as _};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use atomic_write_file::AtomicWriteFile;
use atomic_write_file::unix::OpenOptionsExt as _;
use clap::Args;
use ringwood::{Access, Db};

use super::Answer;
use crate::database::Settings;
use crate::dump::{DatabaseHeading, MAGIC, Row, TableHeading, Writer};
use crate::output::messages::{self, counted};
use crate::output::progress::Progress;
use crate::permissions::{self, Audience, PRIVATE_FILE};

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
        let default_mode = permissions::under_umask(0o666);
        let db = settings.for_one_pass().open(&self.dir, Access::Read)?;
        // Losing the cause's type keeps a closed pipe an error: part of a dump is of no use.
        let rows = self.deliver(&db, default_mode).map_err(|error| {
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

    fn deliver(&self, db: &Db, default_mode: u32) -> Result<u64> {
        if self.file == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "A dump is binary. Name a file, or redirect the output.");
            return self.write_to_open(db, File::from(io::stdout().as_fd().try_clone_to_owned()?));
        }
        let earlier = fs::metadata(&self.file).ok();
        if earlier.as_ref().is_some_and(|found| !found.is_file()) {
            return self.write_to_open(db, File::options().write(true).open(&self.file)?);
        }
        let path = permissions::canonical(&self.file)?;
        check_replaceable(&path)?;
        let audience = Audience::of_database(&self.dir)?.leaving(&self.dir, &path)?;
        // An earlier dump stays whole until this one is. The new file has no name, so being killed leaves nothing.
        let mut file = AtomicWriteFile::options()
            .mode(PRIVATE_FILE)
            .preserve_mode(false)
            .try_preserve_owner(earlier.as_ref().is_some_and(|earlier| audience.includes(earlier.uid())))
            .open(&path)?;
        audience.limit(file.as_file(), earlier.as_ref().map_or(default_mode, permissions::mode_of))?;
        let rows = write(db, &mut file)?;
        file.commit()?;
        Ok(rows)
    }

    fn write_to_open(&self, db: &Db, out: File) -> Result<u64> {
        permissions::limit_to_database(&out, &self.dir)?;
        write(db, out)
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
