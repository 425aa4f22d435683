//! Kills a writer in mid-flight, keeping track of what it had been promised.
//!
//! The writer prints a line whenever it knows that all rows below some number are durable.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::system::worker::{self, Job, Since};

/// Large enough that waiting for the end of each chunk barely lightens the load.
const CHUNK_ROWS: u64 = 100_000;

/// The child's side. It also ends, with an error, if its parent goes away.
pub fn write_until_killed<T>(mut end: u64, write: impl Fn(Range<u64>) -> Result<()>) -> Result<T> {
    loop {
        writeln!(io::stdout(), "{end}")?;
        write(end..end + CHUNK_ROWS)?;
        end += CHUNK_ROWS;
    }
}

/// Lets `writer` write for `duration`, sends it SIGKILL, and returns the number of durable rows.
pub fn kill_writer(writer: &impl Job, duration: Duration) -> Result<u64> {
    let mut durable: Option<u64> = None;
    // The first line says that the database is open.
    worker::kill_after(writer, (duration, Since::FirstLine), |line| {
        durable = Some(line.parse()?);
        Ok(())
    })?;
    durable.context("the writer reported nothing")
}
