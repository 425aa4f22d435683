//! `ringwood delete`

use anyhow::Result;
use clap::Args;
use ringwood::Access;

use super::Answer;
use super::row::RowAddress;
use crate::database::Settings;

const EXAMPLES: &str = "\
Examples:
  ringwood delete data users ada
  ringwood delete data scores ada,1843
  ringwood delete data blobs 00ff --hex";

/// Remove one row durably; a key that is already absent is no error
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Delete {
    #[command(flatten)]
    row: RowAddress,
}

impl Delete {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (db, table) = self.row.target.open(settings, Access::Write)?;
        table.delete(self.row.key(Some(&table))?)?;
        db.close()?;
        Ok(Answer::Yes)
    }
}
