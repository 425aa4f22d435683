//! Kills a writer in mid-flight, keeping track of what it had been promised.
//!
//! The writer prints a line whenever it knows that all rows below some number are durable.

use std::io::{self, BufRead, BufReader, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::process::ChildStdout;
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::SIGKILL;

use crate::system::worker::{self, Job};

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
    let mut child = worker::spawn(writer)?;
    let stdout: ChildStdout = child.stdout.take().context("the writer has no output")?;
    let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
    // The first line says that the database is open.
    let first = lines.next();
    let started = first.is_some();
    let reader = thread::spawn(move || lines.last().or(first));
    if started {
        worker::pause(duration);
        child.kill()?;
    }
    let status = child.wait()?;
    worker::ensure_not_interrupted()?;
    ensure!(status.signal() == Some(SIGKILL), "the writer ended before it was killed ({status})");
    let last = reader.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
    Ok(last.context("the writer reported nothing")?.parse()?)
}
