//! `ringwood inspect`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ringwood::examine;

use super::Answer;
use super::verify::damage;
use crate::output::results::{self, Results};

const EXAMPLES: &str = "\
Keys are shown as they are stored: a table's number, any token, and the key. Long values are cut short.

Examples:
  ringwood inspect data/MANIFEST
  ringwood inspect data/000000000007.run | less
  ringwood inspect data/log/000000000003.seg";

/// Print a manifest, run, blob file or log segment; exit with status 1 if it is damaged
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// Any one file of a database
    file: PathBuf,
}

impl Inspect {
    pub fn run(self) -> Result<Answer> {
        let mut results = Results::new();
        // The verdict does not depend on how much the reader wanted to see.
        let findings =
            examine::inspect(&self.file, |line| results::unless_reader_left(results.line(line.as_bytes())))?;
        results::unless_reader_left(results.finish())?;
        results::report(damage(&findings))?;
        Ok(Answer::yes_if(findings.is_empty()))
    }
}
