//! Starts a worker, listens to it, kills it, and checks what it left.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::drivers::soak::{Event, Expectations, Life, Window};
use crate::system::worker::{self, Since};

/// In windows. Three rounds make a run, so its thirds are alike. The shortest end during recovery.
pub const LENGTHS: [f64; 12] = [4.1, 0.001, 0.3, 7.4, 0.003, 30.2, 0.01, 2.7, 0.05, 6.5, 1.1, 4.6];

#[derive(Default, Serialize)]
pub struct Record {
    /// When it began, from the start of the run.
    pub began: Duration,
    pub length: Duration,
    /// `None` if it was killed while opening.
    pub reopen: Option<Duration>,
    pub commits: u64,
    pub windows: Vec<Window>,
}

/// Fails if the worker does, if a writer hangs, or if the database differs from what is expected.
pub fn live_and_check(
    life: &Life,
    length: Duration,
    began: Duration,
    expected: &mut Expectations,
) -> Result<Record> {
    let mut record = Record { began, length, ..Record::default() };
    worker::kill_after(life, (length, Since::Start), |line| {
        match serde_json::from_str(line)? {
            Event::Opened(time) => record.reopen = Some(time),
            Event::Window(window) => record.windows.push(window),
            Event::Acknowledged(writer) => {
                expected.acknowledge(writer);
                record.commits += 1;
            }
        }
        Ok(())
    })?;
    let idle = expected.commits().iter().zip(&life.commits).position(|(now, before)| now == before);
    ensure!(idle.is_none() || record.windows.len() < 4, "writer {} made no commit", idle.unwrap_or_default());
    expected.check(&life.database)?;
    Ok(record)
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reopen {
            Some(time) => write!(f, "opened in {time:.1?}, killed after {:.1?}", self.length)?,
            None => write!(f, "killed while opening")?,
        }
        write!(f, ", {} commits acknowledged, none lost", self.commits)
    }
}
