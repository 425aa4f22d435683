//! `ringwood table`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use ringwood::key::KeyLayout;
use ringwood::{Access, Partitioner, TableOptions};

use super::Answer;
use super::key::TYPES_HELP;
use crate::database::{Settings, Target};
use crate::output::results::Results;
use crate::output::{escape, messages};

const EXAMPLES: &str = "\
Examples:
  ringwood table create data orders --key-types fixed-long
  ringwood table create data events --partitioner md5 --ordered-index
  ringwood table create data posts --key-types uuid,timeuuid:desc --partitioner murmur3 --partition-parts 1
  ringwood table create data sessions --ttl 12h
  ringwood table create data accounts --history 90d
  ringwood table list data
  ringwood table drop data events";

/// Create, list and drop tables
#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum TableCommand {
    /// Create a table, and the database if needed; one that exists can only have its times changed
    #[command(after_help = EXAMPLES)]
    Create(Create),
    /// Print each table's name, a tab and its options
    List {
        /// The database's directory
        dir: PathBuf,
    },
    /// Remove a table and all its rows durably
    Drop(Target),
}

#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    target: Target,
    /// How keys are spread: byte-ordered, hash-prefix, md5 or murmur3
    #[arg(long, value_name = "P", default_value_t)]
    partitioner: Partitioner,
    #[arg(long, value_name = "TYPES", help = TYPES_HELP)]
    key_types: Option<KeyLayout>,
    /// Hash only the key's first N parts, so that rows which share them stay together and in order
    #[arg(long, value_name = "N", requires = "key_types")]
    partition_parts: Option<usize>,
    /// Keep an index of a hashed table's keys, for scans in key order
    #[arg(long)]
    ordered_index: bool,
    /// Make rows expire this long after they are put, such as 90s, 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
    /// Remove the time to live of a table that exists
    #[arg(long, conflicts_with = "ttl")]
    no_ttl: bool,
    /// Keep each value for this long after it is replaced or deleted
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with = "ttl")]
    history: Option<Duration>,
}

impl TableCommand {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        match self {
            Self::Create(create) => create.run(settings)?,
            Self::List { dir } => list(&dir, settings)?,
            Self::Drop(target) => {
                let (db, table) = target.open(settings, Access::Write)?;
                db.drop_table(table.name())?;
                db.close()?;
            }
        }
        Ok(Answer::Yes)
    }
}

impl Create {
    fn run(&self, settings: &Settings) -> Result<()> {
        let options = self.options()?;
        let Some((db, table)) = self.target.find(settings)? else {
            return Ok(self.target.create(settings, options)?.0.close()?);
        };
        let before = table.options();
        let after = db.table_with(table.name(), options)?.options();
        if before != after {
            messages::note(&format!("The table had {before}, and now has {after}."));
        }
        Ok(db.close()?)
    }

    /// The engine would refuse bad options only once the database had been created.
    fn options(&self) -> Result<TableOptions> {
        let mut options = TableOptions::new().partitioner(self.partitioner).ordered_index(self.ordered_index);
        (options.key_layout, options.partition_parts) = (self.key_types.clone(), self.partition_parts);
        (options.ttl, options.history) = (self.ttl, self.history);
        options.check().map_err(|error| anyhow!(with_flags(error.to_string())))?;
        Ok(if self.no_ttl { options.without_ttl() } else { options })
    }
}

/// Puts the engine's names for table options in this command's terms.
fn with_flags(message: String) -> String {
    let flagged =
        |message: String, name: &&str| message.replace(name, &format!("--{}", name.replace('_', "-")));
    ["ordered_index", "partition_parts", "partitioner"].iter().fold(message, flagged)
}

fn list(dir: &Path, settings: &Settings) -> Result<()> {
    let db = settings.open(dir, Access::Read)?;
    let mut results = Results::new();
    for name in db.table_names() {
        let mut line = Vec::new();
        escape::data(name.as_bytes(), &mut line);
        line.extend(format!("\t{}", db.table(&name)?.options()).bytes());
        results.line(&line)?;
    }
    db.close()?;
    results.finish()
}
