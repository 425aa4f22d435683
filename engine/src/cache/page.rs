use super::slots::Pinned;
use crate::base::sync::AtomicU32;
use std::{ops::Deref, sync::atomic::Ordering::Relaxed};

/// A page's bytes, which stay as they are while this is held.
pub(crate) enum Page {
    Cached(Pinned),
    Private(Vec<u8>),
}

impl Deref for Page {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Cached(pinned) => pinned,
            Self::Private(bytes) => bytes,
        }
    }
}

/// One more than the slot in which a page was last found, or zero.
#[derive(Default)]
pub(crate) struct Hint(AtomicU32);

impl Hint {
    #[inline]
    pub(super) fn slot(&self) -> Option<usize> {
        (self.0.load(Relaxed) as usize).checked_sub(1)
    }

    #[inline]
    pub(super) fn set(&self, slot: usize) {
        self.0.store(slot as u32 + 1, Relaxed);
    }
}

/// How much a page deserves a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Priority {
    /// It will not be read again.
    None,
    /// It takes a slot only if one is free.
    Spare,
    Normal,
    /// It serves many blocks, so it starts out as if it had been used again.
    Index,
}
