//! `ringwood salvage`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ringwood::examine::{self, Loss, LostCommits, LostRange, SalvagedTable};

use super::Answer;
use super::verify::damage;
use crate::database::Settings;
use crate::output::messages::counted;
use crate::output::progress::Progress;
use crate::output::results;
use crate::spelling::Spelling;

const EXAMPLES: &str = "\
The original is not changed. In a range listed as lost, rows may be absent. In one listed as doubtful they may \
also have older values, or be back after being deleted. Everywhere else the copy is exact.

Examples:
  ringwood salvage data rescued
  ringwood salvage data rescued --log-dir /mnt/log --hex";

/// Copy what is readable into a new database; exit with status 1 if anything was lost
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Salvage {
    /// The damaged database's directory
    dir: PathBuf,
    /// Where to make the new database; it must not hold one
    new_dir: PathBuf,
    #[command(flatten)]
    spelling: Spelling,
}

impl Salvage {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let report = Progress::during("Salvaging", || settings.examiner().salvage(&self.dir, &self.new_dir))?;
        let mut lines: Vec<String> = damage(&report.findings).collect();
        if report.lost_manifest {
            lines.push(
                "lost: the manifest, so the order of the runs is a guess and range deletes are forgotten"
                    .into(),
            );
        }
        lines.extend(report.lost_commits.iter().map(commits));
        lines.extend(report.lost_names.iter().map(|range| self.range(range, "table name")));
        for table in &report.tables {
            lines.push(heading(table));
            lines.extend(table.lost.iter().map(|range| format!("  {}", self.range(range, "key"))));
            lines.extend(table.has_doubtful_history.then(|| "  doubtful: its history".into()));
        }
        lines.push(self.verdict(&report));
        results::report(lines)?;
        Ok(Answer::yes_if(report.is_complete()))
    }

    fn range(&self, range: &LostRange, noun: &str) -> String {
        let bound = |bytes: &[u8]| {
            let mut text = Vec::new();
            self.spelling.print(bytes, &mut text);
            format!("\"{}\"", String::from_utf8_lossy(&text))
        };
        // A key and a zero byte is the first place after that key.
        let start = match range.start.strip_suffix(&[0]) {
            Some(key) => format!(" after {}", bound(key)),
            None if range.start.is_empty() => String::new(),
            None => format!(" from {}", bound(&range.start)),
        };
        let keys = match range.end.as_deref().map(|end| (end, end.strip_suffix(&[0]))) {
            Some((_, Some(key))) if key == range.start => format!("the {noun} {}", bound(key)),
            Some((_, Some(key))) => format!("{noun}s{start} through {}", bound(key)),
            Some((end, None)) => format!("{noun}s{start} before {}", bound(end)),
            None => format!("all {noun}s{start}"),
        };
        format!("{}: {keys}", if range.loss == Loss::Missing { "lost" } else { "doubtful" })
    }

    fn verdict(&self, report: &examine::Salvage) -> String {
        let rows = counted(report.tables.iter().map(|table| table.rows).sum(), "row");
        let tables = counted(report.tables.len() as u64, "table");
        let caveat = if report.is_complete() { "Nothing was lost." } else { "See above for what was lost." };
        format!("Recovered {rows} in {tables} into {}. {caveat}", self.new_dir.display())
    }
}

fn commits(lost: &LostCommits) -> String {
    let which = match lost.last {
        Some(last) if last == lost.first => format!("commit {last}"),
        Some(last) => format!("commits {} to {last}", lost.first),
        None => format!("any commits from {} on", lost.first),
    };
    format!("lost: {which} in the log, which may have changed any key")
}

fn heading(table: &SalvagedTable) -> String {
    let note = if table.is_stray { "; its own name and options are lost" } else { "" };
    format!("table {:?}: {}{note}", table.name, counted(table.rows, "row"))
}
