//! Kills a writer in mid-flight, keeping track of what it had been promised.
//!
//! The writer prints a line whenever it knows that all rows below some number have been acknowledged.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::system::worker::{self, Job, Since};

/// The child's side, which reports after every `chunk` of rows. It also ends, with an error, if its parent goes away.
pub fn write_until_killed<T>(
    mut end: u64,
    chunk: u64,
    mut write: impl FnMut(Range<u64>) -> Result<()>,
) -> Result<T> {
    loop {
        writeln!(io::stdout(), "{end}")?;
        write(end..end + chunk)?;
        end += chunk;
    }
}

/// Lets `writer` write for `duration`, sends it SIGKILL, and returns the number of acknowledged rows.
pub fn kill_writer(writer: &impl Job, duration: Duration) -> Result<u64> {
    let mut acknowledged: Option<u64> = None;
    // The first line says that the database is open.
    worker::kill_after(writer, (duration, Since::FirstLine), |line| {
        acknowledged = Some(line.parse()?);
        Ok(())
    })?;
    acknowledged.context("the writer reported nothing")
}
