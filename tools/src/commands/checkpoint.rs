//! `ringwood checkpoint`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ringwood::Access;

use super::Answer;
use crate::database::Settings;
use crate::output::progress::Progress;
use crate::output::results;

const EXAMPLES: &str = "\
Files are hard-linked within a filesystem, and copied to another. Only a copy outlives damage to the disk.
Repeating it into the same directory adds only the new files. The database is not changed, even after a crash.

Examples:
  ringwood checkpoint data /mnt/backup/data";

/// Make a consistent copy that opens as a database
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Checkpoint {
    /// The database's directory
    dir: PathBuf,
    /// Where to make the copy; an earlier checkpoint there is brought up to date
    new_dir: PathBuf,
}

impl Checkpoint {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let db = settings.open(&self.dir, Access::Read)?;
        let last = Progress::during("Copying", || db.checkpoint(&self.new_dir))?;
        db.close()?;
        results::report([format!("{} holds every commit through {last}.", self.new_dir.display())])?;
        Ok(Answer::Yes)
    }
}
