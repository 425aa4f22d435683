//! Keeping vnodes about equal, by splitting and joining them. Neither rewrites any data.

use super::{Content, Eagerness, Layer, Tree, Vnode};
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
    pub weight: u64,
    written: u64,
    smallest: u64,
}

impl Target {
    fn new(weight: u64, written: u64, shards: usize, smallest: usize) -> Self {
        let (shards, smallest) = (shards as u64, smallest as u64);
        Self {
            weight: (weight / (VNODES_PER_SHARD * shards))
                .clamp(smallest, LARGE_VNODE)
                .max(weight / MANY_VNODES),
            written: (written / (4 * shards)).max(smallest),
            smallest,
        }
    }

    fn mark_spacing(&self) -> u64 {
        self.weight / 32
    }

    /// How many vnodes this much would ideally be spread over, in quarters.
    fn quarters(&self, weight: u64, written: u64) -> u64 {
        (4 * weight / self.weight).max((4 * written / self.written).min(4 * weight / self.smallest))
    }
}

impl Tree {
    /// How far apart a new run's marks must be for its slices to be split well.
    pub fn mark_spacing(&self, incoming: u64, shards: usize, smallest: usize) -> u64 {
        Target::new(self.weight() + incoming, 0, shards, smallest).mark_spacing()
    }

    /// Tidies, splits and joins vnodes, but leaves those that are being merged as they are.
    pub fn reshape(
        mut vnodes: Vec<Vnode>,
        merging: &[KeyRange],
        shards: usize,
        smallest: usize,
    ) -> Vec<Vnode> {
        let is_free = |vnode: &Vnode| !merging.contains(&vnode.range);
        vnodes.iter_mut().filter(|vnode| is_free(vnode)).for_each(Vnode::apply_erasures);
        let total = |part: fn(&Vnode) -> u64| vnodes.iter().map(part).sum();
        let target = Target::new(total(Vnode::weight), total(|vnode| vnode.written), shards, smallest);

        let mut reshaped: Vec<Vnode> = Vec::with_capacity(vnodes.len());
        for vnode in vnodes {
            let pieces = target.quarters(vnode.weight(), vnode.written) / 4;
            match reshaped.last_mut() {
                _ if !is_free(&vnode) => reshaped.push(vnode),
                _ if pieces >= 2 => {
                    reshaped.extend(vnode.even_ranges(pieces).into_iter().map(|range| vnode.piece(range)))
                }
                _ if let Some(graveyard) = vnode.graveyard(2 * target.mark_spacing()) => {
                    reshaped.extend(vnode.cut_out(graveyard));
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
        let (weight, mut landmarks) = (u128::from(self.weight().max(1)), self.landmarks());
        let piece_of = |before: u64| u128::from(before) * u128::from(pieces) / weight;
        landmarks.retain(|&(_, before)| (1..pieces.into()).contains(&piece_of(before)));
        landmarks.dedup_by_key(|&mut (_, before)| piece_of(before));
        let cuts = landmarks.into_iter().map(|(key, _)| key);
        let bounds: Vec<&Key> =
            [&self.range.start].into_iter().chain(cuts).chain([&self.range.end]).collect();
        bounds.windows(2).map(|ends| KeyRange::new(ends[0], ends[1])).collect()
    }

    /// Makes a vnode of `graveyard` that is due for a merge, and others of what is on either side.
    fn cut_out(&self, graveyard: KeyRange) -> impl Iterator<Item = Self> {
        let sides = [
            KeyRange::new(&self.range.start, &graveyard.start),
            KeyRange::new(&graveyard.end, &self.range.end),
        ];
        let [before, after] = sides.map(|side| (!side.is_empty()).then(|| self.piece(side)));
        let mut graveyard = self.piece(graveyard);
        graveyard.stale = graveyard.weight().max(1);
        [before, Some(graveyard), after].into_iter().flatten()
    }

    /// The part of the vnode that is in `range`.
    pub fn piece(&self, range: KeyRange) -> Self {
        let layers = self.layers.iter().filter_map(|layer| layer.within(&range)).collect();
        let mut piece = Self::new(range, layers);
        let share = piece.weight().max(1) as f64 / self.weight().max(1) as f64;
        // Rounding up keeps a piece that may hold dead rows from passing for clean.
        piece.stale = (self.stale as f64 * share).ceil() as u64;
        piece.written = if piece.weight() == 0 { 0 } else { (self.written as f64 * share) as u64 };
        piece.apply_erasures();
        piece
    }

    /// Ascending keys inside the vnode, each with an estimate of the weight before it.
    fn landmarks(&self) -> Vec<(&Key, u64)> {
        // Each key, with the weight from it up to its slice's next mark.
        let mut steps: Vec<(&Key, u64)> = Vec::new();
        for slice in self.slices() {
            let (part, marks) = (&slice.part, &slice.run.marks);
            let marks = &marks[marks.partition_point(|mark| mark.key <= part.range.start)..];
            let mut from = (&part.range.start, part.span.start);
            for mark in marks.iter().take_while(|mark| mark.key < part.range.end) {
                let weight = mark.weight_before.clamp(from.1, part.span.end);
                steps.push((from.0, weight - from.1));
                from = (&mark.key, weight);
            }
            steps.push((from.0, part.span.end - from.1));
        }
        steps.sort();
        let mut before = 0;
        for (_, weight) in &mut steps {
            before += std::mem::replace(weight, before);
        }
        steps.dedup_by_key(|(key, _)| *key);
        steps
    }
}

fn should_join(left: &Vnode, right: &Vnode, target: Target) -> bool {
    let is_light = target.quarters(left.weight() + right.weight(), left.written + right.written) < 3;
    let has_few_layers = left.layers.len() + right.layers.len() <= MOST_JOINED_LAYERS;
    // One that is about to be merged is cheaper to merge alone.
    let is_settled = !left.is_littered(Eagerness::Busy, 0) && !right.is_littered(Eagerness::Busy, 0);
    left.layers.is_empty() || right.layers.is_empty() || (is_light && has_few_layers && is_settled)
}

/// Layers keep to their own keys, so those of the two vnodes cannot affect each other in any order.
fn join(left: &mut Vnode, right: Vnode) {
    left.range.end = right.range.end;
    left.stale += right.stale;
    left.erased_weight = left.erased_weight.zip(right.erased_weight).map(|(left, right)| left + right);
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
        kept.part.dead_marks.extend(&next.part.dead_marks);
        kept.part.rows += next.part.rows;
        kept.part.tombstones += next.part.tombstones;
        next.part.expiry.into_iter().for_each(|expiry| kept.part.add_expiry(expiry));
    }
    adjoin
}
