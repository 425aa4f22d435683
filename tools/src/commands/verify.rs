//! `ringwood verify`

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use ringwood::examine::{Finding, Verification};

use super::Answer;
use crate::database::Settings;
use crate::output::messages::counted;
use crate::output::progress::Progress;
use crate::output::results;

const EXAMPLES: &str = "\
Nothing is changed. The database may be open for reading, but not for writing.

Examples:
  ringwood verify data
  ringwood verify data || ringwood salvage data rescued";

/// Check every checksum and structure; exit with status 1 if anything is damaged
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// The database's directory
    dir: PathBuf,
}

impl Verify {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let report = Progress::during("Verifying", || settings.examiner().verify(&self.dir))?;
        let verdict = match report.findings.len() as u64 {
            0 => "No damage found.".to_owned(),
            count => {
                format!("Found {}. `ringwood salvage` copies what is readable.", counted(count, "problem"))
            }
        };
        results::report(damage(&report.findings).chain([checked(&report), verdict]))?;
        Ok(Answer::yes_if(report.findings.is_empty()))
    }
}

pub fn damage(findings: &[Finding]) -> impl Iterator<Item = String> {
    findings.iter().map(|finding| format!("damaged: {finding}"))
}

fn checked(report: &Verification) -> String {
    let parts = [
        format!("{} ({} indexed)", counted(report.tables, "table"), report.indexes),
        format!("{} in {}", counted(report.rows, "row"), counted(report.runs, "run")),
        format!("{} in {}", counted(report.blobs, "value"), counted(report.blob_files, "blob file")),
        format!("{} in the log", counted(report.commits, "commit")),
    ];
    format!("Checked {}; read {}.", parts.join(", "), ByteSize(report.bytes_read))
}
