use super::{CompactionPlan, Content, Layer, RangeSet, Slice};
use crate::{
    base::{AsOf, KeyRange, Result},
    io::Lane,
    run::{Found, Run},
};
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// A key range and all that is stored for it. It is the unit of merging and of ownership.
#[derive(Clone)]
pub(crate) struct Vnode {
    pub range: KeyRange,
    /// Oldest first.
    pub layers: Vec<Layer>,
    /// Dead weight that marks do not show, such as versions that were kept for snapshots. It is at least
    /// one whenever a run may hold dead rows for this vnode that nothing else accounts for.
    pub stale: u64,
    /// The weight in the holes that range deletes leave, or `None` until they have been applied.
    pub range_deleted_bytes: Option<u64>,
    /// The weight flushed into it, halved at each flush.
    pub written: u64,
    /// The work that reads would have been spared by a full merge, counted in rows merged.
    pub wasted: Arc<AtomicU64>,
}

/// The outcome of looking through a vnode's layers for a key.
pub(crate) struct Lookup<'a> {
    pub found: Option<(Found, &'a Run)>,
    pub runs_asked: u64,
}

impl Vnode {
    pub fn new(range: KeyRange, layers: Vec<Layer>) -> Self {
        Self { range, layers, stale: 0, range_deleted_bytes: None, written: 0, wasted: Arc::default() }
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.layers.iter().filter_map(Layer::slice)
    }

    pub fn logical_bytes(&self) -> u64 {
        self.slices().map(Slice::logical_bytes).sum()
    }

    pub fn rows(&self) -> u64 {
        self.slices().map(|slice| slice.part.rows).sum()
    }

    pub fn tombstones(&self) -> u64 {
        self.slices().map(|slice| slice.part.tombstones).sum()
    }

    #[inline]
    pub async fn find(&self, lane: &Lane, key: &[u8], hash: u64, at: AsOf) -> Result<Lookup<'_>> {
        let mut runs_asked = 0;
        for (height, layer) in self.layers.iter().enumerate().rev() {
            match &layer.content {
                Content::Rows(Slice { run, part }) if part.range.contains(key) => {
                    runs_asked += 1;
                    if let Some(found) = run.get(lane, (key, hash), at, height == 0).await? {
                        return Ok(Lookup { found: Some((found, run)), runs_asked });
                    }
                }
                Content::RangeTombstones(deleted) if deleted.contains(key) => break,
                _ => {}
            }
        }
        Ok(Lookup { found: None, runs_asked })
    }

    /// Applies range deletes as far as that takes no I/O, and forgets those with nothing left to hide.
    pub fn apply_range_tombstones(&mut self) {
        if self.range_deleted_bytes.is_some() {
            return;
        }
        let (mut kept, mut range_deleted_bytes) = (Vec::<Layer>::with_capacity(self.layers.len()), 0);
        for layer in std::mem::take(&mut self.layers) {
            let Some(deleted) = layer.deleted() else {
                kept.push(layer);
                continue;
            };
            kept.retain_mut(|older| {
                let Content::Rows(slice) = &mut older.content else { return true };
                let Some(left) = slice.within(&deleted.trim(&slice.part.range)) else { return false };
                self.stale = self.stale.max(u64::from(left.part.range != slice.part.range));
                *slice = left;
                let samples = deleted
                    .overlapping(&slice.part.range)
                    .iter()
                    .flat_map(|range| slice.run.samples_in(range));
                range_deleted_bytes +=
                    samples.map(|sample| slice.run.samples[sample].stands_for).sum::<u64>();
                true
            });
            let hides = |range: &&KeyRange| {
                kept.iter().filter_map(Layer::slice).any(|slice| slice.part.range.overlaps(range))
            };
            let covered: RangeSet = deleted.ranges().iter().filter(hides).cloned().collect();
            if !covered.ranges().is_empty() {
                kept.push(Layer { age: layer.age, content: Content::RangeTombstones(covered) });
            }
        }
        (self.layers, self.range_deleted_bytes) = (kept, Some(range_deleted_bytes));
        self.stale = if self.layers.is_empty() { 0 } else { self.stale.min(self.logical_bytes().max(1)) };
    }

    /// Puts the result of a merge in the place of its inputs.
    pub fn replace(&mut self, plan: &CompactionPlan, output: Option<Slice>) {
        let (inputs, is_full) = (plan.inputs.clone(), plan.inputs.start == 0);
        let total = |layers: &[Layer], of: fn(&Slice) -> u64| {
            layers.iter().filter_map(Layer::slice).map(of).sum::<u64>()
        };
        let (then, now) = (&plan.vnode.layers[inputs.clone()], &self.layers[inputs.clone()]);
        // Rows that a flush has replaced since the merge began are in the output, whose marks are all alive.
        let replaced_since = total(now, Slice::dead_bytes) - total(then, Slice::dead_bytes);
        let dropped =
            total(now, Slice::logical_bytes).saturating_sub(output.as_ref().map_or(0, Slice::logical_bytes));
        let cleared = if inputs.len() == plan.vnode.layers.len() {
            plan.vnode.stale
        } else {
            dropped.saturating_sub(total(then, Slice::dead_bytes))
        };
        self.stale = self.stale.saturating_sub(cleared) + replaced_since;
        let paid = if is_full { u64::MAX } else { total(now, |slice| slice.part.rows) };
        self.wasted = Arc::new(self.wasted.load(Relaxed).saturating_sub(paid).into());

        let (age, deleted) =
            (now[now.len() - 1].age, now.iter().filter_map(Layer::deleted).flat_map(RangeSet::ranges));
        let deleted = (!is_full).then(|| Content::RangeTombstones(deleted.cloned().collect()));
        let layers =
            deleted.into_iter().chain(output.map(Content::Rows)).map(|content| Layer { age, content });
        self.layers.splice(inputs, layers);
        self.range_deleted_bytes = None;
    }
}
