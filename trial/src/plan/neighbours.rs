//! Other databases on the main one's runtime, and what they do meanwhile.

use super::Bytes;
use ringwood::sim::Latency;
use std::time::Duration;

/// The runtime, and who shares it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Neighbourhood {
    /// Beside the main one.
    pub databases: usize,
    /// They are dealt out to this many disks, which the main one does not use.
    pub disks: usize,
    pub latency: Latency,
    pub memory: usize,
    pub open_files: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum NeighbourStep {
    /// Gives a neighbour calls to make while the plan goes on. It is opened first, unless its disk is stuck.
    Calls {
        neighbour: usize,
        calls: Vec<NeighbourCall>,
    },
    /// Waits for the calls of all whose disks are not stuck.
    Wait,
    Stick {
        disk: usize,
    },
    /// Lets another program take all but so many bytes of a disk.
    Fill {
        disk: usize,
        room: u64,
    },
    /// Leaves a disk neither stuck nor full.
    Free {
        disk: usize,
    },
}

/// A batch. A key with no value is deleted.
pub(crate) type Edits = Vec<(Bytes, Option<Bytes>)>;

#[derive(Clone, Debug)]
pub(crate) enum NeighbourCall {
    /// Submits all of the batches, and then waits for them.
    Write(Vec<Edits>),
    Get(Bytes),
    GetMany(Vec<Bytes>),
    Scan,
    Flush,
    Compact,
    Pause(Duration),
    SetMemory(usize),
    SetBackgroundRate(Option<u64>),
    /// One of its tasks panics, in the midst of the calls that follow.
    Panic {
        shard: usize,
    },
    /// Any later calls are left out.
    Close,
}
