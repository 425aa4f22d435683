use super::{BLOCK, Paging};
use crate::base::limits::MIN_MEMORY;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Near a limit on the process's memory, memtables leave this much for buffers, stacks and the heap.
pub(crate) const MEMTABLE_HEADROOM: usize = 24 * MIB;
/// The cache stops growing sooner, since it is never given back to make room for memtables.
pub(crate) const CACHE_HEADROOM: usize = 2 * MEMTABLE_HEADROOM;

/// With tiny sizes, a larger budget scales them up by at most this factor.
const LARGEST_TINY_FACTOR: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scale {
    Real,
    /// For a simulation: sizes so small that a few hundred writes cross every boundary in the engine.
    Tiny,
}

/// Every size in a runtime or a database, derived from the one memory budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub scale: Scale,
    pub total: usize,
    pub shards: usize,
    /// The unit in which databases share write buffers. A generation is at most three.
    pub sixteenth: usize,
    /// What one generation of memtables holds. Two exist while the older one is flushed.
    pub generation: usize,
    pub memtable_paging: Paging,
    /// Whether a flushed generation's memory is kept for the next. If the writes then move to other
    /// shards, each generation can take twice its size for a while, and only a large budget has room.
    pub keeps_arenas: bool,
    /// A group takes no more batches past this size, and no log frame is longer.
    pub group: usize,
    /// Writers wait while this much is admitted but not yet visible.
    pub queue: usize,
    /// A group with this many bytes of large values has them written to a blob file, and not to the log.
    pub least_values_apart: usize,
    /// The size of a flush's or compaction's reads and writes.
    pub chunk: usize,
    pub spare_buffers: usize,
    /// Pages of runs and blobs, and the runs' resident tails.
    pub cache: usize,
    /// What is set aside for everything else.
    pub beside_cache: usize,
    /// The part of that which is for memtables. The cache has what they are not about to need.
    pub lendable: usize,
    pub smallest_segment: usize,
    pub largest_segment: usize,
    /// A generation is flushed once its log is this long, however few bytes of that are rows.
    pub generation_log: usize,
    pub smallest_vnode: usize,
    /// The most bytes of rows in one block of a run.
    pub block: usize,
}

impl Budget {
    pub fn of(scale: Scale, total: usize, shards: usize) -> Self {
        match scale {
            Scale::Real => Self::new(total, shards),
            Scale::Tiny => {
                Self { total, shards, ..Self::tiny((total / MIN_MEMORY).min(LARGEST_TINY_FACTOR)) }
            }
        }
    }

    /// The budget of as many shards with other memory, or the least that there can be.
    pub fn resized(&self, total: usize) -> Self {
        Self::of(self.scale, total.max(MIN_MEMORY), self.shards)
    }

    /// As [`resized`](Self::resized), for a database that may have a `cap`.
    pub fn capped(&self, total: usize, cap: Option<usize>) -> Self {
        self.resized(cap.map_or(total, |cap| cap.min(total)))
    }

    pub fn new(total: usize, shards: usize) -> Self {
        // The cap bounds what a recovery has to replay, and so its time.
        let generation = (total / 16 * 3).min(128 * MIB);
        let group = power_of_two_below((total / 128).min(MIB));
        let chunk = power_of_two_below((total / shards / 256).clamp(16 * KIB, 256 * KIB));
        let spare_buffers = (total / 16).min(8 * MIB + shards * MIB);
        // A compaction reads a chunk from each layer, and jobs write two chunks ahead to two files.
        let jobs = (shards * 24 * chunk).min(total / 8);
        let keeps_arenas = total >= 16 * generation;
        let memtables = if keeps_arenas { 4 * generation } else { 2 * generation };
        let beside_cache = memtables + 8 * group + spare_buffers + jobs;
        Self {
            scale: Scale::Real,
            total,
            shards,
            sixteenth: total / 16,
            generation,
            keeps_arenas,
            memtable_paging: if generation / shards >= 8 * MIB { Paging::Huge } else { Paging::Small },
            group,
            queue: 4 * group,
            least_values_apart: 96 * KIB,
            chunk,
            spare_buffers,
            cache: total - beside_cache,
            beside_cache,
            lendable: memtables,
            smallest_segment: 128 * KIB,
            largest_segment: power_of_two_below((generation / 4).clamp(MIB, 8 * MIB)),
            generation_log: generation.max(32 * MIB),
            smallest_vnode: 256 * KIB,
            block: usize::MAX,
        }
    }

    pub fn tiny(factor: usize) -> Self {
        Self {
            scale: Scale::Tiny,
            total: factor * MIN_MEMORY,
            shards: 1,
            sixteenth: factor * 16 * KIB / 3,
            beside_cache: 4 * MIB,
            lendable: factor * 32 * KIB,
            generation: factor * 16 * KIB,
            memtable_paging: Paging::Small,
            keeps_arenas: true,
            group: 2 * BLOCK,
            queue: 8 * BLOCK,
            least_values_apart: 3 * KIB,
            chunk: BLOCK,
            spare_buffers: MIB,
            cache: factor * 256 * KIB,
            smallest_segment: 8 * BLOCK,
            largest_segment: 16 * BLOCK,
            generation_log: factor * 40 * BLOCK,
            smallest_vnode: 2 * KIB,
            block: 200,
        }
    }
}

fn power_of_two_below(size: usize) -> usize {
    1 << size.ilog2()
}
