use hdrhistogram::Histogram;
use std::time::Duration;

/// What the pipeline has done.
#[derive(Clone)]
pub(crate) struct Counts {
    pub commits: u64,
    pub bytes: u64,
    /// The commits of each group.
    pub group_sizes: Histogram<u64>,
    /// How long each group's write took.
    pub sync_micros: Histogram<u64>,
}

impl Counts {
    pub(super) fn new() -> Self {
        let histogram = || Histogram::new(2).expect("two digits are allowed");
        Self { commits: 0, bytes: 0, group_sizes: histogram(), sync_micros: histogram() }
    }

    pub(super) fn add_commits(&mut self, commits: u64, bytes: u64) {
        self.commits += commits;
        self.bytes += bytes;
    }

    pub(super) fn add_group(&mut self, commits: u64, latency: Duration) {
        // They grow as needed, and no value can be out of range.
        let _ = self.group_sizes.record(commits);
        let _ = self.sync_micros.record(latency.as_micros() as u64);
    }
}
