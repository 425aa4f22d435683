//! `ringwood compact`

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use ringwood::Access;

use super::Answer;
use crate::database::Settings;
use crate::output::progress::Progress;
use crate::output::results;

/// Flush, and compact until no replaced, deleted or expired row takes space
#[derive(Args)]
pub struct Compact {
    /// The database's directory
    dir: PathBuf,
}

impl Compact {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let db = settings.open(&self.dir, Access::Write)?;
        let size = || ByteSize(db.stats().file_bytes);
        Progress::during("Flushing", || db.flush())?;
        let before = size();
        Progress::during("Compacting", || db.compact())?;
        let summary = format!("Runs and blob files took {before}, and now take {}.", size());
        db.close()?;
        results::report([summary])?;
        Ok(Answer::Yes)
    }
}
