//! `ringwood history`

use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::{Context, Result};
use clap::Args;
use ringwood::{Access, Revision};

use super::Answer;
use super::row::RowAddress;
use crate::database::Settings;
use crate::output::messages;
use crate::output::results::Results;
use crate::spelling::json;

const EXAMPLES: &str = "\
A line is the commit, its time in UTC, and either put and the new value or delete, with tabs between them. \
The table must have been created with --history.

Examples:
  ringwood history data accounts ada
  ringwood history data accounts ada --json";

/// List the changes to one key, oldest first; exit with status 1 if there are none
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct History {
    #[command(flatten)]
    row: RowAddress,
    /// Print each as {"seq": 7, "time": "…", "before": "…", "after": "…"}, with null for no value
    #[arg(long)]
    json: bool,
}

impl History {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (db, table) = self.row.target.open(settings, Access::Read)?;
        let (mut results, mut has_any) = (Results::new(), false);
        for revision in table.revisions(self.row.key(Some(&table))?)? {
            results.line(&self.line(&revision?)?)?;
            has_any = true;
        }
        db.close()?;
        results.finish()?;
        if !has_any {
            messages::say("The history has no change to that key.");
        }
        Ok(Answer::yes_if(has_any))
    }

    fn line(&self, Revision { seq, time, before, after, .. }: &Revision) -> Result<Vec<u8>> {
        let (mut line, mut when) = (Vec::new(), String::new());
        write!(when, "{}", humantime::format_rfc3339_micros(*time))
            .context("A commit's time is past the year 9999")?;
        if !self.json {
            write!(line, "{seq}\t{when}\t{}", if after.is_some() { "put\t" } else { "delete" })?;
            self.row.spelling.print(after.as_deref().unwrap_or_default(), &mut line);
            return Ok(line);
        }
        write!(line, r#"{{"seq": {seq}, "time": "{when}""#)?;
        for (name, value) in [("before", before), ("after", after)] {
            line.extend_from_slice(b", ");
            match value {
                Some(value) => json::member(name, value, self.row.spelling, &mut line)?,
                None => write!(line, r#""{name}": null"#)?,
            }
        }
        line.push(b'}');
        Ok(line)
    }
}
