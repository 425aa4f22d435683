use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

macro_rules! activities {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Something that the engine does now and then, and counts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Activity {
            $($(#[$doc])* $variant,)*
        }

        impl Activity {
            /// Every activity.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl fmt::Display for Activity {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    };
}

// Their numbers are stored, so new ones go last.
activities! {
    /// A generation was written out as runs.
    Flush = "flush",
    /// A compaction rewrote some of a vnode's layers as one.
    Merge = "merge",
    /// A vnode began where none had.
    VnodeSplit = "vnode split",
    /// Two vnodes became one.
    VnodeJoin = "vnode join",
    /// A vnode went to another shard.
    VnodeMove = "vnode move",
    /// A write to the log began while another was in flight.
    LogOverlap = "log overlap",
    /// A group's large values went straight to a blob file, and the log only named them.
    ValuesWrittenOnce = "values written once",
    /// A compaction copied a large value out of a blob file that was partly dead.
    BlobMove = "blob move",
    /// A compaction dropped rows whose time to live was over.
    RowExpiry = "row expiry",
    /// A compaction turned small range tombstones into point tombstones.
    RangeExpansion = "range expansion",
    /// A flushed log segment was used again.
    SegmentRecycling = "segment recycling",
    /// Recovery cut off a group that had been written in part.
    TornTail = "torn tail",
    /// A flush kept the rows that snapshots need, and left them a version of their own.
    SnapshotSettling = "snapshot settling",
    /// A batch had to wait to be admitted.
    Stall = "stall",
    /// The log was refused room, because the disk was nearly full.
    SpaceRefusal = "space refusal",
    /// A reserve file was given up to make room.
    ReserveSpending = "reserve spending",
    /// Range deletes were applied ahead of a flush that had no room.
    EarlyErasure = "early erasure",
    /// A compaction could not read its input.
    MergeSetAside = "merge set aside",
    /// A failure stopped writes.
    WriteStop = "write stop",
    /// A transaction found that what it had read had changed.
    Conflict = "conflict",
    /// A transaction that kept losing queued for a lease on its keys.
    Precedence = "precedence",
    /// A transaction outlived its memtables, and was checked by reading again.
    Rereading = "rereading",
}

/// What one opening of a database has done.
#[derive(Default)]
pub(crate) struct Tally {
    activities: [AtomicU64; Activity::ALL.len()],
    pub bytes_read: AtomicU64,
    pub bytes_written: AtomicU64,
}

impl Tally {
    pub(super) fn add(&self, activity: Activity) {
        self.activities[activity as usize].fetch_add(1, Relaxed);
    }

    pub fn count(&self, activity: Activity) -> u64 {
        self.activities[activity as usize].load(Relaxed)
    }
}
