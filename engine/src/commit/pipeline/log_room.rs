use crate::memory::BLOCK;

/// How many writes their mean length is taken over, roughly.
const WRITES_AVERAGED: usize = 4;

/// The unwritten part of the log's prepared segments.
///
/// Room is reserved before a batch takes its number, so that a full disk leaves no gap in the numbers.
#[derive(Default)]
pub(super) struct LogRoom {
    unwritten: usize,
    reserved: usize,
    written: usize,
    mean_write: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct LogUsage {
    /// Prepared, and not reserved for any commit.
    pub available: usize,
    /// Since the database was opened, or the log last gave up its segments.
    pub written: usize,
    /// The length of the last few writes.
    pub mean_write: usize,
}

impl LogRoom {
    /// The open group needs `claimed` beyond what has been reserved.
    pub fn usage(&self, claimed: usize) -> LogUsage {
        // One block is always left, so that a segment is filled only once its successor exists.
        // Recovery can then tell a missing segment from the end of the log.
        let available = self.unwritten.saturating_sub(self.reserved + claimed + BLOCK);
        LogUsage { available, written: self.written, mean_write: self.mean_write }
    }

    /// The first block of a segment is its header.
    pub fn add_segment(&mut self, size: usize) {
        self.unwritten += size - BLOCK;
    }

    #[inline]
    pub fn reserve(&mut self, bytes: usize) {
        self.reserved += bytes;
    }

    /// A write for which `reserved` bytes were set aside has taken `taken`.
    pub fn spend(&mut self, reserved: usize, taken: usize) {
        assert!(taken <= reserved, "a write takes no more than was reserved for it");
        self.reserved -= reserved;
        self.unwritten -= taken;
        self.written += taken;
        self.mean_write = (self.mean_write * (WRITES_AVERAGED - 1) + taken) / WRITES_AVERAGED;
    }
}
