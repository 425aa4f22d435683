//! Keeping vnodes about equal, by splitting and joining them. Neither rewrites any data.

use super::{Content, Layer, Tolerance, Version, Vnode};
use crate::{
    base::{Key, KeyRange},
    ring::VNODES_PER_SHARD,
};

/// A merge needs a vnode's worth of free disk, so vnodes stop growing at this weight…
const LARGE_VNODE: u64 = 128 << 20;
/// …until there would be more than this many, which bounds the manifest and the number of files.
const MANY_VNODES: u64 = 256;
const MOST_JOINED_LAYERS: usize = 12;

/// What one vnode should carry.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub logical_bytes: u64,
    written: u64,
    smallest: u64,
}

impl Target {
    fn new(logical_bytes: u64, written: u64, shards: usize, smallest: usize) -> Self {
        let (shards, smallest) = (shards as u64, smallest as u64);
        Self {
            logical_bytes: (logical_bytes / (VNODES_PER_SHARD * shards))
                .clamp(smallest, LARGE_VNODE)
                .max(logical_bytes / MANY_VNODES),
            written: (written / (4 * shards)).max(smallest),
            smallest,
        }
    }

    fn sample_spacing(&self) -> u64 {
        self.logical_bytes / 32
    }

    /// How many vnodes this much would ideally be spread over, in quarters.
    fn quarters(&self, logical_bytes: u64, written: u64) -> u64 {
        (4 * logical_bytes / self.logical_bytes)
            .max((4 * written / self.written).min(4 * logical_bytes / self.smallest))
    }
}

impl Version {
    /// How far apart a new run's marks must be for its slices to be split well.
    pub fn sample_spacing(&self, incoming: u64, shards: usize, smallest: usize) -> u64 {
        Target::new(self.logical_bytes() + incoming, 0, shards, smallest).sample_spacing()
    }

    /// Tidies, splits and joins vnodes, but leaves those that are being merged as they are.
    pub fn reshape(
        mut vnodes: Vec<Vnode>,
        merging: &[KeyRange],
        shards: usize,
        smallest: usize,
    ) -> Vec<Vnode> {
        let is_free = |vnode: &Vnode| !merging.contains(&vnode.range);
        vnodes.iter_mut().filter(|vnode| is_free(vnode)).for_each(Vnode::apply_range_tombstones);
        let total = |part: fn(&Vnode) -> u64| vnodes.iter().map(part).sum();
        let target = Target::new(total(Vnode::logical_bytes), total(|vnode| vnode.written), shards, smallest);

        let mut reshaped: Vec<Vnode> = Vec::with_capacity(vnodes.len());
        for vnode in vnodes {
            let pieces = target.quarters(vnode.logical_bytes(), vnode.written) / 4;
            match reshaped.last_mut() {
                _ if !is_free(&vnode) => reshaped.push(vnode),
                _ if pieces >= 2 => {
                    reshaped.extend(vnode.even_ranges(pieces).into_iter().map(|range| vnode.piece(range)))
                }
                _ if let Some(dense_tombstones) = vnode.dense_tombstones(2 * target.sample_spacing()) => {
                    reshaped.extend(vnode.cut_out(dense_tombstones));
                }
                Some(last) if is_free(last) && should_join(last, &vnode, target) => join(last, vnode),
                _ => reshaped.push(vnode),
            }
        }
        reshaped
    }
}

impl Vnode {
    /// Cuts the vnode's range into at most `pieces` of about equal weight.
    pub fn even_ranges(&self, pieces: u64) -> Vec<KeyRange> {
        let (logical_bytes, mut split_points) =
            (u128::from(self.logical_bytes().max(1)), self.split_points());
        let piece_of = |before: u64| u128::from(before) * u128::from(pieces) / logical_bytes;
        split_points.retain(|&(_, before)| (1..pieces.into()).contains(&piece_of(before)));
        split_points.dedup_by_key(|&mut (_, before)| piece_of(before));
        let cuts = split_points.into_iter().map(|(key, _)| key);
        let bounds: Vec<&Key> =
            [&self.range.start].into_iter().chain(cuts).chain([&self.range.end]).collect();
        bounds.windows(2).map(|ends| KeyRange::new(ends[0], ends[1])).collect()
    }

    /// Makes a vnode of `graveyard` that is due for a merge, and others of what is on either side.
    fn cut_out(&self, dense_tombstones: KeyRange) -> impl Iterator<Item = Self> {
        let sides = [
            KeyRange::new(&self.range.start, &dense_tombstones.start),
            KeyRange::new(&dense_tombstones.end, &self.range.end),
        ];
        let [before, after] = sides.map(|side| (!side.is_empty()).then(|| self.piece(side)));
        let mut dense_tombstones = self.piece(dense_tombstones);
        dense_tombstones.stale = dense_tombstones.logical_bytes().max(1);
        [before, Some(dense_tombstones), after].into_iter().flatten()
    }

    /// The part of the vnode that is in `range`.
    pub fn piece(&self, range: KeyRange) -> Self {
        let layers = self.layers.iter().filter_map(|layer| layer.within(&range)).collect();
        let mut piece = Self::new(range, layers);
        let share = piece.logical_bytes().max(1) as f64 / self.logical_bytes().max(1) as f64;
        // Rounding up keeps a piece that may hold dead rows from passing for clean.
        piece.stale = (self.stale as f64 * share).ceil() as u64;
        piece.written = if piece.logical_bytes() == 0 { 0 } else { (self.written as f64 * share) as u64 };
        piece.apply_range_tombstones();
        piece
    }

    /// Ascending keys inside the vnode, each with an estimate of the weight before it.
    fn split_points(&self) -> Vec<(&Key, u64)> {
        // Each key, with the weight from it up to its slice's next mark.
        let mut steps: Vec<(&Key, u64)> = Vec::new();
        for slice in self.slices() {
            let (part, samples) = (&slice.part, &slice.run.samples);
            let samples = &samples[samples.partition_point(|sample| sample.key <= part.range.start)..];
            let mut from = (&part.range.start, part.span.start);
            for sample in samples.iter().take_while(|sample| sample.key < part.range.end) {
                let logical_bytes = sample.bytes_before.clamp(from.1, part.span.end);
                steps.push((from.0, logical_bytes - from.1));
                from = (&sample.key, logical_bytes);
            }
            steps.push((from.0, part.span.end - from.1));
        }
        steps.sort();
        let mut before = 0;
        for (_, logical_bytes) in &mut steps {
            before += std::mem::replace(logical_bytes, before);
        }
        steps.dedup_by_key(|(key, _)| *key);
        steps
    }
}

fn should_join(left: &Vnode, right: &Vnode, target: Target) -> bool {
    let is_light =
        target.quarters(left.logical_bytes() + right.logical_bytes(), left.written + right.written) < 3;
    let has_few_layers = left.layers.len() + right.layers.len() <= MOST_JOINED_LAYERS;
    // One that is about to be merged is cheaper to merge alone.
    let is_settled = !left.has_too_much_garbage(Tolerance::UnderLoad, 0)
        && !right.has_too_much_garbage(Tolerance::UnderLoad, 0);
    left.layers.is_empty() || right.layers.is_empty() || (is_light && has_few_layers && is_settled)
}

/// Layers keep to their own keys, so those of the two vnodes cannot affect each other in any order.
fn join(left: &mut Vnode, right: Vnode) {
    left.range.end = right.range.end;
    left.stale += right.stale;
    left.range_deleted_bytes =
        left.range_deleted_bytes.zip(right.range_deleted_bytes).map(|(left, right)| left + right);
    left.written += right.written;
    left.layers.extend(right.layers);
    left.layers.sort_by_key(|layer| layer.age);
    left.layers.dedup_by(|next, kept| rejoin(kept, next));
}

/// Undoes the cut between two neighbouring slices of one run.
fn rejoin(kept: &mut Layer, next: &Layer) -> bool {
    let (Content::Rows(kept), Content::Rows(next)) = (&mut kept.content, &next.content) else { return false };
    let adjoin = kept.run.record.id == next.run.record.id && kept.part.range.end == next.part.range.start;
    if adjoin {
        kept.part.range.end = next.part.range.end.clone();
        kept.part.span.end = next.part.span.end.max(kept.part.span.end);
        kept.part.dead_samples.extend(&next.part.dead_samples);
        kept.part.rows += next.part.rows;
        kept.part.tombstones += next.part.tombstones;
        next.part.expiry.into_iter().for_each(|expiry| kept.part.add_expiry(expiry));
    }
    adjoin
}
