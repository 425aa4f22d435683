use crate::{io::IoPath, shard::Engine};
use std::{collections::BTreeSet, time::Duration};

/// How a database is running. Counts begin when it is opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// How the shards reach the disk.
    pub io_path: IoPath,
    /// Whether the log bypasses the page cache. It is synced either way.
    pub direct_io: bool,
    /// The number of shards.
    pub shards: usize,
    /// The sync window in force.
    pub sync_window: Duration,
    /// Batches admitted.
    pub commits: u64,
    /// Groups of batches written to the log, each with one sync.
    pub groups: u64,
    /// Batches that had to wait to be admitted.
    pub stalls: u64,
    /// The number of vnodes.
    pub vnodes: usize,
    /// The number of run files.
    pub runs: usize,
    /// The most layers in any vnode, which bounds the runs that one read consults.
    pub depth: usize,
}

impl Stats {
    pub(super) fn of(engine: &Engine) -> Self {
        let ((counts, sync_window), view) = (engine.commits.counts(), engine.views.current().ok());
        let tree = view.as_ref().map(|view| &view.tree);
        Self {
            io_path: engine.io_path,
            direct_io: engine.direct_io,
            shards: engine.lanes.len(),
            sync_window,
            commits: counts.commits,
            groups: counts.groups,
            stalls: engine.caller.tally().count(crate::Activity::Stall),
            vnodes: tree.map_or(0, |tree| tree.vnodes.len()),
            runs: tree.map_or(0, |tree| {
                tree.slices().map(|slice| slice.run.record.id).collect::<BTreeSet<_>>().len()
            }),
            depth: tree.map_or(0, |tree| tree.depth()),
        }
    }
}
