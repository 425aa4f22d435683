//! `ringwood ring show`

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use ringwood::Access;

use crate::commands::Answer;
use crate::database::{Settings, Target};
use crate::output::progress::Progress;
use crate::output::{columns, results};
use crate::permissions;
use crate::ring::{Survey, bars, picture};

const EXAMPLES: &str = "\
The database is flushed first, since only flushed rows are counted. Sizes are estimates, before compression.

Examples:
  ringwood ring show data users
  ringwood ring show data users --shards 8 --svg ring.svg
  ringwood ring show data users --json";

/// Show a table's vnodes, with the owner and the load of each
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Show {
    #[command(flatten)]
    target: Target,
    /// Print {"vnodes": [{"start": "hex", "shard": 0, "bytes": 123}, …]} in place of the bars
    #[arg(long)]
    json: bool,
    /// Also draw the ring in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Show {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (db, table) = self.target.open(settings, Access::Write)?;
        Progress::during("Flushing", || db.flush())?;
        let survey = Survey::of(&table, db.stats().shards)?;
        db.close()?;

        if let Some(path) = &self.svg {
            self.save_picture(path, &survey).with_context(|| format!("Cannot write {}", path.display()))?;
        }
        if self.json {
            results::print(survey.to_json().to_string().as_bytes())?;
        } else {
            columns::print(&bars::lines(&survey))?;
        }
        Ok(Answer::Yes)
    }

    /// The picture's labels are keys of the table.
    fn save_picture(&self, path: &Path, survey: &Survey) -> io::Result<()> {
        let file = File::create(path)?;
        permissions::limit_to_database(&file, self.target.dir())?;
        svg::write(file, &picture::draw(survey))
    }
}
