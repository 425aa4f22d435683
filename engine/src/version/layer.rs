use super::RangeSet;
use crate::{
    base::{KeyRange, Seq},
    format::manifest::{Expiry, Part},
    run::Run,
};
use std::sync::Arc;

/// One step in a vnode's history. It hides what older layers say of its keys.
#[derive(Clone)]
pub(crate) struct Layer {
    /// The last commit of the newest generation that went into it.
    pub age: Seq,
    pub content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Rows(Slice),
    /// Range deletes live here and not in runs, so they cost the same however many rows they cover.
    RangeTombstones(RangeSet),
}

impl Layer {
    pub fn slice(&self) -> Option<&Slice> {
        if let Content::Rows(slice) = &self.content { Some(slice) } else { None }
    }

    pub fn deleted(&self) -> Option<&RangeSet> {
        if let Content::RangeTombstones(deleted) = &self.content { Some(deleted) } else { None }
    }

    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let content = match &self.content {
            Content::Rows(slice) => Content::Rows(slice.within(range)?),
            Content::RangeTombstones(deleted) => Content::RangeTombstones(deleted.within(range)?),
        };
        Some(Self { age: self.age, content })
    }
}

/// The rows of a run in a key range. Vnodes share runs this way, and split without rewriting them.
#[derive(Clone)]
pub(crate) struct Slice {
    pub run: Arc<Run>,
    pub part: Part,
}

impl Slice {
    /// The bytes of keys and values, before compression.
    pub fn logical_bytes(&self) -> u64 {
        self.part.span.end - self.part.span.start
    }

    /// The fraction of the run's weight that is in this slice.
    pub fn share(&self) -> f64 {
        self.logical_bytes() as f64 / self.run.logical_bytes.max(1) as f64
    }

    /// Otherwise the run has other rows, which may be dead.
    pub fn is_whole_run(&self) -> bool {
        self.part.span == (0..self.run.logical_bytes)
    }

    pub fn within(&self, range: &KeyRange) -> Option<Self> {
        let Part { range: whole, span, rows, tombstones, dead_samples, expiry } = &self.part;
        let range = whole.intersection(range)?;
        // Each side of a cut gets some weight, so that neither passes for the whole run.
        let inner = if self.logical_bytes() < 2 { span.clone() } else { span.start + 1..span.end - 1 };
        let cut = |key: &[u8], edge: &[u8], unmoved| {
            if key == edge { unmoved } else { self.run.bytes_before(key, span).clamp(inner.start, inner.end) }
        };
        let start = cut(&range.start, &whole.start, span.start);
        let span = start..cut(&range.end, &whole.end, span.end).max(start);
        // Rounding up keeps a slice that may hold a tombstone from passing for one that does not.
        let fraction = (span.end - span.start).max(1) as f64 / self.logical_bytes().max(1) as f64;
        let scaled = |count: u64| (count as f64 * fraction).ceil() as u64;
        let (rows, tombstones) = (scaled(*rows), scaled(*tombstones));
        let expiry = expiry.map(|expiry| Expiry { rows: scaled(expiry.rows), ..expiry });
        let is_inside = |&sample: &u32| range.contains(&self.run.samples[sample as usize].key);
        let dead_samples = dead_samples.iter().copied().filter(is_inside).collect();
        Some(Self {
            run: self.run.clone(),
            part: Part { range, span, rows, tombstones, dead_samples, expiry },
        })
    }
}
