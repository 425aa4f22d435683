use crate::base::Seq;

/// A state that a caller waits for the scheduler to bring about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Every commit up to this one is in runs.
    Flushed(Seq),
    /// No run with an id below `before` holds a dead row, or keeps a dead value's file.
    Compacted { before: u64 },
    /// No vnode has more than [`MOST_LAYERS`](super::picker::MOST_LAYERS).
    Shallow,
    /// No job is running.
    Quiet,
}

impl Goal {
    pub(super) fn needs_flushes(self) -> bool {
        matches!(self, Self::Flushed(_))
    }

    pub(super) fn needs_compactions(self) -> bool {
        matches!(self, Self::Compacted { .. } | Self::Shallow)
    }
}
