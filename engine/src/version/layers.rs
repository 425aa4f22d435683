use super::{Content, Layer, Slice};
use crate::base::KeyRange;
use std::{ops::Deref, sync::Arc};

/// A slice with fewer tombstones than this is not worth a compaction of its own.
const MANY_TOMBSTONES: u64 = 64;

/// Range tombstones take memory and room in the manifest. A vnode keeps a small one for each so many of its
/// logical bytes, up to a limit. Then they are expanded into point tombstones, which live in runs.
const BYTES_PER_SMALL_RANGE: u64 = 2 << 10;
const MOST_SMALL_RANGES: u64 = 256;

/// A vnode's layers, oldest first, with their sums. Versions share them until the vnode changes, so that
/// making a version costs next to nothing for each vnode that does not.
#[derive(Clone)]
pub(crate) struct Layers {
    list: Arc<[Layer]>,
    summary: Arc<Summary>,
}

pub(super) struct Summary {
    pub logical_bytes: u64,
    pub rows: u64,
    pub tombstones: u64,
    /// What the dead sampled keys stand for.
    pub dead_bytes: u64,
    pub dense_tombstones: Option<DenseTombstones>,
    /// The lowest layer with a small range tombstone, if there are too many of those.
    pub first_to_expand: Option<usize>,
}

/// The keys that are spanned by the slices which are mostly tombstones.
pub(super) struct DenseTombstones {
    pub range: KeyRange,
    pub tombstones: u64,
    /// Of all the slices, in that range.
    pub logical_bytes: u64,
}

impl From<Vec<Layer>> for Layers {
    fn from(list: Vec<Layer>) -> Self {
        let sum = |figure: fn(&Slice) -> u64| slices(&list).map(figure).fold(0, u64::saturating_add);
        let logical_bytes = sum(Slice::logical_bytes);
        let summary = Summary {
            logical_bytes,
            rows: sum(|slice| slice.part.rows),
            tombstones: sum(|slice| slice.part.tombstones),
            dead_bytes: sum(Slice::dead_bytes),
            dense_tombstones: dense_tombstones(&list),
            first_to_expand: first_to_expand(&list, logical_bytes),
        };
        Self { list: list.into(), summary: Arc::new(summary) }
    }
}

impl Deref for Layers {
    type Target = [Layer];

    #[inline]
    fn deref(&self) -> &[Layer] {
        &self.list
    }
}

impl Layers {
    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.summary, &other.summary)
    }

    pub(super) fn summary(&self) -> &Summary {
        &self.summary
    }

    pub(super) fn push(&mut self, layer: Layer) {
        *self = self.iter().cloned().chain([layer]).collect::<Vec<Layer>>().into();
    }

    /// Notes as dead the sampled keys of the lowest `count` layers that `is_replaced` picks.
    pub(super) fn note_dead_samples(&mut self, count: usize, is_replaced: impl Fn(&[u8]) -> bool) {
        let mut changed: Option<Vec<Layer>> = None;
        for (height, layer) in self[..count].iter().enumerate() {
            let Some(slice) = layer.slice() else { continue };
            for position in slice.live_samples(&slice.part.range) {
                if is_replaced(&slice.sample(position).key)
                    && let Content::Rows(copy) =
                        &mut changed.get_or_insert_with(|| self.to_vec())[height].content
                {
                    copy.part.dead_samples.push(position);
                }
            }
        }
        if let Some(changed) = changed {
            *self = changed.into();
        }
    }
}

pub(super) fn slices(layers: &[Layer]) -> impl Iterator<Item = &Slice> {
    layers.iter().filter_map(Layer::slice)
}

/// Whether a range tombstone over `below` hides so little that point tombstones could do its job. One that
/// is not small takes two sampled keys, so a vnode has few of those.
pub(super) fn is_small(range: &KeyRange, below: &[Layer]) -> bool {
    slices(below).all(|slice| slice.samples_in(range).len() < 2)
}

fn first_to_expand(layers: &[Layer], logical_bytes: u64) -> Option<usize> {
    let tolerated = (logical_bytes / BYTES_PER_SMALL_RANGE).clamp(1, MOST_SMALL_RANGES) as usize;
    let mut heights_of_small = layers.iter().enumerate().flat_map(|(height, layer)| {
        let ranges = layer.deleted().map_or(&[][..], |deleted| deleted.ranges());
        ranges.iter().filter(move |range| is_small(range, &layers[..height])).map(move |_| height)
    });
    let lowest = heights_of_small.next()?;
    let are_too_many = heights_of_small.take(tolerated).count() == tolerated;
    are_too_many.then_some(lowest)
}

fn dense_tombstones(layers: &[Layer]) -> Option<DenseTombstones> {
    let parts = slices(layers).map(|slice| &slice.part);
    let mut dense = parts.filter(|part| part.tombstones >= MANY_TOMBSTONES.max(part.rows / 2));
    let first = dense.next()?;
    let (mut range, mut tombstones) = (first.range.clone(), first.tombstones);
    for part in dense {
        range = KeyRange::new((&range.start).min(&part.range.start), (&range.end).max(&part.range.end));
        tombstones = tombstones.saturating_add(part.tombstones);
    }
    let inside = slices(layers).filter_map(|slice| slice.within(&range));
    let logical_bytes = inside.map(|slice| slice.logical_bytes()).sum();
    Some(DenseTombstones { range, tombstones, logical_bytes })
}
