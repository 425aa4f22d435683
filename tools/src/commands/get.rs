//! `ringwood get`

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::Args;
use ringwood::Access;

use super::Answer;
use super::row::RowAddress;
use crate::database::Settings;
use crate::output::{messages, results};

const EXAMPLES: &str = "\
A file or a pipe receives the value's exact bytes. On a terminal, backslashes, control characters and bytes \
that are not UTF-8 are escaped, as in scan.

Examples:
  ringwood get data users ada
  ringwood get data scores ada,1843
  ringwood get data blobs 00ff --hex";

/// Print one key's value; exit with status 1 if it has none
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Get {
    #[command(flatten)]
    row: RowAddress,
}

impl Get {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (db, table) = self.row.target.open(settings, Access::Read)?;
        let value = table.get(self.row.key(Some(&table))?)?;
        db.close()?;
        let Some(value) = value else {
            messages::say("No such key.");
            return Ok(Answer::No);
        };
        if self.row.spelling.hex || io::stdout().is_terminal() {
            let mut line = Vec::new();
            self.row.spelling.print(&value, &mut line);
            results::print(&line)?;
        } else {
            results::print(&value)?;
        }
        Ok(Answer::Yes)
    }
}
