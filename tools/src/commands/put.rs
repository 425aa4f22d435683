//! `ringwood put`

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ringwood::TableOptions;

use super::Answer;
use super::row::RowAddress;
use crate::database::{Settings, check_size};

const EXAMPLES: &str = "\
Examples:
  ringwood put data users ada 1815
  ringwood put data scores ada,1843 97
  ringwood put data blobs 00ff cafe --hex
  ringwood put data sessions 7f3a ada --ttl 30m
  ringwood put data flags -- --verbose on";

/// Store one row durably, creating the database and the table if needed
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Put {
    #[command(flatten)]
    row: RowAddress,
    /// The value, which replaces any that the key had
    #[arg(allow_negative_numbers = true)]
    value: OsString,
    /// Make the row expire after this long, such as 90s, 12h or 30d [default: the table's]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
}

impl Put {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let found = self.row.target.find(settings)?;
        let key = self.row.key(found.as_ref().map(|(_, table)| table))?;
        let value = self.row.spelling.parse_argument(&self.value)?;
        check_size(&key, &value)?;
        let (db, table) = found.map_or_else(|| self.row.target.create(settings, TableOptions::new()), Ok)?;
        match self.ttl {
            Some(ttl) => table.put_with_ttl(key, value, ttl)?,
            None => table.put(key, value)?,
        };
        db.close()?;
        Ok(Answer::Yes)
    }
}
