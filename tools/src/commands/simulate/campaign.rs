//! Running many seeds on several threads, with a result that does not depend on how many.

use super::summary::Summary;
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ringwood_trial::{Report, Trial, Violation};
use std::{
    collections::BTreeMap,
    fmt,
    ops::RangeInclusive,
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver},
    },
    thread,
    time::{Duration, Instant},
};

/// A seed takes milliseconds. The simulator cannot see a loop that never calls it, so that is timed.
const PATIENCE_SECONDS: u32 = 120;

pub enum Failure {
    Violation(Violation),
    Hang,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Violation(violation) => violation.fmt(f),
            Self::Hang => write!(f, "it has not ended after {PATIENCE_SECONDS} seconds"),
        }
    }
}

/// Sums up the seeds in order, as far as the first that fails.
pub fn run(seeds: RangeInclusive<u64>, threads: usize) -> Result<(Summary, Option<(u64, Failure)>)> {
    let (sender, reports) = mpsc::channel();
    let queue = Arc::new(Mutex::new(seeds.clone()));
    // They are not joined, because one may hang. Each ends when its report finds no taker.
    for _ in 0..threads {
        let (sender, queue) = (sender.clone(), queue.clone());
        let next = move || queue.lock().ok()?.next();
        let work = move || {
            std::iter::from_fn(next).try_for_each(|seed| sender.send((seed, Trial::new(seed).run())).ok())
        };
        thread::Builder::new().name("simulate".to_owned()).spawn(work).context("Cannot start a thread")?;
    }
    drop(sender);

    let style =
        ProgressStyle::with_template("Simulating {wide_bar} {human_pos} of {human_len} seeds, {eta} left")?;
    let progress = ProgressBar::new(seeds.end() - seeds.start() + 1)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let (mut summary, mut early) = (Summary::default(), BTreeMap::new());
    for seed in seeds {
        let Some(report) = wait_for(seed, &reports, &mut early) else {
            return Ok((summary, Some((seed, Failure::Hang))));
        };
        summary.add(&report);
        progress.inc(1);
        if let Some(violation) = report.violation {
            return Ok((summary, Some((seed, Failure::Violation(violation)))));
        }
    }
    Ok((summary, None))
}

/// Keeps the reports of later seeds in `early`.
fn wait_for(
    seed: u64,
    reports: &Receiver<(u64, Report)>,
    early: &mut BTreeMap<u64, Report>,
) -> Option<Report> {
    // Counting the seconds one by one leaves out any time for which the whole process was stopped.
    for _ in 0..PATIENCE_SECONDS {
        let deadline = Instant::now() + Duration::from_secs(1);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if let Some(report) = early.remove(&seed) {
                return Some(report);
            }
            early.extend(reports.recv_timeout(left));
        }
    }
    None
}
