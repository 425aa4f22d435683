use super::{Db, MemoryStats};
use crate::{
    background::Counters,
    base::{Error, Seq},
    engine::Engine,
    io::IoPath,
    version::{Version, Vnode},
};
use std::{collections::BTreeSet, ops::Deref, sync::Arc, time::Duration};

/// How a database is running.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// db.table("users")?.put("ada", "1815")?;
/// let stats = db.stats();
/// println!("{}: syncs take {:?}, for {} commits each", stats.io_path, stats.sync_latency.p50, stats.group_size.p50);
/// assert_eq!((stats.commits, stats.shard_loads.len()), (2, stats.shards));
/// # Ok::<(), ringwood::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// How the shards reach the disk.
    pub io_path: IoPath,
    /// Whether the log bypasses the page cache. It is synced either way.
    pub direct_io: bool,
    /// The number of shards that it uses.
    pub shards: usize,
    /// The sync window in force.
    pub sync_window: Duration,
    /// The bytes of log that are kept for the change feed.
    pub change_retention: u64,
    /// What has stopped writes, if anything has.
    pub failure: Option<Error>,

    /// What this opening has done. `Stats` derefs to it.
    pub counters: Counters,
    /// What the last opening that committed had done, if it was closed.
    pub last_writer: Option<Counters>,

    /// One for each shard.
    pub shard_loads: Vec<ShardLoad>,
    /// The last commit that is in runs.
    pub flushed_seq: Seq,
    /// The commit of the oldest snapshot or transaction, whose files cannot be freed.
    pub oldest_snapshot: Option<Seq>,
    /// The memory that unflushed commits take.
    pub memtable_bytes: u64,
    /// All the memory that the database holds.
    pub memory: MemoryStats,
    /// The size of the runs and blob files, but for those that only snapshots use.
    pub file_bytes: u64,
    /// An estimate of the keys and values in them, before compression.
    pub row_bytes: u64,
    /// An estimate of how much of that has been replaced or deleted.
    pub dead_row_bytes: u64,
    /// The number of vnodes.
    pub vnodes: usize,
    /// The number of run files.
    pub runs: usize,
    /// The most layers in any vnode, which bounds the runs that one read consults.
    pub depth: usize,
}

/// One shard's share of the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShardLoad {
    /// The vnodes that it owns now.
    pub vnodes: usize,
    /// An estimate of the keys and values in them.
    pub row_bytes: u64,
}

impl Db {
    /// How the database is running, and what it has done since it was opened.
    pub fn stats(&self) -> Stats {
        Stats::of(self.engine())
    }
}

impl Stats {
    /// The bytes of files for each byte of live rows in them, once there are any. Compression brings it below 1.
    pub fn space_amplification(&self) -> Option<f64> {
        let live = self.row_bytes - self.dead_row_bytes;
        (live > 0).then(|| self.file_bytes as f64 / live as f64)
    }

    fn of(engine: &Engine) -> Self {
        if let Err(failure) = engine.read_states.check_process() {
            return Self { failure: Some(failure), ..Self::default() };
        }
        let version = engine
            .read_states
            .current()
            .map_or_else(|_| Arc::new(Version::of_layers(vec![])), |read_state| read_state.version.clone());
        let load = |shard| {
            let owned =
                || version.vnodes.iter().enumerate().filter(|&(at, _)| version.ring.owner(at) == shard);
            ShardLoad {
                vnodes: owned().count(),
                row_bytes: owned().map(|(_, vnode)| vnode.logical_bytes()).sum(),
            }
        };
        Self {
            io_path: if engine.caller.platform().has_lost_io_uring() {
                IoPath::Syscalls
            } else {
                engine.io_path
            },
            direct_io: engine.direct_io,
            shards: engine.lanes.len(),
            sync_window: engine.pipeline.stats().sync_window,
            change_retention: engine.versions.log().retention(),
            failure: engine.lifecycle.check_health().err(),
            counters: Counters::of(engine),
            last_writer: engine.last_writer.clone(),
            shard_loads: (0..engine.lanes.len()).map(load).collect(),
            flushed_seq: version.flushed,
            oldest_snapshot: engine.read_states.oldest_snapshot(),
            memtable_bytes: engine.gate.buffers().charge() as u64,
            memory: MemoryStats::of(&engine.store.memory, engine.store.cache.bytes()),
            file_bytes: version.file_bytes(),
            row_bytes: version.logical_bytes(),
            dead_row_bytes: version
                .vnodes
                .iter()
                .map(Vnode::garbage)
                .sum::<u64>()
                .min(version.logical_bytes()),
            vnodes: version.vnodes.len(),
            runs: version.slices().map(|slice| slice.run.record.id).collect::<BTreeSet<_>>().len(),
            depth: version.depth(),
        }
    }
}

impl Deref for Stats {
    type Target = Counters;

    fn deref(&self) -> &Counters {
        &self.counters
    }
}
