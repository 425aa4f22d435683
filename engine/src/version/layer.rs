use super::{RangeSet, Slice};
use crate::base::{KeyRange, Seq};

/// One step in a vnode's history. It hides what older layers say of its keys.
#[derive(Clone)]
pub(crate) struct Layer {
    /// The last commit of the newest generation that went into it.
    pub last_commit: Seq,
    pub content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Rows(Slice),
    /// These live in the manifest and not in runs, so they cost the same however many rows they cover.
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
        Some(Self { last_commit: self.last_commit, content })
    }
}
