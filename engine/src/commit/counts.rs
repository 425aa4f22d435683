use super::Commits;
use hdrhistogram::Histogram;
use std::{sync::atomic::Ordering::Relaxed, time::Duration};

/// What the commit path has done.
#[derive(Clone)]
pub(crate) struct Counts {
    pub commits: u64,
    pub bytes: u64,
    pub stalled: Duration,
    /// Both have one sample for each group: its commits, and its write's microseconds.
    pub group_sizes: Histogram<u64>,
    pub sync_micros: Histogram<u64>,
}

impl Counts {
    pub(super) fn new() -> Self {
        let histogram = || Histogram::new(2).expect("two digits are allowed");
        Self {
            commits: 0,
            bytes: 0,
            stalled: Duration::ZERO,
            group_sizes: histogram(),
            sync_micros: histogram(),
        }
    }

    pub(super) fn add_group(&mut self, commits: u64, latency: Duration) {
        // They grow as needed, and no value can be out of range.
        let _ = self.group_sizes.record(commits);
        let _ = self.sync_micros.record(latency.as_micros() as u64);
    }
}

impl Commits {
    pub fn counts(&self) -> Counts {
        self.state.lock().counts.clone()
    }

    pub fn sync_window(&self) -> Duration {
        self.state.lock().gather.window()
    }

    /// Counts a commit whose bytes did not pass through here.
    pub fn count_ingested(&self, bytes: u64) {
        let counts = &mut self.state.lock().counts;
        counts.commits += 1;
        counts.bytes += bytes;
    }

    pub fn rows_applied(&self, shard: usize) -> u64 {
        self.inboxes[shard].rows_applied.load(Relaxed)
    }
}
