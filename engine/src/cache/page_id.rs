use crate::base::Direction;

/// One page of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageId(pub(super) u64);

impl PageId {
    const PAGE_BITS: u32 = 26;

    /// File ids begin at one, so no page's id is zero.
    #[inline]
    pub fn new(file: u64, page: u32) -> Self {
        Self(file << Self::PAGE_BITS | u64::from(page))
    }

    #[inline]
    pub(super) fn file(self) -> u64 {
        self.0 >> Self::PAGE_BITS
    }

    #[inline]
    pub(super) fn page(self) -> u64 {
        self.0 & ((1 << Self::PAGE_BITS) - 1)
    }

    pub fn neighbour(self, direction: Direction) -> Self {
        Self(if direction == Direction::Forward { self.0 + 1 } else { self.0 - 1 })
    }
}
