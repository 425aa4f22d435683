//! Running ahead of the log.

use super::chunk::{Part, Prefix};
use crate::{base::Seq, log::DeferredFile};
use smallvec::SmallVec;

/// Admitted commits that may not be in the memtables yet. It holds their memory, so it is never kept across an `await`.
pub(in crate::commit) struct Backlog {
    /// Every commit up to this one is.
    pub(super) after: Seq,
    pub last: Seq,
    /// Oldest first.
    pub(super) chunks: SmallVec<[Prefix; 2]>,
}

impl Backlog {
    #[inline]
    pub(super) fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.chunks.iter().map(|prefix| Part::of_prefix(prefix, self.after))
    }

    /// Gives each chunk a place in the file, and says whether there was room. It waits for no writer, so a batch that
    /// is too large for the file holds nobody up here.
    #[inline]
    pub(super) fn take_extents(&self, file: &DeferredFile) -> bool {
        self.chunks.iter().all(|Prefix { slab, .. }| {
            let extent = &slab.context.extent;
            if extent.get().is_none()
                && let Some(taken) =
                    file.take_extent(slab.capacity.bytes as usize, slab.capacity.commits as usize)
            {
                // If another writer was quicker, this one is given back.
                let _ = extent.set(taken);
            }
            extent.get().is_some()
        })
    }
}

impl Part<'_> {
    /// Has its commits written to the chunk's extent, and says whether all are there.
    #[inline]
    pub(super) fn save(&self) -> bool {
        let extent = self.context.extent.get().expect("the chunk has been given one");
        self.filled.commits().all(|commit| {
            let seq = self.context.after.plus(commit.number.into());
            commit.save_once(|| extent.write(seq, commit.bytes, commit.offset, commit.number as usize - 1))
        })
    }
}
