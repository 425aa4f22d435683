//! Standard output.

use std::fs::File;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};

use super::escape;

const FAILED: &str = "Cannot write to standard output";

/// Buffered lines. Unlike `println!`, a failed write is an error and not a panic.
pub struct Results(BufWriter<StdoutLock<'static>>);

impl Results {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(64 << 10, io::stdout().lock()))
    }

    pub fn line(&mut self, line: &[u8]) -> Result<()> {
        self.0.write_all(line).and_then(|()| self.0.write_all(b"\n")).context(FAILED)
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.flush().context(FAILED)
    }
}

/// Prints a result of one line.
pub fn print(line: &[u8]) -> Result<()> {
    let mut results = Results::new();
    results.line(line)?;
    results.finish()
}

/// Prints a report for people, whose lines may hold any text. A reader who leaves early is no error, so
/// that the exit status still gives the verdict.
pub fn report(lines: impl IntoIterator<Item = String>) -> Result<()> {
    let mut results = Results::new();
    let printed = lines.into_iter().try_for_each(|text| {
        let mut line = Vec::new();
        escape::message(&text, &mut line);
        results.line(&line)
    });
    unless_reader_left(printed.and_then(|()| results.finish()))
}

pub fn unless_reader_left(printed: Result<()>) -> Result<()> {
    printed.or_else(|error| if reader_left(&error) { Ok(()) } else { Err(error) })
}

/// Whether `error` only says that the reader has seen enough, as `head` does.
pub fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn go_to_a_file() -> bool {
    let metadata = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    metadata.is_ok_and(|metadata| metadata.is_file())
}
