//! Keeping vnodes about equal, by splitting and joining them. Neither rewrites any data.

use super::{Tolerance, Vnode};
use crate::{base::KeyRange, ring::VNODES_PER_SHARD};

/// A compaction needs a vnode's worth of free disk, so vnodes stop growing at this many logical bytes…
const LARGE_VNODE: u64 = 128 << 20;
/// …until there would be more than this many, which bounds the manifest and the number of files.
const MANY_VNODES: u64 = 256;
/// Recent writes are spread over this many vnodes for each shard, so that they can be shared evenly.
const HOT_VNODES_PER_SHARD: u64 = 4;
const SAMPLES_PER_VNODE: u64 = 32;
/// Neighbours join if together they have less than this share of a vnode's load, and few layers.
const LIGHT_LOAD: f64 = 0.75;
const MOST_JOINED_LAYERS: usize = 12;

/// What one vnode should carry.
struct Target {
    logical_bytes: u64,
    written: u64,
    /// The logical bytes below which no amount of writing splits a vnode.
    smallest: u64,
}

impl Target {
    fn new(total_bytes: u64, total_written: u64, shards: usize, smallest: usize) -> Self {
        let (shards, smallest) = (shards as u64, smallest as u64);
        let even_share = total_bytes / (VNODES_PER_SHARD * shards);
        Self {
            logical_bytes: even_share.clamp(smallest, LARGE_VNODE).max(total_bytes / MANY_VNODES),
            written: (total_written / (HOT_VNODES_PER_SHARD * shards)).max(smallest),
            smallest,
        }
    }

    fn sample_spacing(&self) -> u64 {
        self.logical_bytes / SAMPLES_PER_VNODE
    }

    /// How many vnodes this much would ideally be spread over.
    fn load(&self, logical_bytes: u64, written: u64) -> f64 {
        let for_size = logical_bytes as f64 / self.logical_bytes as f64;
        let for_writes = written as f64 / self.written as f64;
        let most = logical_bytes as f64 / self.smallest as f64;
        for_size.max(for_writes.min(most))
    }
}

pub(super) fn sample_spacing(total_bytes: u64, shards: usize, smallest: usize) -> u64 {
    Target::new(total_bytes, 0, shards, smallest).sample_spacing()
}

pub(super) fn reshape(
    mut vnodes: Vec<Vnode>,
    compacting: &[KeyRange],
    shards: usize,
    smallest: usize,
) -> Vec<Vnode> {
    let is_free = |vnode: &Vnode| !compacting.contains(&vnode.range);
    for vnode in &mut vnodes {
        if vnode.range_deleted_bytes.is_none() && is_free(vnode) {
            vnode.apply_range_tombstones();
        }
    }
    let total_bytes = vnodes.iter().map(Vnode::logical_bytes).sum();
    let total_written = vnodes.iter().map(|vnode| vnode.written).sum();
    let target = Target::new(total_bytes, total_written, shards, smallest);

    let mut reshaped: Vec<Vnode> = Vec::with_capacity(vnodes.len());
    for vnode in vnodes {
        if let Some(pieces) = split(&vnode, &target, is_free) {
            reshaped.extend(pieces);
        } else if let Some(last) = reshaped.last_mut()
            && should_join(last, &vnode, &target)
            && is_free(last)
            && is_free(&vnode)
        {
            last.join(vnode);
        } else {
            reshaped.push(vnode);
        }
    }
    debug_assert!(reshaped.iter().all(Vnode::is_sound));
    debug_assert!(reshaped.windows(2).all(|pair| pair[0].range.end == pair[1].range.start));
    debug_assert!(compacting.iter().all(|range| reshaped.iter().any(|vnode| vnode.range == *range)));
    reshaped
}

/// The vnodes to put in the place of one that is too large, too busy, or has dense tombstones.
fn split(vnode: &Vnode, target: &Target, is_free: impl Fn(&Vnode) -> bool) -> Option<Vec<Vnode>> {
    let pieces = target.load(vnode.logical_bytes(), vnode.written) as u64;
    if pieces >= 2 && is_free(vnode) {
        return Some(vnode.even_ranges(pieces).into_iter().map(|range| vnode.piece(range)).collect());
    }
    // Either end of the range can be out by the distance between two sampled keys.
    let dense = vnode.dense_tombstones(2 * target.sample_spacing())?;
    is_free(vnode).then(|| cut_out(vnode, dense))
}

/// Makes a vnode of `dense` that is due for a compaction, and others of what is on either side.
fn cut_out(vnode: &Vnode, dense: &KeyRange) -> Vec<Vnode> {
    let side = |range: KeyRange| (!range.is_empty()).then(|| vnode.piece(range));
    let before = side(KeyRange::new(&vnode.range.start, &dense.start));
    let after = side(KeyRange::new(&dense.end, &vnode.range.end));
    let mut middle = vnode.piece(dense.clone());
    middle.stale = middle.logical_bytes().max(1);
    [before, Some(middle), after].into_iter().flatten().collect()
}

fn should_join(left: &Vnode, right: &Vnode, target: &Target) -> bool {
    if left.layers.is_empty() || right.layers.is_empty() {
        return true;
    }
    let load = target.load(left.logical_bytes() + right.logical_bytes(), left.written + right.written);
    // One that is about to be compacted is cheaper to compact alone.
    let is_due = |vnode: &Vnode| vnode.has_too_much_garbage(Tolerance::UnderLoad, 0);
    load < LIGHT_LOAD
        && left.layers.len() + right.layers.len() <= MOST_JOINED_LAYERS
        && !is_due(left)
        && !is_due(right)
}
